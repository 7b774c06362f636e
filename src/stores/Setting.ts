/** A store's settings, checked at startup. A `CASSETTE_*` variable wins over the option. */
import * as Config from "effect/Config"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import * as App from "../kernel/App.ts"
import { StoreError } from "./CassetteStore.ts"

export const text = Effect.fnUntraced(function* (
  variable: string,
  option: string | number | Redacted.Redacted | undefined,
  pattern: RegExp = /^/,
  expected: string = "text"
): Effect.fn.Return<string, StoreError> {
  const override = yield* App.inRun(undefined, Effect.orDie(Config.withDefault(Config.String(variable), "")))
  const value = override.trim() || (Redacted.isRedacted(option) ? Redacted.value(option) : option?.toString())
  if (value !== undefined && pattern.test(value)) return value
  // Only its start, in case a credential was pasted into the wrong variable.
  const given = value === undefined ? "is not set" : `is ${JSON.stringify(value.replace(/(?<=^.{16}).+/s, "…"))}`
  return yield* new StoreError({ message: `${variable}, or its option, ${given}, but must be ${expected}.` })
})

export const limit = (variable: string, option = Infinity): Effect.Effect<number, StoreError> =>
  Effect.map(text(variable, option, /^([1-9]\d*|Infinity)$/, "a whole number above 0, or Infinity"), Number)

export const url = (variable: string, option: string | undefined): Effect.Effect<string, StoreError> =>
  text(variable, option, /^https?:\/\/[\w.:[\]-]+(\/\S*)?$/, "an http or https URL")
