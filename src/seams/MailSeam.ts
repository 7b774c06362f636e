/** The `Mailer`, above MIME generation, so that boundaries and dates are no part of a call. */
import { Buffer } from "node:buffer"
import type * as Json from "../cassette/Json.ts"
import * as Value from "../cassette/Value.ts"
import { type Operation, withoutUndefined } from "../kernel/Operation.ts"
import * as Perform from "../kernel/Perform.ts"
import * as Run from "../kernel/Run.ts"
import * as Seam from "../kernel/Seam.ts"
import * as Multipart from "./http/Multipart.ts"
import * as Mailer from "./Mailer.ts"

const fingerprint = ({ name, type, content }: Mailer.Attachment) =>
  Value.later(() => ({
    name,
    ...(type && { type }),
    size: Buffer.byteLength(content),
    digest: Run.quietly(() => Multipart.digest(content))
  }))

const Send: Operation<Mailer.Message, Mailer.Receipt> = {
  seam: "mail",
  name: "send",
  describe: (message) => ({ ...message, attachments: message.attachments?.map(fingerprint) }),
  present: ({ text, html, attachments, ...envelope }) => ({
    ...withoutUndefined(envelope),
    ...(text !== undefined && { text: new Value.Secret(text, "mail") }),
    ...(html !== undefined && { html: new Value.Secret(html, "mail") }),
    ...(attachments?.length && { attachments })
  }),
  identify(args) {
    const { text: _text, html: _html, ...compared } = args as Json.JsonObject
    return compared
  },
  classes: [Mailer.MailError],
  acknowledge: (message) => Mailer.delivered(message, "<acknowledged@cassette.invalid>")
}

/**
 * Records each `send`. Bodies are secret and not compared; attachments are kept as name, type, size and digest.
 *
 * ```ts
 * export const seams = Seams.make(MailSeam.make())
 * ```
 */
export const make = (): Seam.Seam<Mailer.Mailer> =>
  Seam.make("mail", Mailer.Mailer, (live) => ({
    send: (message) => Perform.effect(Send, message, () => live.send(message))
  }))
