/** A folder as a store, with no limits. */
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import * as Fs from "node:fs/promises"
import * as Path from "node:path"
import * as Backend from "./Backend.ts"
import type { Service } from "./CassetteStore.ts"
import * as Files from "./Files.ts"
import * as Key from "./Key.ts"

export const make = (name: string, dir: string): Service =>
  Backend.make({
    name,
    local: true,
    write: (key, text) =>
      Effect.as(
        Backend.attempt(() => Files.writeAtomic(Path.join(dir, key), text)),
        Buffer.byteLength(text)
      ),
    read: (key) => Backend.attempt(() => Files.read(Path.join(dir, key))),
    delete: (keys) =>
      Backend.attempt(() => Promise.all(keys.map((key) => Fs.unlink(Path.join(dir, key)).catch(Files.ifMissing)))),
    scan: (filter) =>
      Stream.fromArrayEffect(
        Backend.attempt(async () => {
          const names = (await Fs.readdir(dir).catch(Files.ifMissing)) ?? []
          const prefix = Key.prefix(filter)
          return Key.newestFirst(names.filter((name) => name.startsWith(prefix))).map((key) => ({ key }))
        })
      ).pipe(Stream.rechunk(256))
  })
