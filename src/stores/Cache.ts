/** Local copies of what a look-up found in a remote store, under the same names. */
import * as Effect from "effect/Effect"
import * as Backend from "./Backend.ts"
import type { Service } from "./CassetteStore.ts"
import * as Folder from "./Folder.ts"
import * as Key from "./Key.ts"

export const make: Effect.Effect<Service> = Effect.gen(function* () {
  const dir = yield* Effect.orDie(Backend.setting("CASSETTE_CACHE_DIR", ".cassettes/cache"))
  const cache = Folder.make("cache", dir)
  return {
    ...cache,
    get: (key) => cache.get(Key.name(key)),
    replace: (key, cassette) => cache.replace(Key.name(key), cassette)
  }
})
