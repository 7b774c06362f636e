/** From whatever a user has in hand to one cassette. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Result from "effect/Result"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import * as Fs from "node:fs/promises"
import type { Cassette } from "../cassette/Cassette.ts"
import * as Document from "../cassette/Document.ts"
import { attempt, reason } from "./Backend.ts"
import { CassetteStore, type Filter, type Service, StoreError } from "./CassetteStore.ts"
import * as Files from "./Files.ts"
import * as Folder from "./Folder.ts"
import * as Key from "./Key.ts"
import { ambiguous, LookupError, maxCandidates, notFound } from "./LookupError.ts"
import { PointerLog } from "./Pointer.ts"
import * as Setting from "./Setting.ts"

export { LookupError }

export interface Options extends Document.ParseOptions {
  /** Built only when it is needed, so that a file or a cached cassette is found with the store down. */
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
  readonly source: "file" | "cache" | "store" | "key" | "logs" | "scan"
  /** A path or a key. */
  readonly location: string
  /** For the user, such as that other cassettes have the same id. */
  readonly notes: ReadonlyArray<string>
  /** Writes over the file, or over the stored cassette and its cached copy. */
  replace(cassette: Cassette): Effect.Effect<void, StoreError>
}

/** Where finds are kept for offline use. */
export const cacheDir: Effect.Effect<string> = Effect.orDie(Setting.text("CASSETTE_CACHE_DIR", ".cassettes/cache"))

const hourMs = 3_600_000
const quote = JSON.stringify

const period = ({ date, hour }: Options): Effect.Effect<Filter | undefined, LookupError> => {
  if (date === undefined && hour === undefined) return Effect.undefined
  const day = Date.parse(`${date}T00:00:00Z`)
  const since = day + (hour ?? 0) * hourMs
  return Number.isInteger(hour ?? 0) && since >= 0 && Key.iso(since).slice(0, 10) === date
    ? Effect.succeed({ since, until: since + (hour === undefined ? 24 : 1) * hourMs })
    : new LookupError({
        reason: "invalid",
        message: "--date must be a day such as 2027-01-31, and --hour, which needs it, from 0 to 23."
      })
}

/** The keys of the one id that begins with `idPrefix`. */
const complete = Effect.fnUntraced(function* (store: Service, idPrefix: string, within: Filter | undefined) {
  const seen = new Set<string>()
  const distinct = Stream.filter(store.list({ ...within, idPrefix }), ({ id }) => seen.size < seen.add(id).size)
  const candidates = yield* Stream.runCollect(Stream.take(distinct, maxCandidates + 1))
  if (candidates.length > 1) return yield* ambiguous(idPrefix, candidates)
  return candidates[0] ? yield* Stream.runCollect(store.keys({ ...within, id: candidates[0].id })) : []
})

const isFile = (path: string) =>
  Effect.promise(async () => (await Fs.stat(path).catch(() => {}))?.isDirectory() === false)

const fromFile = Effect.fnUntraced(function* (path: string, options: Options) {
  const failed = (cause: unknown) => new StoreError({ message: reason(cause), cause })
  const file = yield* Effect.mapError(
    attempt(() => Files.read(path)),
    (cause) => new Document.Refused({ message: reason(cause) })
  )
  const cassette = yield* Effect.fromResult(Document.parse(file ?? "", options))
  const replace = (cassette: Cassette) =>
    Effect.mapError(
      attempt(() => Files.writeAtomic(path, Document.stringify(cassette))),
      failed
    )
  return { cassette, source: "file", location: path, notes: [], replace } satisfies Found
})

/**
 * Finds a cassette by a file's path, an id, the start of an id, a key, or `latest`.
 *
 * ```ts
 * const { cassette } = yield* Lookup.find("req-42", { store: FileStore.layer() })
 * ```
 */
