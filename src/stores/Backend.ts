/** What all stores have in common, written once over the few operations in which they differ. */
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Stream from "effect/Stream"
import type { Cassette } from "../cassette/Cassette.ts"
import * as Document from "../cassette/Document.ts"
import * as Summary from "../cassette/Summary.ts"
import { type Filter, type Listed, type Service, StoreError, type Traits } from "./CassetteStore.ts"
import * as Key from "./Key.ts"

export type Label = Omit<Listed, "key" | "size">

export interface Found {
  readonly key: string
  /** Its line in a listing, where that is cheaper than reading the cassette. */
  readonly listed?: Effect.Effect<Listed | undefined, unknown>
}

export interface Backend extends Traits {
  /** The key of a name, where the two differ. */
  readonly keyOf?: (name: string) => string
  /** Whole or not at all. Gives the stored size. Only the log of removals has no label. */
  write(key: string, text: string, label?: Label): Effect.Effect<number, unknown>
  read(key: string): Effect.Effect<Uint8Array | undefined, unknown>
  delete(keys: ReadonlyArray<string>): Effect.Effect<unknown, unknown>
  /** Newest first. It may ignore any part of the filter, and give keys that are not cassettes. */
  scan(filter: Filter): Stream.Stream<Found, unknown>
}

export const removalLog = ".cassettes-removed"
export const removalsKept = 10_000

export const reason = (error: unknown): string => {
  if (!(error instanceof Error)) return String(error)
  const cause = error.cause instanceof Error ? reason(error.cause) : ""
  return error.message.includes(cause) ? error.message || error.name : `${error.message}: ${cause}`
}

export const attempt = <A>(work: (signal: AbortSignal) => Promise<A>): Effect.Effect<A, unknown> =>
  Effect.tryPromise({ try: work, catch: (error) => error })

/** `/orders/:id` of `POST /orders/:id`. */
export const path = (route: string): string => route.replace(/^[A-Za-z-]+ /, "")

const label = (cassette: Cassette): Label => ({
  id: cassette.id,
  recordedAt: cassette.recordedAt,
  route: Summary.route(cassette),
  status: Summary.status(cassette),
  release: cassette.release,
  error: cassette.outcome.error === undefined ? undefined : Summary.excerpt(Summary.error(cassette.outcome.error))
})

const passes = ({ idPrefix = "", status, route }: Filter, listed: Listed) =>
  listed.id.startsWith(idPrefix) &&
  (!status || (listed.status >= status[0] && listed.status <= status[1])) &&
  (route === undefined || route === listed.route || route === path(listed.route))

export const make = (backend: Backend): Service => {
  const { name, local = false, unindexed = false, keyOf = (name) => name } = backend
  const failed = (verb: string) => (cause: unknown) =>
    new StoreError({ message: `The ${name} store could not ${verb}: ${reason(cause)}`, cause })
  /** A bare name will do for a key. */
  const own = (key: string) => {
    const expected = Key.is(key) && keyOf(Key.name(key))
    if (expected && (key === expected || !key.includes("/"))) return Effect.succeed(expected)
    return Effect.fail(
      `${JSON.stringify(key)} is not one of its keys.${expected ? ` Here it would be ${expected}.` : ""}`
    )
  }

  const write = Effect.fnUntraced(
    function* (key: string, cassette: Cassette) {
      const text = Document.stringify(cassette)
      if (Buffer.byteLength(text) > Document.maxBytes) return yield* Effect.fail("the cassette holds more than 32 MiB.")
      return { key, size: yield* backend.write(yield* own(key), text, label(cassette)) }
    },
    Effect.mapError(failed("write"))
  )

  const scan = (filter: Filter) => {
    const matches = Key.matcher(filter)
    return Stream.filter(Stream.mapError(backend.scan(filter), failed("list")), ({ key }) => matches(key))
  }

  const describe = Effect.fnUntraced(
    function* ({ key, listed }: Found) {
      const known = listed && (yield* listed)
      if (known) return known
      const file = yield* backend.read(key)
      return file && { ...label(yield* Effect.fromResult(Document.parse(file))), key, size: file.length }
    },
    (effect, { key }) =>
      Effect.catch(effect, (error) => Effect.as(Effect.logWarning(`Skipped ${key}: ${reason(error)}`), undefined))
  )

  const removed = Effect.map(backend.read(keyOf(removalLog)), (log) =>
    new TextDecoder().decode(log).split("\n").filter(Key.is)
  )

  return {
    name,
    local,
    unindexed,
    put: (cassette) => Effect.suspend(() => write(keyOf(Key.make(cassette)), cassette)),
    replace: (key, cassette) => Effect.asVoid(write(key, cassette)),
    get: (key) => Effect.mapError(Effect.flatMap(own(key), backend.read), failed("read")),
    keys: (filter = {}) => Stream.map(scan(filter), ({ key }) => key),
    list: (filter = {}) =>
      scan(filter).pipe(
        Stream.mapEffect(describe, { concurrency: 8 }),
        Stream.filterMap((listed) => (listed && passes(filter, listed) ? Result.succeed(listed) : Result.failVoid))
      ),
    remove: Effect.fnUntraced(
      function* (keys) {
        if (keys.length === 0) return
        yield* Effect.forEach(Arr.chunksOf(yield* Effect.forEach(keys, own), 100), backend.delete)
        const log = Key.newestFirst([...new Set([...keys.map(Key.name), ...(yield* removed)])]).slice(0, removalsKept)
        yield* backend.write(keyOf(removalLog), `${log.join("\n")}\n`)
      },
      Effect.mapError(failed("prune"))
    ),
    removed: Effect.mapError(removed, failed("read"))
  }
}
