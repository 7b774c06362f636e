/** Cassettes as files in one folder, which several processes may share. */
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Semaphore from "effect/Semaphore"
import * as Path from "node:path"
import * as App from "../kernel/App.ts"
import * as Backend from "./Backend.ts"
import { CassetteStore, type StoreError } from "./CassetteStore.ts"
import * as Folder from "./Folder.ts"
import { Retention } from "./Retention.ts"
import * as Setting from "./Setting.ts"

export interface Options {
  /** `.cassettes` by default. */
  readonly dir?: string
  /** The oldest cassettes are deleted past any of these limits. Only the count has a default: 1,000. */
  readonly maxCount?: number
  readonly maxBytes?: number
  readonly maxAgeDays?: number
}

/**
 * Keeps cassettes in a folder.
 *
 * ```ts
 * FileStore.layer({ dir: "/var/lib/shop/cassettes", maxAgeDays: 14 })
 * ```
 */
export const layer = (options: Options = {}): Layer.Layer<CassetteStore, StoreError> =>
  Layer.effect(
    CassetteStore,
    Effect.gen(function* () {
      const dir = Path.resolve(yield* Setting.text("CASSETTE_DIR", options.dir ?? ".cassettes", /./, "a folder"))
      const retention = new Retention(dir, {
        count: yield* Setting.limit("CASSETTE_MAX_COUNT", options.maxCount ?? 1000),
        bytes: yield* Setting.limit("CASSETTE_MAX_BYTES", options.maxBytes),
        age: (yield* Setting.limit("CASSETTE_MAX_AGE_DAYS", options.maxAgeDays)) * 86_400_000
      })
      const turn = yield* Semaphore.make(1)
      const retain = (step: () => Promise<void>) =>
        Effect.catch(turn.withPermit(Backend.attempt(step)), (error) =>
          Effect.logWarning(`cassette: old files were not deleted: ${Backend.reason(error)}`)
        )
      yield* Effect.addFinalizer(() =>
        App.inRun(
          undefined,
          retain(() => retention.close())
        )
      )

      const store = Folder.make("file", dir)
      return {
        ...store,
        put: (cassette) => Effect.tap(store.put(cassette), ({ key, size }) => retain(() => retention.add(key, size)))
      }
    })
  )
