/** A call to a member of a view. The kind of its result is recorded first, and says how the result is. */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Value from "../cassette/Value.ts"
import type { Kind } from "./Kind.ts"
import { Ledger } from "./Ledger.ts"
import type { Member } from "./Member.ts"
import type { Operation } from "./Operation.ts"
import * as Perform from "./Perform.ts"
import { liveArgs, type Place, takesCallback } from "./Place.ts"
import * as Run from "./Run.ts"
import { Tape } from "./Tape.ts"

/** What a call needs of the views of its seam. */
export interface Views {
  readonly seam: string
  readonly Returns: Operation
  member(path: string): Member
  view(place: Place, kind: Kind): unknown
  /** `awaited` gives what a thenable resolves with. */
  proxy(place: Place, kind: Kind, awaited?: () => PromiseLike<unknown>): object
}

/** A call whose kind is known, and whose result is still to be recorded. */
interface Call {
  readonly callee: Place
  readonly member: Member
  /** Its own arguments, ready to store. */
  readonly args: unknown
  /** The same, with the calls that led to the callee. */
  readonly stored: unknown
  /** Gives the live result again, or throws its error. */
  readonly result: () => any
}

/**
 * Records the kind of what `work` gives. Live work is done once, outside the run, and `result` repeats how it ended.
 * Work that throws counts as data.
 */
export const probe = <K>(
  operation: Operation,
  path: string,
  work: () => unknown,
  classify: (value: unknown) => K
): { readonly kind: K | "data"; readonly result: () => any } => {
  let result = work
  const kind = Perform.sync<string, K | "data">(operation, path, () => {
    try {
      const value = Run.unrecorded(work)
      result = () => value
      return classify(value)
    } catch (error) {
      result = () => {
        throw error
      }
      return "data"
    }
  })
  return { kind, result }
}

/** `Effect.succeed` gives an Exit too, so an Exit stays an Effect, and its content is recorded if the app looks. */
const exitOf = ({ member, stored, result }: Call): unknown => {
  let exit: any
  const field = (key: string) => ({ get: () => (exit ??= Perform.sync(member.exit, stored, result))[key] })
  const effect = Perform.effect(member.answer, stored, result)
  return Object.create(effect, { _tag: field("_tag"), value: field("value"), cause: field("cause") })
}

// A handle stays behind the seam. The answer is its kind, and a number that tells it from its like.
const handles = new WeakMap<Run.Run, number>()
const nextHandle = (run = Run.current()) => (run ? handles.set(run, (handles.get(run) ?? 0) + 1).get(run) : 0)

const handlePlace = ({ callee, args }: Call, live: () => any, id: unknown): Place => ({
  path: `${callee.path}()`,
  live,
  owner() {},
  on: [...callee.on, args, id]
})

/** For a handle that comes later: `keep` makes the answer of the live one, and `open` the view of an answer. */
const laterHandle = (views: Views, call: Call) => {
  const id = nextHandle()
  let handle: unknown
  const live = () => handle
  return {
    keep: (value: unknown) => ({ kind: call.member.classify((handle = value)), id }),
    open: (answer: any) => views.view(handlePlace(call, live, answer.id), answer.kind)
  }
}

const effectOf = (views: Views, call: Call) => {
  const { member, stored, result } = call
  if (!member.handle) return Perform.ownEffect(member.answer, stored, result)
  return Effect.suspend(() => {
    const { keep, open } = laterHandle(views, call)
    const answer = Perform.ownEffect(member.opened, stored, () => Effect.map(result(), keep))
    return Effect.map(answer, open)
  })
}

const promiseOf = (views: Views, call: Call) => {
  const { member, stored, result } = call
  if (!member.handle) return Perform.promise(member.answer, stored, result)
  const { keep, open } = laterHandle(views, call)
  return Perform.promise(member.opened, stored, () => result().then(keep)).then(open)
}

/** A handle that is there at once, such as a query builder. */
const handleOf = (views: Views, call: Call, kind: Kind) => {
  const next = nextHandle()
  const id = Perform.sync(call.member.step, call.stored, () => next)
  const awaited = kind === "thenable" ? () => promiseOf(views, call) : undefined
  return views.proxy(handlePlace(call, call.result, id), kind, awaited)
}

export const perform = (views: Views, callee: Place, given: Array<unknown>, isNew = false): any => {
  const { path, live, owner, on } = callee
  const run = Run.current()
  const member = views.member(path)
  if (run instanceof Tape && run.boot !== run && !member.ignoreCallbacks && takesCallback(given)) {
    run.refusal ??= `${views.seam}.${path} takes a callback, which a replay cannot run. If it need not, set ignoreCallbacks.`
  }
  const describe = () => member.describe(given)
  // Only the result tells the kind, and by then the callee may have changed its arguments.
  const copy = run instanceof Ledger && !member.wasLazy ? run.snapshot(describe) : undefined
  const invoke = () => {
    const args = liveArgs(given)
    return isNew ? Reflect.construct(live(), args) : Reflect.apply(live(), owner(), args)
  }
  const classify = (it: unknown) => (Exit.isExit(it) && !member.handle ? "exit" : member.classify(it))
  const { kind, result } = probe(views.Returns, path, invoke, classify)
  member.wasLazy = kind === "effect" || kind === "exit" || kind === "stream"
  if (run === undefined && (kind === "data" || (kind === "promise" && !member.handle))) return result()

  const args = copy === undefined || member.wasLazy ? describe() : Value.later(() => copy)
  const stored = on.length > 0 ? { on, args } : args
  const call = { callee, member, args, stored, result }
  switch (kind) {
    case "data":
      return Perform.sync(member.answer, stored, result)
    case "stream":
      return Perform.stream(member.stream, stored, result)
    case "exit":
      return exitOf(call)
    case "effect":
      return effectOf(views, call)
    case "promise":
      return promiseOf(views, call)
    default:
      return handleOf(views, call, kind)
  }
}
