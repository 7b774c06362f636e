/** Where an updated cassette is written. What production recorded is never written over. */
import * as Effect from "effect/Effect"
import { basename, dirname, join } from "node:path"
import type { Cassette } from "../cassette/Cassette.ts"
import * as Corpus from "../stores/Corpus.ts"
import * as Cache from "../stores/Cache.ts"
import { CassetteStore } from "../stores/CassetteStore.ts"
import * as Key from "../stores/Key.ts"
import type { Found, Project } from "./Project.ts"

/** A changed cassette that has a store's name gets the next one in time, so that a look-up of its id takes it. */
export const placeOf = ({ cassette, source, location }: Found, isChanged: boolean): string => {
  const name = basename(location)
  if (!isChanged || !Key.is(name)) return location
  const next = Key.make({ ...cassette, recordedAt: Key.iso(Key.time(name) + 1) })
  return source === "file" ? join(dirname(location), next) : next
}

export const write = (project: Project, found: Found, place: string, cassette: Cassette): Promise<void> =>
  found.source === "file"
    ? Corpus.write(place, cassette)
    : project.withStore(
        Effect.gen(function* () {
          yield* (yield* CassetteStore).replace(place, cassette)
          // A look-up asks the cache first.
          const cache = yield* Cache.open
          if (yield* cache.get(Key.name(found.location))) yield* cache.replace(Key.name(place), cassette)
        })
      )
