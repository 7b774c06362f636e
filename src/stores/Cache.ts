/** The local copies of what look-ups have found, for offline use. */
import * as Effect from "effect/Effect"
import type { Service } from "./CassetteStore.ts"
import * as Folder from "./Folder.ts"
import * as Setting from "./Setting.ts"

export const dir: Effect.Effect<string> = Effect.orDie(Setting.text("CASSETTE_CACHE_DIR", ".cassettes/cache"))

export const open: Effect.Effect<Service> = Effect.map(dir, (dir) => Folder.make("cache", dir))
