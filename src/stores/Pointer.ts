/** What a log line or an error reporter learns of a stored cassette: enough to find it, and nothing else. */
import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { StoreError } from "./CassetteStore.ts"

export interface Pointer {
  readonly id: string
  readonly store: string
  readonly key: string
  readonly size: number
  readonly status: number
  readonly route: string
}

export const marker = "cassette stored"

export const format = ({ id, store, key, size, status, route }: Pointer): string =>
  `${marker} ${JSON.stringify({ id, store, key, size, status, route })}`

/** A log that can be searched for pointer lines. A look-up uses it when the store's layer provides it. */
export class PointerLog extends Context.Service<
  PointerLog,
  { keys(id: string): Effect.Effect<ReadonlyArray<string>, StoreError> }
>()("effect-cassette/PointerLog") {}
