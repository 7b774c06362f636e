/** The recorder's options, their defaults, and their `CASSETTE_*` overrides. All are checked at startup. */
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import type * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import type { Limits } from "../kernel/Ledger.ts"
import * as Redaction from "../redaction/Redaction.ts"
import type { Pointer } from "../stores/Pointer.ts"
import { type Kind, kind, read } from "../stores/Setting.ts"

const policyNames = ["never", "error", "rate", "header", "slow", "always"] as const
export type PolicyName = (typeof policyNames)[number]

/** A run that has just given its result. */
export interface Finished {
  readonly request: Request | undefined
  /** `POST /orders/:id`, or `job receipts`. */
  readonly route: string
  readonly status: number
  readonly error: unknown
  readonly duration: number
}

export type Policy = PolicyName | ((run: Finished) => boolean)

export interface Options extends Partial<Limits> {
  /** Which runs to keep. With several policies, any one is enough. By default: `error`. */
  readonly record?: Policy | ReadonlyArray<Policy>
  /** For `rate`: the share of runs to keep, from 0 to 1. */
  readonly rate?: number
  /** For `header`: what `X-Cassette-Token` must hold. */
  readonly token?: string | Redacted.Redacted
  /** For `slow`: the threshold. */
  readonly slowMs?: number
  /** The app's version, so that a replay can tell when a cassette is from another one. */
  readonly release?: string
  /** How long work that outlives its response stays on the ledger. */
  readonly lingerMs?: number
  /** How long `close` waits for cassettes that are still being written. */
  readonly flushMs?: number
  /** How many cassettes may wait for the store. */
  readonly queueSize?: number
  /** Whether uploaded files are kept as name, type, size and digest, or with their content. */
  readonly uploads?: "digest" | "content"
  /** Hono context variables to show beside the run, such as `user` or `tenant`. */
  readonly variables?: ReadonlyArray<string>
  readonly redact?: Redaction.Rules
  /** Called once a cassette can be read: hand the pointer to an error reporter here. */
  readonly onStored?: (pointer: Pointer) => unknown
}

export interface Settings extends Required<Omit<Options, "record" | "token" | "release" | "rate" | "onStored">> {
  readonly record: ReadonlyArray<Policy>
  readonly rate: number | undefined
  readonly token: string | undefined
  readonly release: string | undefined
  readonly onStored: Options["onStored"]
}

export class SettingError extends Data.TaggedError("SettingError")<{ readonly message: string }> {}

const toList = (text: string) => text.split(",").map((item) => item.trim())

const count = kind("a whole number, 0 or more", Schema.Natural, Number)
const share = kind("a number from 0 to 1", Schema.Finite.check(Schema.isBetween({ minimum: 0, maximum: 1 })), Number)
const text = kind("text", Schema.NonEmptyString)
const names = kind("a list of names", Schema.Array(Schema.String), toList)
const flag = kind("true or false", Schema.Boolean, (value) => ({ true: true, false: false })[value])
const uploads = kind("digest or content", Schema.Literals(["digest", "content"]))
const policies = kind(
  `one or more of ${policyNames.join(", ")}`,
  Schema.NonEmptyArray(Schema.Union([Schema.Literals(policyNames), Schema.declare(isPredicate)])),
  toList
)

function isPredicate(value: unknown): value is (run: Finished) => boolean {
  return typeof value === "function"
}

/** The variable of `maxBodyBytes` is `CASSETTE_MAX_BODY_BYTES`. */
const setting = <A>(name: string, kind: Kind<A>, option: unknown) =>
  Effect.mapError(
    read(`CASSETTE_${name.replace(/[A-Z]/g, "_$&").toUpperCase()}`, option, kind, `The recorder's option "${name}"`),
    (message) => new SettingError({ message })
  )

const MiB = 1024 * 1024

export const resolve = Effect.fnUntraced(function* (options: Options): Effect.fn.Return<Settings, SettingError> {
  const bodies = yield* setting("bodies", flag, options.redact?.bodies)
  const settings: Settings = {
    record: (yield* setting("record", policies, options.record && [options.record].flat())) ?? ["error"],
    rate: yield* setting("rate", share, options.rate),
    token: yield* setting("token", text, options.token),
    slowMs: (yield* setting("slowMs", count, options.slowMs)) ?? 1000,
    release: yield* setting("release", text, options.release),
    maxBodyBytes: (yield* setting("maxBodyBytes", count, options.maxBodyBytes)) ?? 2 * MiB,
    maxEffectBytes: (yield* setting("maxEffectBytes", count, options.maxEffectBytes)) ?? 2 * MiB,
    maxEffects: (yield* setting("maxEffects", count, options.maxEffects)) ?? 2000,
    lingerMs: (yield* setting("lingerMs", count, options.lingerMs)) ?? 5000,
    flushMs: (yield* setting("flushMs", count, options.flushMs)) ?? 3000,
    queueSize: (yield* setting("queueSize", count, options.queueSize)) ?? 1000,
    uploads: (yield* setting("uploads", uploads, options.uploads)) ?? "digest",
    variables: (yield* setting("variables", names, options.variables)) ?? [],
    redact: { ...options.redact, bodies },
    onStored: options.onStored
  }
  const { record } = settings
  const problem =
    Redaction.problem(settings.redact) ||
    (record.includes("never") && record.length > 1 && 'The policy "never" cannot be combined with another.') ||
    (record.includes("rate") && settings.rate === undefined && 'The policy "rate" needs CASSETTE_RATE, or `rate`.') ||
    (record.includes("header") && !settings.token && 'The policy "header" needs CASSETTE_TOKEN, or `token`.')
  return problem ? yield* new SettingError({ message: problem }) : settings
})
