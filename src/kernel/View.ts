/** An object as the app sees it behind a seam. A replay cannot ask what its members are, so that is recorded too. */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Record from "effect/Record"
import * as Value from "../cassette/Value.ts"
import * as Arguments from "./Arguments.ts"
import * as Kind from "./Kind.ts"
import { Ledger } from "./Ledger.ts"
import * as Member from "./Member.ts"
import type { Operation } from "./Operation.ts"
import * as Perform from "./Perform.ts"
import * as Run from "./Run.ts"
import { Tape } from "./Tape.ts"

/** Something that the app can reach from the root. `live` and `owner` are never asked for in a replay. */
interface Place {
  readonly path: string
  readonly live: () => any
  readonly owner: () => unknown
  /** The stored arguments and the handle of each call that led here, as in `db.collection("users")`. */
  readonly on: ReadonlyArray<unknown>
}

const places = new WeakMap<object, Place>()
const { iterator, asyncIterator, dispose, asyncDispose, hasInstance } = Symbol
/** Other symbols are asked for by inspectors and the like, which differ between production and a laptop. */
const recordedSymbols = new Set<PropertyKey>([iterator, asyncIterator, dispose, asyncDispose, hasInstance])

const handles = new WeakMap<Run.Run, number>()
const nextHandle = (run = Run.current()) => (run ? handles.set(run, (handles.get(run) ?? 0) + 1).get(run) : 0)

/** Keys may be data, as in `sessions[id]`, so what is remembered about them is bounded. */
const remember = <K, V>(map: Map<K, V>, key: K, value: V): V => {
  if (map.size >= 1000) map.clear()
  map.set(key, value)
  return value
}

const isHolder = (arg: any): arg is Record<string, unknown> =>
  Object(arg) === arg && !places.has(arg) && (Array.isArray(arg) || Value.isPlain(arg))

/** The arguments with each view replaced, also one level down: `batch([first, second])`, `find(id, { session })`. */
const replaceViews = (args: Array<any>, replace: (place: Place) => unknown): Array<unknown> => {
  const one = (arg: any) => (places.has(arg) ? replace(places.get(arg)!) : arg)
  return args.map((arg) => {
    if (!isHolder(arg) || !Object.values(arg).some((item: any) => places.has(item))) return one(arg)
    return Array.isArray(arg) ? arg.map(one) : { ...arg, ...Record.map(arg, one) }
  })
}

const takesCallback = (args: Array<unknown>) =>
  replaceViews(args, () => undefined)
    .flatMap((arg) => (isHolder(arg) ? Object.values(arg) : [arg]))
    .some(Kind.isCallback)

/** Does live work once, outside the run, and gives a function that repeats how it ended. */
const attempt = <K>(work: () => unknown, classify: (value: unknown) => K): [K | "data", () => any] => {
  try {
    const value = Run.unrecorded(work)
    return [classify(value), () => value]
  } catch (error) {
    const rethrow = () => {
      throw error
    }
    return ["data", rethrow]
  }
}

/** `Effect.succeed` gives an Exit too, so an Exit stays an Effect, and its content is recorded if the app looks. */
const withExitFields = (effect: object, look: () => any): unknown => {
  let exit: any
  const field = (key: string) => ({ get: () => (exit ??= look())[key] })
  return Object.create(effect, { _tag: field("_tag"), value: field("value"), cause: field("cause") })
}

