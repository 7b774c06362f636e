/** Deleting old cassettes from any store. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { CassetteStore, StoreError } from "./CassetteStore.ts"
import * as Key from "./Key.ts"

export interface Options {
  /** In milliseconds. 14 days when `keep` is not given either. */
  readonly olderThan?: number | undefined
  /** The newest this many stay, whatever their age. */
  readonly keep?: number | undefined
  readonly dryRun?: boolean | undefined
}

/**
 * Gives the keys that it deleted or, in a dry run, would delete.
 *
 * ```ts
 * Effect.repeat(prune({ keep: 10_000 }), Schedule.spaced("1 hour"))
 * ```
 */
export const prune = Effect.fnUntraced(function* (
  options: Options = {}
): Effect.fn.Return<Array<string>, StoreError, CassetteStore> {
  const { keep, olderThan = keep === undefined ? 14 * 86_400_000 : undefined } = options
  if (![keep, olderThan].every((number) => number === undefined || number >= 0)) {
    return yield* new StoreError({ message: "`keep` and `olderThan` must be numbers, 0 or more." })
  }
  const store = yield* CassetteStore
  const until = olderThan === undefined ? Infinity : (yield* Clock.currentTimeMillis) - olderThan
  const all = yield* Stream.runCollect(store.keys(keep ? {} : { until }))
  const keys = all.slice(keep).filter((key) => Key.time(key) < until)
  if (!options.dryRun) yield* store.remove(keys)
  return keys
})
