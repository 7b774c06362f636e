/** Sending mail, as a service: Effect has none. The live layer is in `effect-cassette/nodemailer`. */
import * as Context from "effect/Context"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"

/** `ada@example.com` or `Ada <ada@example.com>`, or a list of them. */
export type Recipients = string | ReadonlyArray<string>

export interface Attachment {
  readonly name: string
  /** A media type. By default it follows from the name. */
  readonly type?: string | undefined
  readonly content: string | Uint8Array
}

export interface Message {
  readonly from: string
  readonly to: Recipients
  readonly cc?: Recipients | undefined
  readonly bcc?: Recipients | undefined
  readonly replyTo?: string | undefined
  readonly subject: string
  readonly text?: string | undefined
  readonly html?: string | undefined
  readonly headers?: Readonly<Record<string, string>> | undefined
  readonly attachments?: ReadonlyArray<Attachment> | undefined
}

/** A send succeeds when at least one recipient is accepted. */
export interface Receipt {
  readonly messageId: string
  readonly accepted: ReadonlyArray<string>
  readonly rejected: ReadonlyArray<string>
}

export class MailError extends Data.TaggedError("MailError")<{
  readonly message: string
  /** The server's reply code, where it gave one: 4xx is worth a retry, 5xx is not. */
  readonly status?: number | undefined
  readonly cause?: unknown
}> {}

/**
 * ```ts
 * const mailer = yield* Mailer.Mailer
 * yield* mailer.send({ from: "shop@example.com", to: user.email, subject: "Your receipt", text })
 * ```
 */
export class Mailer extends Context.Service<
  Mailer,
  { readonly send: (message: Message) => Effect.Effect<Receipt, MailError> }
>()("effect-cassette/Mailer") {}

/** The receipt for a message that reached everyone. */
export const delivered = ({ to, cc = [], bcc = [] }: Message, messageId: string): Receipt => ({
  messageId,
  accepted: [to, cc, bcc].flat().map((recipient) => /<([^<>]*)>$/.exec(recipient)?.[1] ?? recipient),
  rejected: []
})

/**
 * Sends nothing, and appends each message to `outbox`.
 *
 * ```ts
 * const sent: Array<Mailer.Message> = []
 * const Live = Mailer.layerOutbox(sent)
 * ```
 */
export const layerOutbox = (outbox: Array<Message>): Layer.Layer<Mailer> =>
  Layer.succeed(Mailer, {
    send: (message) => Effect.sync(() => delivered(message, `<${outbox.push(message)}@memory.invalid>`))
  })

/** What `layerMemory` was asked to send, oldest first. */
export class Outbox extends Context.Service<Outbox, ReadonlyArray<Message>>()("effect-cassette/Mailer/Outbox") {}

/** Keeps mail in memory, where `yield* Mailer.Outbox` reads it. */
export const layerMemory: Layer.Layer<Mailer | Outbox> = Layer.suspend(() => {
  const outbox: Array<Message> = []
  return Layer.merge(layerOutbox(outbox), Layer.succeed(Outbox, outbox))
})