export const find = Effect.fnUntraced(function* (
  ref: string,
  options: Options
): Effect.fn.Return<Found, LookupError | Document.Refused, Scope.Scope> {
  if (ref === "") return yield* new LookupError({ reason: "invalid", message: "The id is empty." })
  if (yield* isFile(ref)) return yield* fromFile(ref, options)

  const within = yield* period(options)
  const isId = ref !== "latest" && !Key.is(ref)
  const key = options.key ?? (Key.is(ref) ? ref : undefined)
  const isWanted = isId ? Key.matcher({ id: ref }) : (other: string) => Key.name(other) === Key.name(key ?? "")
  const cache = Folder.make("cache", yield* cacheDir)
  const build = Effect.timeout(Layer.buildWithScope(options.store, yield* Effect.scope), "30 seconds")
  const services = yield* Effect.cached(Effect.catchDefect(build, Effect.fail))
  const store = Effect.map(services, Context.get(CassetteStore))

  const lines = /[/\\]|\.(json|gz)$/.test(ref) ? ["file: there is none at that path"] : []
  const failures: Array<unknown> = []
  const notes: Array<string> = []
  const gone: Array<string> = []

  const replace = Effect.fnUntraced(
    function* (name: string, cassette: Cassette) {
      for (const holder of [Effect.succeed(cache), store]) {
        const from = yield* holder
        if (yield* from.get(name)) yield* from.replace(name, cassette)
      }
    },
    Effect.mapError((cause) => new StoreError({ message: `The store's copy is unchanged: ${reason(cause)}`, cause }))
  )

  /** The first of `keys` that is there, or why there is none. */
  const load = Effect.fnUntraced(function* (source: Found["source"], from: Service, keys: ReadonlyArray<string>) {
    for (const [index, location] of keys.entries()) {
      const file = yield* from.get(location)
      if (!file) continue
      const cassette = yield* Effect.fromResult(Document.parse(file, options))
      const [name, older] = [Key.name(location), keys.slice(index + 1)]
      if (isId && !cassette.id.startsWith(ref)) return `it holds the id ${quote(cassette.id)}`
      if (isId && cassette.id !== ref) notes.push(`${quote(ref)} is taken as the start of ${quote(cassette.id)}.`)
      if (key && name !== Key.name(key)) notes.push("This is not the cassette of --key, but another with its id.")
      if (older[0]) notes.push(`This is the newest of ${older.length + 1} with this id. The next is --key ${older[0]}`)
      if (from === cache) {
        notes.push(
          options.fresh
            ? "The store did not give it, so this is a cached copy."
            : "This is a cached copy. `cassette fetch` asks the store again."
        )
      }
      // An edited file is not cached, because that would seal it.
      if (!from.local && !options.edited) {
        yield* Effect.catch(cache.replace(name, cassette), ({ message }) => Effect.sync(() => notes.push(message)))
      }
      return { cassette, source, location, notes, replace: (cassette) => replace(name, cassette) } satisfies Found
    }
    gone.push(...keys)
    return keys[0] ? `the store no longer holds ${keys[0]}` : "not found"
  })

  const search = Effect.fnUntraced(function* (source: Found["source"], from: Service, within: Filter | undefined) {
    const keys = ref === "latest" ? Stream.take(from.keys(within), 1) : from.keys({ ...within, id: ref })
    return yield* load(source, from, yield* Stream.runCollect(keys))
  })
  const reach = (from: Service) => within ?? (from.unindexed && isId ? { since: Date.now() - 24 * hourMs } : undefined)

  const cached = key
    ? Effect.flatMap(cache.get(Key.name(key)), (file) => load("cache", cache, file ? [Key.name(key)] : []))
    : search("cache", cache, within)
  // Only the store knows what is latest.
  const isCacheLast = options.fresh || (ref === "latest" && !key)

  const firstFind = Effect.fnUntraced(function* (
    steps: Record<string, Effect.Effect<Found | string, unknown> | false>
  ) {
    for (const [name, step] of Object.entries(steps)) {
      if (!step) continue
      const result = yield* Effect.result(step)
      if (Result.isSuccess(result)) {
        if (typeof result.success !== "string") return result.success
        lines.push(`${name}: ${result.success}`)
      } else {
        if (result.failure instanceof LookupError) return yield* result.failure
        lines.push(`${name}: failed: ${reason(result.failure)}`)
        if (failures.push(result.failure) === 1) notes.push(lines.at(-1)!)
      }
    }
  })

  const whole = yield* firstFind({
    cache: !isCacheLast && cached,
    // Before the search by id, because a key tells apart the cassettes of a repeated id.
    "--key": key ? Effect.flatMap(store, (from) => load("key", from, [key])) : Effect.succeed("not given"),
    store: Effect.gen(function* () {
      const from = yield* store
      if (within) return "left to the scan"
      const found = yield* search("store", from, reach(from))
      return typeof found === "string" && reach(from) ? `${found} in the last 24 hours` : found
    }),
    "Log Analytics": Effect.gen(function* () {
      const log = Context.getOrUndefined(yield* services, PointerLog)
      if (!log) return "not configured"
      return yield* load(
        "logs",
        yield* store,
        Key.newestFirst((yield* log.keys(ref)).filter(Key.matcher({ ...within, id: ref })))
      )
    }),
    scan: within ? Effect.flatMap(store, (from) => search("scan", from, within)) : Effect.succeed("no --date given"),
    "the cache": isCacheLast && cached
  })
  if (whole) return whole
  const refused = failures.find((failure) => failure instanceof Document.Refused)
  if (refused) return yield* refused

  const removed = yield* Effect.flatMap(store, (from) => from.removed).pipe(
    Effect.catch((error) =>
      Effect.as(
        Effect.sync(() => failures.push(error)),
        []
      )
    )
  )
  const pruned = [...removed, ...gone].find(isWanted)
  // Last, and never for a pruned id: `req-1` must not become `req-10` while there is any sign of `req-1` itself.
  const byPrefix = (source: Found["source"], from: Service) =>
    Effect.flatMap(complete(from, ref, reach(from)), (keys) => load(source, from, keys))
  const begun =
    isId &&
    !pruned &&
    (yield* firstFind({
      "store, by prefix": Effect.flatMap(store, (from) => byPrefix("store", from)),
      "cache, by prefix": byPrefix("cache", cache)
    }))
  if (begun) return begun

  const isPartial = yield* Effect.match(store, { onSuccess: (from) => !!reach(from), onFailure: () => true })
  return yield* notFound(ref, lines, { pruned, hasFailed: failures.length > 0, isPartial, removals: removed.length })
})
