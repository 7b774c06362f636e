/** From whatever a user has in hand to one cassette. */
import * as Context from "effect/Context"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Result from "effect/Result"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import * as Fs from "node:fs/promises"
import type { Cassette } from "../cassette/Cassette.ts"
import * as Document from "../cassette/Document.ts"
import { attempt, reason, removalsKept } from "./Backend.ts"
import { CassetteStore, type Filter, type Service, StoreError } from "./CassetteStore.ts"
import * as Files from "./Files.ts"
import * as Folder from "./Folder.ts"
import * as Key from "./Key.ts"
import { PointerLog } from "./Pointer.ts"
import * as Setting from "./Setting.ts"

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

export class LookupError extends Data.TaggedError("LookupError")<{
  readonly reason: "invalid" | "ambiguous" | "pruned" | "missing" | "unknown"
  readonly message: string
}> {}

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

/** The keys of the one id that `ref` names, newest first. A whole id wins over the longer ones that it begins. */
const search = Effect.fnUntraced(function* (store: Service, ref: string, within: Filter = {}) {
  if (ref === "latest") return yield* Stream.runCollect(Stream.take(store.keys(within), 1))
  const keysOf = (id: string) => Stream.runCollect(store.keys({ ...within, id }))
  const exact = yield* keysOf(ref)
  if (exact.length > 0) return exact
  const seen = new Set<string>()
  const candidates = yield* store.list({ ...within, idPrefix: ref }).pipe(
    Stream.filter(({ id }) => seen.size < seen.add(id).size),
    Stream.take(11),
    Stream.runCollect
  )
  if (candidates.length < 2) return candidates[0] ? yield* keysOf(candidates[0].id) : []
  const lines = candidates.map(({ id, recordedAt, status, route }, index) =>
    index < 10 ? `  ${quote(id)}  ${recordedAt}  ${status}  ${quote(route)}` : "  and more"
  )
  return yield* new LookupError({
    reason: "ambiguous",
    message: [`Several ids begin with ${quote(ref)}:`, ...lines].join("\n")
  })
})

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
  const isFile = yield* Effect.promise(() =>
    Fs.stat(ref).then(
      (stat) => !stat.isDirectory(),
      () => false
    )
  )
  if (isFile) return yield* fromFile(ref, options)

  const within = yield* period(options)
  const key = options.key ?? (Key.is(ref) ? ref : undefined)
  const cache = Folder.make("cache", yield* Effect.orDie(Setting.text("CASSETTE_CACHE_DIR", ".cassettes/cache")))
  const scope = yield* Effect.scope
  const services = yield* Effect.cached(
    Effect.catchDefect(Effect.timeout(Layer.buildWithScope(options.store, scope), "30 seconds"), Effect.fail)
  )
  const store = Effect.map(services, Context.get(CassetteStore))

  const lines = /[/\\]|\.(json|gz)$/.test(ref) ? ["file: there is none at that path"] : []
  const failures: Array<unknown> = []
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

  const load = Effect.fnUntraced(function* (source: Found["source"], from: Service, keys: ReadonlyArray<string>) {
    for (const [index, key] of keys.entries()) {
      const file = yield* from.get(key)
      if (!file) {
        gone.push(key)
        continue
      }
      const cassette = yield* Effect.fromResult(Document.parse(file, options))
      if (ref !== "latest" && !Key.is(ref) && !cassette.id.startsWith(ref))
        return `it holds the id ${quote(cassette.id)}`
      const others = keys.slice(index + 1)
      const notes =
        others.length > 0
          ? [
              `This is the newest of ${others.length + 1} cassettes with this id. For another, pass --key: ${others.slice(0, 3).join(", ")}`
            ]
          : []
      if (from === cache) notes.push("This is a cached copy. `cassette fetch` asks the store again.")
      if (!from.local) {
        const kept = yield* Effect.result(cache.replace(Key.name(key), cassette))
        if (Result.isFailure(kept)) notes.push(kept.failure.message)
      }
      return {
        cassette,
        source,
        location: key,
        notes,
        replace: (cassette) => replace(Key.name(key), cassette)
      } satisfies Found
    }
    return keys.length > 0 ? `the store no longer holds ${quote(keys[0])}` : "not found"
  })

  const searched = (source: Found["source"], from: Service, within?: Filter) =>
    Effect.flatMap(search(from, ref, within), (keys) => load(source, from, keys))

  /** Each gives a find, or says why it has none. */
  const steps: Record<string, Effect.Effect<Found | string, unknown>> = {
    cache: Effect.gen(function* () {
      // Only the store knows what is latest, or whether a prefix is ambiguous.
      if (options.fresh || (ref === "latest" && !key)) return "left for last"
      const keys = yield* Stream.runCollect(cache.keys(key ? {} : { ...within, id: ref }))
      return yield* load(
        "cache",
        cache,
        keys.filter((name) => !key || name === Key.name(key))
      )
    }),
    // Before the search by id, because a key tells apart the cassettes of a repeated id.
    "--key": key ? Effect.flatMap(store, (store) => load("key", store, [key])) : Effect.succeed("not given"),
    store: Effect.gen(function* () {
      const from = yield* store
      if (!from.unindexed || ref === "latest") return yield* searched("store", from, within)
      if (within) return "left to the scan"
      const found = yield* searched("store", from, { since: Date.now() - 24 * hourMs })
      return typeof found === "string" ? `${found} in the last 24 hours` : found
    }),
    logs: Effect.gen(function* () {
      const log = Context.getOrUndefined(yield* services, PointerLog)
      if (!log) return "no Log Analytics workspace is configured"
      const keys = (yield* log.keys(ref)).filter(Key.matcher({ ...within, id: ref }))
      return yield* load("logs", yield* store, Key.newestFirst(keys))
    }),
    scan: within
      ? Effect.flatMap(store, (store) => searched("scan", store, within))
      : Effect.succeed("no --date given"),
    "cache, by prefix": Effect.suspend(() => searched("cache", cache, within))
  }

  for (const [name, step] of Object.entries(steps)) {
    const result = yield* Effect.result(step)
    const outcome = Result.merge(result)
    if (outcome instanceof LookupError) return yield* outcome
    if (Result.isSuccess(result) && typeof result.success !== "string") {
      const warnings = lines.filter((line) => line.includes(": failed: "))
      return { ...result.success, notes: [...warnings.slice(0, 1), ...result.success.notes] }
    }
    if (Result.isFailure(result)) failures.push(outcome)
    lines.push(`${name}: ${Result.isFailure(result) ? "failed: " : ""}${reason(outcome)}`)
  }
  const refused = failures.find((failure) => failure instanceof Document.Refused)
  if (refused) return yield* refused

  const from = yield* Effect.orElseSucceed(store, () => undefined)
  const removed = from ? yield* Effect.orElseSucceed(from.removed, () => undefined) : undefined
  const pruned = removed?.find(Key.is(ref) ? (name) => name === Key.name(ref) : Key.matcher({ id: ref })) ?? gone[0]
  const [why, verdict] = pruned
    ? (["pruned", `It was recorded at ${Key.iso(Key.time(pruned))}, and has been pruned.`] as const)
    : failures.length > 0 || !removed
      ? (["unknown", "A step failed, so it may still exist."] as const)
      : from?.unindexed
        ? ([
            "unknown",
            "It was not pruned by `cassette prune`. Unless it is from another --date, it never existed or has expired."
          ] as const)
        : removed.length >= removalsKept
          ? (["unknown", `It never existed, or was pruned before the last ${removalsKept} removals.`] as const)
          : (["missing", "Nothing with that id was pruned: it never existed in this store."] as const)
  const message = [`No cassette found for ${quote(ref)}. ${verdict}`, ...lines].join("\n  ")
  return yield* new LookupError({ reason: why, message })
})
