/** Where cassettes are kept. */
import * as Context from "effect/Context"
import * as Data from "effect/Data"
import type * as Effect from "effect/Effect"
import type { Cassette } from "../cassette/Cassette.ts"

export class StoreError extends Data.TaggedError("StoreError")<{
  readonly message: string
  readonly cause?: unknown
}> {}

export interface Service {
  readonly name: string
  /** Writes the cassette whole or not at all, and never over another one. */
  put(cassette: Cassette): Effect.Effect<{ readonly key: string; readonly size: number }, StoreError>
}

export class CassetteStore extends Context.Service<CassetteStore, Service>()("effect-cassette/CassetteStore") {}