export const make = (seam: string, root: () => unknown, options: Member.Options, rootKind: Kind.Kind): any => {
  const lookup = (name: string): Operation => ({ seam, name: `(${name})`, role: "lookup" })
  const [Is, Returns, Keys, Has] = [lookup("is"), lookup("returns"), lookup("keys"), lookup("has")]
  const Assign: Operation = { seam, name: "(assign)" }

  // Those with options now, so that a bad one fails at start-up and not in a request.
  const members = new Map(Object.keys(options.members ?? {}).map((path) => [path, Member.make(seam, path, options)]))
  const memberAt = (path: string) => members.get(path) ?? remember(members, path, Member.make(seam, path, options))

  const call = ({ path, live, owner, on }: Place, args: Array<unknown>, isNew = false) => {
    const run = Run.current()
    const member = memberAt(path)
    if (run instanceof Tape && run.boot !== run && !member.ignoreCallbacks && takesCallback(args)) {
      run.refusal ??= `${seam}.${path} takes a callback, which a replay cannot run. If it need not, set ignoreCallbacks.`
    }
    const describe = () => member.describe(args)
    // Only the result tells the kind, and by then the callee may have changed its arguments.
    const copy = run instanceof Ledger && !member.wasLazy ? run.snapshot(describe) : undefined
    let result = (): any => {
      const given = replaceViews(args, (place) => place.live())
      return isNew ? Reflect.construct(live(), given) : Reflect.apply(live(), owner(), given)
    }
    const classify = (it: unknown) => (Exit.isExit(it) && !member.handle ? "exit" : member.classify(it))
    const kind = Perform.sync<string, Kind.Kind | "exit">(
      Returns,
      path,
      () => ([, result] = attempt(result, classify))[0]
    )
    member.wasLazy = kind === "effect" || kind === "exit" || kind === "stream"
    if (run === undefined && (kind === "data" || (kind === "promise" && !member.handle))) return result()
    const own = copy === undefined || member.wasLazy ? describe() : Value.later(() => copy)
    const stored = on.length > 0 ? { on, args: own } : own

    if (kind === "data") return Perform.sync(member.answer, stored, result)
    if (kind === "stream") return Perform.stream(member.stream, stored, result)
    if (kind === "exit") {
      const effect = Perform.effect(member.answer, stored, result)
      return withExitFields(effect, () => Perform.sync(member.exit, stored, result))
    }
    if (kind === "effect" && !member.handle) return Perform.ownEffect(member.answer, stored, result)

    // A handle stays behind the seam. The answer is its kind, and a number that tells it from its like.
    const handle = (live: () => any, id: unknown): Place => ({
      path: `${path}()`,
      live,
      owner() {},
      on: [...on, own, id]
    })
    const opening = () => {
      const id = nextHandle()
      let value: unknown
      const open = (kept: any) =>
        view(
          handle(() => value, kept.id),
          kept.kind
        )
      return { keep: (it: unknown) => ({ kind: member.classify((value = it)), id }), open }
    }
    if (kind === "effect") {
      return Effect.suspend(() => {
        const { keep, open } = opening()
        const kept = Perform.ownEffect(member.opened, stored, () => Effect.map(result(), keep))
        return Effect.map(kept, open)
      })
    }
    const awaited = () => {
      if (!member.handle) return Perform.promise(member.answer, stored, result)
      const { keep, open } = opening()
      return Perform.promise(member.opened, stored, () => result().then(keep)).then(open)
    }
    if (kind === "promise") return awaited()
    const id = nextHandle()
    const place = handle(
      result,
      Perform.sync(member.step, stored, () => id)
    )
    return proxy(place, kind, kind === "thenable" ? awaited : undefined)
  }

  const view = (place: Place, kind: Kind.Kind): unknown => {
    const member = memberAt(place.path)
    const args = place.on.length > 0 ? { on: place.on } : undefined
    if (kind === "effect") return Perform.ownEffect(member.answer, args, place.live)
    if (kind === "stream") return Perform.stream(member.stream, args, place.live)
    if (kind === "data") return Perform.sync(member.property, args, place.live)
    const isAwaitable = kind === "promise" || kind === "thenable"
    return proxy(place, kind, isAwaitable ? () => Perform.promise(member.answer, args, place.live) : undefined)
  }

  const proxy = (place: Place, kind: Kind.Kind, awaited?: () => PromiseLike<unknown>): object => {
    const { path, live, on } = place
    const pathOf = (key: PropertyKey) => (path && `${path}.`) + (typeof key === "symbol" ? key.description : key)
    const isOffline = () => Run.current()?.offline === true
    const seen = new Map<PropertyKey, { value: unknown; kind: Kind.Kind; view: unknown }>()

    const get = (target: object, key: string | symbol): unknown => {
      if (awaited && (key === "then" || key === "catch" || key === "finally")) {
        return (...args: []) => Promise.resolve(awaited())[key as "then"](...args)
      }
      if (kind === "function" && (key === "call" || key === "apply" || key === "bind")) return Reflect.get(target, key)
      if (typeof key === "symbol" && !recordedSymbols.has(key)) {
        const value = isOffline() ? undefined : live()[key]
        return typeof value === "function" ? value.bind(live()) : value
      }
      const at = pathOf(key)
      const last = seen.get(key)
      let value: unknown
      let read = () => live()[key]
      const classify = (it: unknown) => ((value = it) === last?.value && last ? last.kind : memberAt(at).classify(it))
      const is = Perform.sync<string, Kind.Kind>(Is, at, () => ([, read] = attempt(read, classify))[0])
      if (last?.kind === is && last.value === value && is !== "data") return last.view
      return remember(seen, key, { value, kind: is, view: view({ path: at, live: read, owner: live, on }, is) }).view
    }
    const has = (_target: object, key: PropertyKey) =>
      typeof key === "string" ? Perform.sync(Has, pathOf(key), () => key in live()) : !isOffline() && key in live()

    const traps: ProxyHandler<object> = {
      get,
      has,
      apply: (_target, _this, args) => call(place, args),
      construct: (_target, args) => call(place, args, true),
      deleteProperty: (_target, key) => Perform.sync(Assign, pathOf(key), () => Reflect.deleteProperty(live(), key)),
      set: (_target, key, value) =>
        Perform.sync(Assign, { [pathOf(key)]: value }, () => Reflect.set(live(), key, value)),
      ownKeys: () => Perform.sync(Keys, path, () => Object.keys(live())),
      getOwnPropertyDescriptor: (target, key) =>
        has(target, key) ? { get: () => get(target, key), enumerable: true, configurable: true } : undefined,
      getPrototypeOf: (target) =>
        isOffline() && awaited ? Promise.prototype : Object.getPrototypeOf(isOffline() ? target : live()),
      // A frozen proxy must agree with its target, so the target takes over its shape.
      preventExtensions(target) {
        for (const key of Reflect.ownKeys(target)) Reflect.deleteProperty(target, key)
        Object.defineProperties(target, Object.getOwnPropertyDescriptors(made))
        Object.setPrototypeOf(target, Object.getPrototypeOf(made))
        for (const trap of ["ownKeys", "getOwnPropertyDescriptor", "getPrototypeOf", "preventExtensions"] as const)
          delete traps[trap]
        return Reflect.preventExtensions(target)
      }
    }
    // A bound function can be called and constructed, and has no fixed property that a trap would have to repeat.
    const made: object = new Proxy(kind === "function" ? Object.bind(undefined) : {}, traps)
    Arguments.aliases.set(made, { path, on })
    places.set(made, place)
    return made
  }

  return view({ path: "", live: root, owner: () => undefined, on: [] }, rootKind)
}
