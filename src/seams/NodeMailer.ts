/** The live `Mailer`. */
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import { Buffer } from "node:buffer"
import * as Nodemailer from "nodemailer"
import * as Mailer from "./Mailer.ts"

// Field by field, because nodemailer has options that read files and URLs, and a message may come from outside.
const toMail = (message: Mailer.Message): Nodemailer.SendMailOptions => ({
  from: message.from,
  to: [message.to].flat(),
  cc: [message.cc ?? []].flat(),
  bcc: [message.bcc ?? []].flat(),
  replyTo: message.replyTo,
  subject: message.subject,
  text: message.text,
  html: message.html,
  headers: message.headers,
  attachments: message.attachments?.map(({ name, type, content }) => ({
    filename: name,
    contentType: type,
    content: Buffer.from(content)
  })),
  disableFileAccess: true,
  disableUrlAccess: true
})

const toError = (cause: unknown) => {
  const { message, responseCode } = cause as Nodemailer.NodemailerError
  return new Mailer.MailError({ message, status: responseCode, cause })
}

/**
 * Sends through a nodemailer transport, given as a URL or as its options.
 *
 * ```ts
 * import { NodeMailer } from "effect-cassette/nodemailer"
 * const Mail = Layer.unwrap(Effect.map(Config.Redacted("SMTP_URL"), NodeMailer.layer))
 * ```
 */
export const layer = (transport: string | Redacted.Redacted | Nodemailer.TransportConfig): Layer.Layer<Mailer.Mailer> =>
  Layer.effect(
    Mailer.Mailer,
    Effect.gen(function* () {
      const transporter = Nodemailer.createTransport(
        Redacted.isRedacted(transport) ? Redacted.value(transport) : transport
      )
      yield* Effect.addFinalizer(() => Effect.sync(() => transporter.close()))
      const send = async (message: Mailer.Message): Promise<Mailer.Receipt> => {
        // Only SMTP transports say who was accepted.
        const {
          messageId,
          envelope,
          accepted = envelope.to,
          rejected = []
        } = await transporter.sendMail(toMail(message))
        return { messageId, accepted, rejected }
      }
      return { send: (message) => Effect.tryPromise({ try: () => send(message), catch: toError }) }
    })
  )
