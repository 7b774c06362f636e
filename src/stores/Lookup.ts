/** From an id to one cassette: the order in which the places are asked. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import type * as Scope from "effect/Scope"
import * as Document from "../cassette/Document.ts"
import { reason } from "./Backend.ts"
import type { Filter } from "./CassetteStore.ts"
import * as Key from "./Key.ts"
import { LookupError, notFound } from "./LookupError.ts"
import * as Search from "./Search.ts"
import { type Found, hourMs, type Options } from "./Search.ts"

export { type Found, LookupError, type Options }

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

/** What the steps so far have said. */
interface Trail {
  readonly lines: Array<string>
  readonly failures: Array<{ readonly line: string; readonly cause: unknown }>
}

/** Takes steps until one finds a cassette. One that fails does not stop the next, and the first is noted on the find. */
const firstFind = Effect.fnUntraced(function* ({ lines, failures }: Trail, steps: Record<string, Search.Step>) {
  for (const [name, step] of Object.entries(steps)) {
    const result = yield* Effect.result(step)
    if (Result.isFailure(result)) {
      if (result.failure instanceof LookupError) return yield* result.failure
      const line = `${name}: failed: ${reason(result.failure)}`
      failures.push({ line, cause: result.failure })
      lines.push(line)
    } else if (typeof result.success === "string") {
      lines.push(`${name}: ${result.success}`)
    } else {
      return { ...result.success, notes: [...failures.slice(0, 1).map(({ line }) => line), ...result.success.notes] }
    }
  }
})

/**
 * Finds a cassette by an id, the start of an id, a key, or `latest`.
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
  const search = yield* Search.make(ref, options, yield* period(options))
  const trail: Trail = { lines: [], failures: [] }

  // Only the store knows what is latest.
  const isCacheLast = options.fresh || (ref === "latest" && !options.key)
  const whole = yield* firstFind(trail, {
    ...(!isCacheLast && { cache: search.inCache }),
    // Before the search by id, because a key tells apart the cassettes of a repeated id.
    "--key": search.byKey,
    store: search.inStore,
    "Log Analytics": search.inLogs,
    scan: search.inPeriod,
    ...(isCacheLast && { "the cache": search.inCache })
  })
  if (whole) return whole
  const refused = trail.failures.map(({ cause }) => cause).find((cause) => cause instanceof Document.Refused)
  if (refused) return yield* refused

  const removals = yield* Effect.result(search.removed)
  const removed = Result.getOrElse(removals, () => [])
  const pruned = search.prunedKey(removed)
  // Last, and never for a pruned id: `req-1` must not become `req-10` while there is any sign of `req-1` itself.
  if (search.isId && !pruned) {
    const begun = yield* firstFind(trail, {
      "store, by prefix": search.inStoreByPrefix,
      "cache, by prefix": search.inCacheByPrefix
    })
    if (begun) return begun
  }

  const hasFailed = trail.failures.length > 0 || Result.isFailure(removals)
  const isPartial = yield* search.isPartial
  return yield* notFound(ref, trail.lines, { pruned, hasFailed, isPartial, removals: removed.length })
})
