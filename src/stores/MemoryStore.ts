/** Cassettes in this process's memory, for tests. */
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Stream from "effect/Stream"
import * as Backend from "./Backend.ts"
import { CassetteStore, type StoreError } from "./CassetteStore.ts"
import * as Key from "./Key.ts"
import * as Setting from "./Setting.ts"

/**
 * Keeps the last `maxCount` cassettes, 1,000 by default.
 *
 * ```ts
 * Recorder.layer(seams, Live).pipe(Layer.provideMerge(MemoryStore.layer()))
 * ```
 */
export const layer = (options: { readonly maxCount?: number } = {}): Layer.Layer<CassetteStore, StoreError> =>
  Layer.effect(
    CassetteStore,
    Effect.gen(function* () {
      const maxCount = yield* Setting.limit("CASSETTE_MAX_COUNT", options.maxCount ?? 1000)
      const files = new Map<string, Uint8Array>([[Backend.removalLog, new Uint8Array()]])
      return Backend.make({
        name: "memory",
        local: true,
        write: (key, text) =>
          Effect.sync(() => {
            const file = new TextEncoder().encode(text)
            const [, oldest] = files.set(key, file).keys()
            if (files.size - 1 > maxCount) files.delete(oldest!)
            return file.length
          }),
        read: (key) => Effect.sync(() => files.get(key)),
        delete: (keys) => Effect.sync(() => keys.forEach((key) => files.delete(key))),
        scan: () => Stream.suspend(() => Stream.fromArray(Key.newestFirst([...files.keys()]).map((key) => ({ key }))))
      })
    })
  )
