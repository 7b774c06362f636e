/** What a member or a result is, as far as recording it goes. */
import * as DateTime from "effect/DateTime"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Redacted from "effect/Redacted"
import * as Stream from "effect/Stream"
import * as Value from "../cassette/Value.ts"

/** A `thenable` is more than a promise: a query builder, or a promise with methods of its own. */
export type Kind = "data" | "effect" | "stream" | "promise" | "thenable" | "function" | "object"

const builtIns = [Date, URL, RegExp, Map, Set, Error, ArrayBuffer]
const guards = [Redacted.isRedacted, Option.isOption, Duration.isDuration, DateTime.isDateTime]

const isData = (value: unknown, classes: ReadonlyArray<Value.Class>, depth: number): boolean => {
  if (typeof value !== "object" || value === null) return typeof value !== "function"
  if (Array.isArray(value) || ArrayBuffer.isView(value)) return true
  if (Value.isPlain(value)) return depth > 2 || Object.values(value).every((it) => isData(it, classes, depth + 1))
  return [...builtIns, ...classes].some((Class) => value instanceof Class) || guards.some((is) => is(value))
}

export const of = (value: unknown, classes: ReadonlyArray<Value.Class> = []): Kind => {
  if (!Predicate.isObjectKeyword(value)) return "data"
  // A tagged error can be yielded, and still is data.
  if (Effect.isEffect(value) && !(value instanceof Error)) return "effect"
  if (Stream.isStream(value)) return "stream"
  if (Predicate.isPromiseLike(value)) {
    return value.constructor === Promise && Object.keys(value).length === 0 ? "promise" : "thenable"
  }
  if (typeof value === "function") return "function"
  return isData(value, classes, 0) ? "data" : "object"
}

/** Code of the app that the callee may run. */
export const isCallback = (value: unknown): boolean =>
  typeof value === "function"
    ? !Function.prototype.toString.call(value).startsWith("class")
    : !(value instanceof Error) && (Effect.isEffect(value) || Stream.isStream(value))
