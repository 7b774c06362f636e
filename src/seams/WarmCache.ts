/**
 * Effect's `Cache`, which lives above every seam. A run's own look-up is recorded call by call, as ever. An entry
 * that another run made is recorded as an answer, and a replay puts a stand-in for it into its own cache.
 */
import type * as Cache from "effect/Cache"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as MutableHashMap from "effect/MutableHashMap"
import * as Option from "effect/Option"
import * as Persistable from "effect/persistence/Persistable"
import * as Persistence from "effect/persistence/Persistence"
import * as Predicate from "effect/Predicate"
import * as PrimaryKey from "effect/PrimaryKey"
import * as Answers from "../kernel/Answers.ts"
import type { Operation } from "../kernel/Operation.ts"
import * as Perform from "../kernel/Perform.ts"
import * as Run from "../kernel/Run.ts"

type AnyCache = Pick<Cache.Cache<any, any, any>, "map">
type Entry = Cache.Entry<unknown, unknown>

/** What a run finds under a key: nothing, its own entry, or when another run's entry expires. */
type Found = "nothing" | "own" | number

const argsOf = (key: unknown) => [PrimaryKey.isPrimaryKey(key) ? PrimaryKey.value(key) : key]

const standIn = (expiry: number): Entry => ({
  expiresAt: expiry === Infinity ? undefined : expiry,
  awaiters: 0,
  fiber: { pollUnsafe: () => undefined } as Entry["fiber"],
  await: () => Effect.never
})

/**
 * Makes a `Cache` or a `PersistedCache` recordable, and gives it back.
 *
 * ```ts
 * const prices = CacheSeam.watch("prices", yield* Cache.make({ capacity: 1000, lookup: readPrice }))
 * ```
 */
export const watch = <C extends AnyCache | { readonly inMemory: AnyCache }>(
  name: string,
  cache: C,
  options: Answers.Options = {}
): C => {
  const { map } = "inMemory" in cache ? cache.inMemory : cache
  const entries: Map<unknown, Entry> = map.backing
  const owners = new WeakMap<Entry, WeakRef<Run.Run> | undefined>()
  const isOwn = (entry: Entry, run: Run.Run) => owners.get(entry)?.deref() === run

  const classes = [Persistence.PersistenceError, ...(options.classes ?? [])]
  const Hit = Answers.operation(name, "hit", { ...options, classes })
  const Find: Operation = { ...Hit, name: "(find)", role: "lookup", value: undefined }
  const Ready: Operation = { ...Find, name: "(ready)" }
  const persisted = new WeakMap<object, Operation>()
  /** The key of a `PersistedCache` brings its own Schemas. */
  const hitOf = (key: unknown) => {
    if (!Predicate.hasProperty(key, Persistable.symbol)) return Hit
    const schemas = key[Persistable.symbol] as Answers.Options
    if (!persisted.has(schemas))
      persisted.set(schemas, Answers.operation(name, "hit", { ...schemas, ...options, classes }))
    return persisted.get(schemas)!
  }

  const adopt = (key: unknown, entry: Entry, owner: Run.Run | undefined) => {
    owners.set(entry, owner && new WeakRef(owner))
    const wait = entry.await.bind(entry)
    const poll = entry.fiber.pollUnsafe.bind(entry.fiber)
    const isForeign = (run = Run.current()) => run !== undefined && !isOwn(entry, run)
    entry.await = (fiber) => (isForeign() ? Perform.effect(hitOf(key), argsOf(key), wait) : wait(fiber))
    const pollUnsafe = () => {
      if (!isForeign()) return poll()
      if (!Perform.sync(Ready, argsOf(key), () => poll()?._tag === "Success")) return undefined
      return Exit.succeed(Perform.sync(hitOf(key), argsOf(key), () => (poll() as Exit.Success<unknown>).value))
    }
    Object.assign(entry.fiber, { pollUnsafe })
  }

  const find = (key: unknown, run: Run.Run): Found => {
    const entry = Option.getOrUndefined(MutableHashMap.get(map, key))
    if (entry === undefined) return "nothing"
    return isOwn(entry, run) ? "own" : (entry.expiresAt ?? Infinity)
  }
  const restore = (key: unknown, found: Found) => {
    if (found === "nothing") MutableHashMap.remove(map, key)
    else if (found !== "own") MutableHashMap.set(map, key, standIn(found))
  }

  for (const [key, entry] of entries) adopt(key, entry, undefined)
  // `Cache` begins to read or write a key by asking whether the map has it.
  entries.has = (key) => {
    const run = Run.current()
    if (run !== undefined) {
      const found = Perform.sync(Find, argsOf(key), () => find(key, run))
      if (run.offline) Run.quietly(() => restore(key, found))
    }
    return Map.prototype.has.call(entries, key)
  }
  entries.set = (key, entry) => {
    if (!owners.has(entry)) adopt(key, entry, Run.current())
    return Map.prototype.set.call(entries, key, entry)
  }
  return cache
}
