/** Where cassettes are kept. */
import * as Context from "effect/Context"
import * as Data from "effect/Data"
import type * as Effect from "effect/Effect"
import type * as Stream from "effect/Stream"
import type { Cassette } from "../cassette/Cassette.ts"

export class StoreError extends Data.TaggedError("StoreError")<{
  readonly message: string
  readonly cause?: unknown
}> {}

/** What a listing shows of one cassette. `size` is in bytes, as stored. */
export interface Listed extends Pick<Cassette, "id" | "recordedAt"> {
  readonly key: string
  readonly size: number
  /** `POST /orders/:id`, or `job receipts`. */
  readonly route: string
  readonly status: number
  readonly release?: string | undefined
  readonly error?: string | undefined
}

export interface Filter {
  readonly id?: string | undefined
  readonly idPrefix?: string | undefined
  /** Epoch milliseconds: from `since`, and before `until`. */
  readonly since?: number | undefined
  readonly until?: number | undefined
  /** Both ends included: `[500, 599]`. */
  readonly status?: readonly [number, number] | undefined
  /** The whole route, with or without its method. */
  readonly route?: string | undefined
}

export interface Traits {
  readonly name: string
  /** It needs no network, so that a look-up keeps no copy of what it finds there. */
  readonly local?: boolean
  /** It has no index of ids, so that a look-up with no date only searches the last day. */
  readonly unindexed?: boolean
}

export interface Service extends Traits {
  /** Writes the cassette whole or not at all, and never over another one. */
  put(cassette: Cassette): Effect.Effect<{ readonly key: string; readonly size: number }, StoreError>
  /** The file, for `Cassette.parse`. */
  get(key: string): Effect.Effect<Uint8Array | undefined, StoreError>
  replace(key: string, cassette: Cassette): Effect.Effect<void, StoreError>
  /** Newest first, and lazy. A cassette that cannot be read is skipped with a warning. */
  list(filter?: Filter): Stream.Stream<Listed, StoreError>
  /** Newest first. Reads no cassette. */
  keys(filter?: Pick<Filter, "id" | "since" | "until">): Stream.Stream<string, StoreError>
  /** Deletes cassettes, and remembers that it did. */
  remove(keys: ReadonlyArray<string>): Effect.Effect<void, StoreError>
  /** The names of the cassettes that were removed last. */
  readonly removed: Effect.Effect<ReadonlyArray<string>, StoreError>
}

/**
 * The store that the recorder writes to.
 *
 * ```ts
 * const failures = CassetteStore.use((store) => Stream.runCollect(store.list({ status: [500, 599] })))
 * ```
 */
export class CassetteStore extends Context.Service<CassetteStore, Service>()("effect-cassette/CassetteStore") {}
