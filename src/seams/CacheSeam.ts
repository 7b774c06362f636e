/** Effect's caches: the key-value store, `Persistence`, the rate limiter's store, and `Cache` itself. */
import * as Effect from "effect/Effect"
import * as KeyValueStore from "effect/persistence/KeyValueStore"
import * as Persistence from "effect/persistence/Persistence"
import * as RateLimiter from "effect/persistence/RateLimiter"
import * as App from "../kernel/App.ts"
import type { Operation } from "../kernel/Operation.ts"
import * as Perform from "../kernel/Perform.ts"
import * as Run from "../kernel/Run.ts"
import * as Seam from "../kernel/Seam.ts"

export { watch } from "./WarmCache.ts"

const writes = new Set(["set", "setMany", "remove", "clear", "clearPrefix", "adaptiveFeedback"])

/** Members of `live` that are Effects or return them. `scope` goes before their arguments. */
const calls = <S>(base: Pick<Operation, "seam" | "classes">, live: S, ...scope: Array<string>) => {
  const operation = (name: keyof S & string): Operation =>
    // Memory stores answer a write with their whole map.
    writes.has(name) ? { ...base, name, value: { store() {}, revive() {} }, acknowledge() {} } : { ...base, name }
  return {
    effect: <K extends keyof S & string>(name: K) =>
      Perform.effect(operation(name), scope, () => live[name] as Effect.Effect<unknown>) as S[K],
    method<K extends keyof S & string>(name: K) {
      const op = operation(name)
      return ((...args: Array<unknown>) =>
        Perform.effect(op, [...scope, ...args], () => (live[name] as Function)(...args))) as S[K]
    }
  }
}

const store = { seam: "cache", classes: [KeyValueStore.KeyValueStoreError] }
const Modified: Operation = { ...store, name: "modified", acknowledge() {} }

type Modify<A> = (key: string, f: (value: A) => A) => Effect.Effect<A | undefined, KeyValueStore.KeyValueStoreError>

/** The live store may do this atomically, so it stays one call. A replay applies `f` to the value that it saw. */
const modify =
  <A>(name: string, live: Modify<A>): Modify<A> =>
  (key, f) =>
    Effect.suspend(() => {
      const run = Run.current()
      if (run === undefined) return live(key, f)
      let before: A | undefined
      let after: A | undefined
      const apply = (value: A) => {
        before = value instanceof Uint8Array ? (new Uint8Array(value) as A) : value
        return Run.within(run, f, value)
      }
      const seen = Perform.effect({ ...store, name }, [key], () =>
        Effect.map(live(key, apply), (result) => ((after = result), before))
      )
      return Effect.map(seen, (value) => {
        if (value === undefined) return after
        const result = after ?? f(value)
        Perform.sync(Modified, [key, result], () => {})
        return result
      })
    })

/**
 * Records `KeyValueStore`.
 *
 * ```ts
 * export const seams = Seams.make(CacheSeam.make())
 * ```
 */
export const make = (): Seam.Seam<KeyValueStore.KeyValueStore> =>
  Seam.make("cache", KeyValueStore.KeyValueStore, (live) => {
    const { effect, method } = calls(store, live)
    return KeyValueStore.make({
      get: method("get"),
      getUint8Array: method("getUint8Array"),
      has: method("has"),
      set: method("set"),
      remove: method("remove"),
      clearPrefix: method("clearPrefix"),
      clear: effect("clear"),
      size: effect("size"),
      keys: effect("keys"),
      isEmpty: effect("isEmpty"),
      modify: modify("modify", (key, f) => live.modify(key, f)),
      modifyUint8Array: modify("modifyUint8Array", (key, f) => live.modifyUint8Array(key, f))
    })
  })

/**
 * Records the store below `Persistence`. The app provides `Persistence.layer`, and the live layer a backing.
 *
 * ```ts
 * export const seams = Seams.make(CacheSeam.persistence())
 * const Live = Persistence.layerBackingMemory
 * ```
 */
export const persistence = (): Seam.Seam<Persistence.BackingPersistence> =>
  Seam.make("persistence", Persistence.BackingPersistence, (live, offline) => ({
    make: Effect.fnUntraced(function* (storeId) {
      const backing: Persistence.BackingPersistenceStore = offline
        ? Seam.absent("persistence")
        : yield* App.inRun(undefined, live.make(storeId))
      const { effect, method } = calls(
        { seam: "persistence", classes: [Persistence.PersistenceError] },
        backing,
        storeId
      )
      return {
        get: method("get"),
        getMany: method("getMany"),
        set: method("set"),
        setMany: method("setMany"),
        remove: method("remove"),
        clear: effect("clear")
      }
    })
  }))

/**
 * Records the store below `RateLimiter`. The app provides `RateLimiter.layer`, and the live layer a store.
 *
 * ```ts
 * export const seams = Seams.make(CacheSeam.rateLimiter())
 * const Live = RateLimiter.layerStoreMemory
 * ```
 */
export const rateLimiter = (): Seam.Seam<RateLimiter.RateLimiterStore> =>
  Seam.make("limiter", RateLimiter.RateLimiterStore, (live) => {
    const classes = [RateLimiter.RateLimiterError, RateLimiter.RateLimitStoreError, RateLimiter.RateLimitExceeded]
    const { method } = calls({ seam: "limiter", classes }, live)
    return {
      fixedWindow: method("fixedWindow"),
      tokenBucket: method("tokenBucket"),
      adaptiveConsume: method("adaptiveConsume"),
      adaptiveFeedback: method("adaptiveFeedback")
    }
  })
