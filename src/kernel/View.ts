/** An object as the app sees it behind a seam. A replay cannot ask what its members are, so that is recorded too. */
import * as Call from "./Call.ts"
import type * as Kind from "./Kind.ts"
import * as Member from "./Member.ts"
import type { Operation } from "./Operation.ts"
import * as Perform from "./Perform.ts"
import { type Place, register } from "./Place.ts"
import * as Run from "./Run.ts"

const { iterator, asyncIterator, dispose, asyncDispose, hasInstance } = Symbol
/** Other symbols are asked for by inspectors and the like, which differ between production and a laptop. */
const recordedSymbols = new Set<PropertyKey>([iterator, asyncIterator, dispose, asyncDispose, hasInstance])

/** Keys may be data, as in `sessions[id]`, so what is remembered about them is bounded. */
const remember = <K, V>(map: Map<K, V>, key: K, value: V): V => {
  if (map.size >= 1000) map.clear()
  map.set(key, value)
  return value
}

const isOffline = () => Run.current()?.offline === true

/** A frozen proxy must agree with its target, so the target takes over its shape, and those traps go. */
const freeze = (target: object, proxy: object, traps: ProxyHandler<object>) => {
  for (const key of Reflect.ownKeys(target)) Reflect.deleteProperty(target, key)
  Object.defineProperties(target, Object.getOwnPropertyDescriptors(proxy))
  Object.setPrototypeOf(target, Object.getPrototypeOf(proxy))
  for (const trap of ["ownKeys", "getOwnPropertyDescriptor", "getPrototypeOf", "preventExtensions"] as const)
    delete traps[trap]
  return Reflect.preventExtensions(target)
}

export const make = (seam: string, root: () => unknown, options: Member.Options, rootKind: Kind.Kind): any => {
  const lookup = (name: string): Operation => ({ seam, name: `(${name})`, role: "lookup" })
  const [Is, Returns, Keys, Has] = [lookup("is"), lookup("returns"), lookup("keys"), lookup("has")]
  const Assign: Operation = { seam, name: "(assign)" }

  // Those with options now, so that a bad one fails at start-up and not in a request.
  const members = new Map(Object.keys(options.members ?? {}).map((path) => [path, Member.make(seam, path, options)]))
  const memberAt = (path: string) => members.get(path) ?? remember(members, path, Member.make(seam, path, options))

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
    const seen = new Map<PropertyKey, { value: unknown; kind: Kind.Kind; view: unknown }>()

    /** The app gets the same view for as long as the live value is the same. */
    const property = (key: PropertyKey) => {
      const at = pathOf(key)
      const last = seen.get(key)
      let value: unknown
      const classify = (it: unknown) => {
        value = it
        return last && last.value === it ? last.kind : memberAt(at).classify(it)
      }
      const { kind, result } = Call.probe(Is, at, () => live()[key], classify)
      if (last?.kind === kind && last.value === value && kind !== "data") return last.view
      return remember(seen, key, { value, kind, view: view({ path: at, live: result, owner: live, on }, kind) }).view
    }

    const get = (target: object, key: string | symbol): unknown => {
      if (awaited && (key === "then" || key === "catch" || key === "finally")) {
        return (...args: []) => Promise.resolve(awaited())[key as "then"](...args)
      }
      if (kind === "function" && (key === "call" || key === "apply" || key === "bind")) return Reflect.get(target, key)
      if (typeof key === "symbol" && !recordedSymbols.has(key)) {
        const value = isOffline() ? undefined : live()[key]
        return typeof value === "function" ? value.bind(live()) : value
      }
      return property(key)
    }
    const has = (_target: object, key: PropertyKey) =>
      typeof key === "string" ? Perform.sync(Has, pathOf(key), () => key in live()) : !isOffline() && key in live()

    const traps: ProxyHandler<object> = {
      get,
      has,
      apply: (_target, _this, args) => Call.perform(views, place, args),
      construct: (_target, args) => Call.perform(views, place, args, true),
      deleteProperty: (_target, key) => Perform.sync(Assign, pathOf(key), () => Reflect.deleteProperty(live(), key)),
      set: (_target, key, value) =>
        Perform.sync(Assign, { [pathOf(key)]: value }, () => Reflect.set(live(), key, value)),
      ownKeys: () => Perform.sync(Keys, path, () => Object.keys(live())),
      getOwnPropertyDescriptor: (target, key) =>
        has(target, key) ? { get: () => get(target, key), enumerable: true, configurable: true } : undefined,
      getPrototypeOf: (target) =>
        isOffline() && awaited ? Promise.prototype : Object.getPrototypeOf(isOffline() ? target : live()),
      preventExtensions: (target) => freeze(target, made, traps)
    }
    // A bound function can be called and constructed, and has no fixed property that a trap would have to repeat.
    const made: object = new Proxy(kind === "function" ? Object.bind(undefined) : {}, traps)
    register(made, place)
    return made
  }

  const views: Call.Views = { seam, Returns, member: memberAt, view, proxy }
  return view({ path: "", live: root, owner: () => undefined, on: [] }, rootKind)
}
