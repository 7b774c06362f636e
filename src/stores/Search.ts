/** The places in which a look-up can find an id, a key or `latest`, as one step each. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import type { Cassette } from "../cassette/Cassette.ts"
import * as Document from "../cassette/Document.ts"
import { reason } from "./Backend.ts"
import * as Cache from "./Cache.ts"
import { CassetteStore, type Filter, type Service, StoreError } from "./CassetteStore.ts"
import * as Key from "./Key.ts"
import { ambiguous, maxCandidates } from "./LookupError.ts"
import { PointerLog } from "./Pointer.ts"

export interface Options extends Document.ParseOptions {
  /** Built only when it is needed, so that a cached cassette is found with the store down. */
  readonly store: Layer.Layer<CassetteStore, unknown>
  /** The key in the pointer line. */
  readonly key?: string | undefined
  /** `2027-01-31`, and an hour from 0 to 23, in UTC. */
  readonly date?: string | undefined
  readonly hour?: number | undefined
  /** Asks the store before the cache. */
  readonly fresh?: boolean | undefined
}

export interface Found {
  readonly cassette: Cassette
  readonly source: "cache" | "store" | "key" | "logs" | "scan"
  /** Its key. */
  readonly location: string
  /** For the user, such as that other cassettes have the same id. */
  readonly notes: ReadonlyArray<string>
  /** Writes over the stored cassette and its cached copy. */
  replace(cassette: Cassette): Effect.Effect<void, StoreError>
}

/** Gives a cassette, or says why it has none. */
export type Step = Effect.Effect<Found | string, unknown>

export interface Search {
  /** It is neither `latest` nor a key, and so may be the start of an id. */
  readonly isId: boolean
  readonly inCache: Step
  readonly byKey: Step
  readonly inStore: Step
  readonly inLogs: Step
  readonly inPeriod: Step
  readonly inStoreByPrefix: Step
  readonly inCacheByPrefix: Step
  readonly removed: Effect.Effect<ReadonlyArray<string>, unknown>
  /** A key of what is wanted, among those removed and those that a step found gone. */
  prunedKey(removed: ReadonlyArray<string>): string | undefined
  /** Some of the store was not searched. */
  readonly isPartial: Effect.Effect<boolean>
}

export const hourMs = 3_600_000
const quote = JSON.stringify

/** The keys of the one id that begins with `idPrefix`. */
const complete = Effect.fnUntraced(function* (store: Service, idPrefix: string, within: Filter | undefined) {
  const seen = new Set<string>()
  const distinct = Stream.filter(store.list({ ...within, idPrefix }), ({ id }) => seen.size < seen.add(id).size)
  const candidates = yield* Stream.runCollect(Stream.take(distinct, maxCandidates + 1))
  if (candidates.length > 1) return yield* ambiguous(idPrefix, candidates)
  return candidates[0] ? yield* Stream.runCollect(store.keys({ ...within, id: candidates[0].id })) : []
})

/** Writes over each copy that there is. */
const replaceIn = Effect.fnUntraced(
  function* (holders: ReadonlyArray<Effect.Effect<Service, unknown>>, name: string, cassette: Cassette) {
    for (const holder of holders) {
      const store = yield* holder
      if (yield* store.get(name)) yield* store.replace(name, cassette)
    }
  },
  Effect.mapError((cause) => new StoreError({ message: `The store's copy is unchanged: ${reason(cause)}`, cause }))
)

const cacheNote = ({ fresh }: Options) =>
  fresh
    ? "The store did not give it, so this is a cached copy."
    : "This is a cached copy. `cassette fetch` asks the store again."

