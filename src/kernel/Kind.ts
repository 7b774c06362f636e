/** What a member or a result is, as far as recording it goes. */
import * as Data from "effect/Data"
import * as DateTime from "effect/DateTime"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Redacted from "effect/Redacted"
import * as Stream from "effect/Stream"
import * as Builtin from "../cassette/Builtin.ts"
import * as Instance from "../cassette/Instance.ts"
import * as Value from "../cassette/Value.ts"

/** A `thenable` is more than a promise: a query builder, or a promise with methods of its own. */
export type Kind = "data" | "effect" | "stream" | "promise" | "thenable" | "function" | "object"

const builtIns = [Date, URL, RegExp, Map, Set, Error, ArrayBuffer]
const guards = [Redacted.isRedacted, Option.isOption, Duration.isDuration, DateTime.isDateTime]

/** A cassette has a tag of its own for it. */
export const hasTag = (value: object): boolean =>
  ArrayBuffer.isView(value) || builtIns.some((Class) => value instanceof Class) || guards.some((is) => is(value))

const addsNothing = (prototype: object | null): boolean =>
  prototype === null ||
  prototype === Object.prototype ||
  (Reflect.ownKeys(prototype).every((key) => key === "constructor") && addsNothing(Object.getPrototypeOf(prototype)))

/** An instance of which only the fields matter. One with neither fields nor methods can only be a handle. */
export const isStruct = (value: object): boolean =>
  value instanceof Data.Class || (addsNothing(Object.getPrototypeOf(value)) && Object.keys(value).length > 0)

const isData = (value: unknown, classes: ReadonlyArray<Value.Class>, depth: number): boolean => {
  if (typeof value !== "object" || value === null) return typeof value !== "function"
  if (Array.isArray(value)) return true
  const hasDataFields = () => depth > 2 || Object.values(value).every((it) => isData(it, classes, depth + 1))
  if (Value.isPlain(value)) return hasDataFields()
  if (hasTag(value) || classes.some((Class) => value instanceof Class)) return true
  // Inside a record, an Exit is an Effect to be recorded when it runs.
  if (Effect.isEffect(value)) return false
  return Builtin.of(value) !== undefined || Instance.isNative(value) || (isStruct(value) && hasDataFields())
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
