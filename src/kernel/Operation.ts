/** How one kind of call is stored, recognised and brought back. */
import * as Cause from "effect/Cause"
import * as Exit from "effect/Exit"
import type * as Cassette from "../cassette/Cassette.ts"
import type { Json } from "../cassette/Json.ts"
import * as Value from "../cassette/Value.ts"
import * as Run from "./Run.ts"

/** For a value that `Value.encode` alone would not bring back. `store` runs on the request's path. */
export interface Codec<A, Args> {
  store(value: A, args: Args): unknown
  revive(stored: any, args: Args): A
}

/** The user's say in what identifies a call. */
export interface Match {
  /** Header names that are compared. By default: all but the volatile ones, and in a test's cassette none. */
  readonly compareHeaders?: ReadonlyArray<string> | undefined
  readonly ignoreHeaders?: ReadonlyArray<string> | undefined
  readonly ignoreQuery?: ReadonlyArray<string> | undefined
  /** Paths into a JSON body, such as `$.meta.sentAt`. */
  readonly ignorePaths?: ReadonlyArray<string> | undefined
  /** Has the last word, on any seam: two calls match when it returns equal data for both. */
  readonly identify?:
    | ((identity: Json, call: { readonly seam: string; readonly op: string; readonly args: Json }) => Json)
    | undefined
}

export interface Operation<Args = any, A = any> {
  readonly seam: string
  readonly name: string
  /** The arguments as they are stored. By default: as they are. */
  describe?(args: Args): unknown
  /** A last step for what `describe` gave, which is taken only if the run is kept. */
  present?(described: any): unknown
  /** The part of the stored arguments that identifies the call. By default: all of them. */
  identify?(args: Json, match: Match): Json
  readonly value?: Codec<A, Args> | undefined
  readonly error?: Codec<any, Args> | undefined
  /** For each item of a stream of values. */
  readonly item?: Codec<any, Args> | undefined
  /** The classes of the errors and instances in its answers. */
  readonly classes?: ReadonlyArray<Value.Class> | undefined
  /** What `cassette update` may answer a new call with, for a call that returns no data. */
  acknowledge?(args: Args): A
  /**
   * How a replay treats the call, where not as "made exactly as recorded":
   * - `optional`: it may be left out.
   * - `lookup`: it may be left out, or made any number of times.
   * - `timer`: its argument is a delay in milliseconds, and it counts only if it fires.
   * - `event`: something outside that may never happen, and that the run does not wait for.
   */
  readonly role?: "optional" | "lookup" | "timer" | "event" | undefined
}

/** A clock that is read. Its readings never cause a divergence. */
export interface Gauge<A extends number | bigint = any> {
  readonly seam: string
  readonly name: string
  /** It counts from the Unix epoch. */
  readonly wall: boolean
  fromMillis(millis: number): A
}

/** A gauge's value, the `order` of the last answer before it, and how often in a row it was read. */
export type Reading<A = number | string> = [value: A, after: number, times: number]

/** A `present` for fields that a call may leave out. */
export const withoutUndefined = (fields: object): object =>
  Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined))

export const present = (op: Operation, described: unknown): unknown => (op.present ? op.present(described) : described)

export const describe = <Args>(op: Operation<Args>, args: Args): unknown =>
  present(op, op.describe ? op.describe(args) : args)

/** The one field of an answer that says how a failed call ended, with what it holds before encoding. */
export const failure = <Args>(
  op: Operation<Args>,
  args: Args,
  cause: Cause.Cause<unknown>
): readonly ["error" | "defect" | "interrupted", unknown] => {
  const failed = cause.reasons.find(Cause.isFailReason)
  if (failed) return ["error", op.error ? op.error.store(failed.error, args) : failed.error]
  const died = cause.reasons.find(Cause.isDieReason)
  return died ? ["defect", died.defect] : ["interrupted", "callee"]
}

/** The app may catch this, so the replay is refused as well. */
export const lost = (what: string): never => {
  const message = `The app used ${what} of a recorded value, and a cassette holds no code. Give the seam its class in \`classes\`, a Schema, or \`handle: true\`.`
  const run = Run.current()
  if (run) run.refusal ??= message
  throw new TypeError(message)
}

export const revive = <Args, A>(op: Operation<Args>, args: Args, json: Json | undefined, codec?: Codec<A, Args>): A => {
  const stored = Value.decode(json, { classes: op.classes, lost })
  return codec ? codec.revive(stored, args) : (stored as A)
}

export const toExit = <Args, A, E>(op: Operation<Args, A>, args: Args, answer: Cassette.Answer): Exit.Exit<A, E> => {
  if ("error" in answer) return Exit.fail<E>(revive(op, args, answer.error, op.error))
  if ("defect" in answer) return Exit.die(revive(op, args, answer.defect))
  return answer.interrupted ? Exit.interrupt() : Exit.succeed(revive(op, args, answer.value, op.value))
}