/** `period` is that of `--date` and `--hour`. */
export const make = Effect.fnUntraced(function* (
  ref: string,
  options: Options,
  period: Filter | undefined
): Effect.fn.Return<Search, never, Scope.Scope> {
  const isId = ref !== "latest" && !Key.is(ref)
  const key = options.key ?? (Key.is(ref) ? ref : undefined)
  const cache = yield* Cache.open
  const build = Effect.timeout(Layer.buildWithScope(options.store, yield* Effect.scope), "30 seconds")
  const services = yield* Effect.cached(Effect.catchDefect(build, Effect.fail))
  const store = Effect.map(services, Context.get(CassetteStore))
  const gone: Array<string> = []

  const notesOn = ({ id }: Cassette, name: string, older: ReadonlyArray<string>, from: Service) =>
    [
      isId && id !== ref && `${quote(ref)} is taken as the start of ${quote(id)}.`,
      key && name !== Key.name(key) && "This is not the cassette of --key, but another with its id.",
      older[0] && `This is the newest of ${older.length + 1} with this id. The next is --key ${older[0]}`,
      from === cache && cacheNote(options)
    ].filter((note): note is string => Boolean(note))

  /** The first of `keys` that is there, or why there is none. */
  const load = Effect.fnUntraced(function* (source: Found["source"], from: Service, keys: ReadonlyArray<string>) {
    for (const [index, location] of keys.entries()) {
      const file = yield* from.get(location)
      if (!file) continue
      const cassette = yield* Effect.fromResult(Document.parse(file, options))
      if (isId && !cassette.id.startsWith(ref)) return `it holds the id ${quote(cassette.id)}`
      const name = Key.name(location)
      const notes = notesOn(cassette, name, keys.slice(index + 1), from)
      // An edited file is not cached, because that would seal it.
      if (!from.local && !options.edited) {
        yield* Effect.catch(cache.replace(name, cassette), ({ message }) => Effect.sync(() => notes.push(message)))
      }
      const replace = (next: Cassette) => replaceIn([Effect.succeed(cache), store], name, next)
      return { cassette, source, location, notes, replace } satisfies Found
    }
    gone.push(...keys)
    return keys[0] ? `the store no longer holds ${keys[0]}` : "not found"
  })

  /** How much of a store is searched, if not all of it. */
  const reach = (from: Service) => period ?? (from.unindexed && isId ? { since: Date.now() - 24 * hourMs } : undefined)

  const byId = Effect.fnUntraced(function* (source: Found["source"], from: Service) {
    const keys = ref === "latest" ? Stream.take(from.keys(reach(from)), 1) : from.keys({ ...reach(from), id: ref })
    return yield* load(source, from, yield* Stream.runCollect(keys))
  })

  const byPrefix = (source: Found["source"], from: Service) =>
    Effect.flatMap(complete(from, ref, reach(from)), (keys) => load(source, from, keys))

  return {
    isId,
    inCache: key
      ? Effect.flatMap(cache.get(Key.name(key)), (file) => load("cache", cache, file ? [Key.name(key)] : []))
      : byId("cache", cache),
    byKey: key ? Effect.flatMap(store, (from) => load("key", from, [key])) : Effect.succeed("not given"),
    inStore: Effect.gen(function* () {
      const from = yield* store
      if (period) return "left to the scan"
      const found = yield* byId("store", from)
      return typeof found === "string" && reach(from) ? `${found} in the last 24 hours` : found
    }),
    inLogs: Effect.gen(function* () {
      const log = Context.getOrUndefined(yield* services, PointerLog)
      if (!log) return "not configured"
      const keys = (yield* log.keys(ref)).filter(Key.matcher({ ...period, id: ref }))
      return yield* load("logs", yield* store, Key.newestFirst(keys))
    }),
    inPeriod: period ? Effect.flatMap(store, (from) => byId("scan", from)) : Effect.succeed("no --date given"),
    inStoreByPrefix: Effect.flatMap(store, (from) => byPrefix("store", from)),
    inCacheByPrefix: byPrefix("cache", cache),
    removed: Effect.flatMap(store, (from) => from.removed),
    prunedKey: (removed) =>
      [...removed, ...gone].find(isId ? Key.matcher({ id: ref }) : (other) => Key.name(other) === Key.name(key ?? "")),
    isPartial: Effect.match(store, { onSuccess: (from) => reach(from) !== undefined, onFailure: () => true })
  }
})
