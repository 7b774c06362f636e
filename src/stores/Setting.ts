/** One setting of a store or of the recorder, checked at startup. A `CASSETTE_*` variable wins over the option. */
import * as Config from "effect/Config"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import * as App from "../kernel/App.ts"
import { StoreError } from "./CassetteStore.ts"

export interface Kind<A> {
  readonly expected: string
  readonly schema: Schema.Codec<A>
  /** From the variable's text to what the option would be. */
  readonly parse: (text: string) => unknown
}

export const kind = <A>(expected: string, schema: Schema.Codec<A>, parse: Kind<A>["parse"] = String): Kind<A> => ({
  expected,
  schema,
  parse
})

/** Only the start of a text, in case a credential was pasted into the wrong variable. */
const shown = (given: unknown) =>
  typeof given === "number"
    ? given
    : JSON.stringify(typeof given === "string" ? given.replace(/(?<=^.{16}).+/s, "…") : given)

/** `undefined` when neither is set. Fails with a sentence that says what is wrong. */
export const read = Effect.fnUntraced(function* <A>(
  variable: string,
  option: unknown,
  { expected, schema, parse }: Kind<A>,
  optionName: string = `The option for ${variable}`
): Effect.fn.Return<A | undefined, string> {
  const override = (yield* App.inRun(undefined, Effect.orDie(Config.withDefault(Config.String(variable), "")))).trim()
  const own: unknown = Redacted.isRedacted(option) ? Redacted.value(option) : option
  if (!override && own === undefined) return undefined
  const value = override ? parse(override) : own
  if (Schema.is(schema)(value)) return value
  return yield* Effect.fail(
    `${override ? variable : optionName} is ${shown(override || own)}, but must be ${expected}.`
  )
})

/** A store needs each of its settings, so a default is given as the option. */
const ofStore = <A>(variable: string, option: unknown, kind: Kind<A>): Effect.Effect<A, StoreError> =>
  read(variable, option, kind).pipe(
    Effect.filterOrFail(
      (value): value is A => value !== undefined,
      () => `${variable}, or its option, is not set, but must be ${kind.expected}.`
    ),
    Effect.mapError((message) => new StoreError({ message }))
  )

export const text = (
  variable: string,
  option: string | Redacted.Redacted | undefined,
  pattern: RegExp = /^/,
  expected: string = "text"
): Effect.Effect<string, StoreError> =>
  ofStore(variable, option, kind(expected, Schema.String.check(Schema.isPattern(pattern))))

const Limit = Schema.Number.check(Schema.makeFilter((n) => n === Infinity || (Number.isInteger(n) && n > 0)))

/** `Number` alone would read "1.000" as 1. */
const parseLimit = (text: string) => (/^([1-9]\d*|Infinity)$/.test(text) ? Number(text) : text)

export const limit = (variable: string, option = Infinity): Effect.Effect<number, StoreError> =>
  ofStore(variable, option, kind("a whole number above 0, or Infinity", Limit, parseLimit))

export const url = (variable: string, option: string | undefined): Effect.Effect<string, StoreError> =>
  text(variable, option, /^https?:\/\/[\w.:[\]-]+(\/\S*)?$/, "an http or https URL")
