/** A test's cassette on disk: its name, and writing it in turns. */
import * as Schema from "effect/Schema"
import { existsSync } from "node:fs"
import * as Fs from "node:fs/promises"
import * as Path from "node:path"
import { setTimeout } from "node:timers/promises"
import { Cassette } from "../cassette/Cassette.ts"
import * as Corpus from "../stores/Corpus.ts"
import * as Files from "../stores/Files.ts"
import * as FileName from "./FileName.ts"

const abandonedAfter = 30_000

export const fileName = (title: string): string => `${FileName.ofTitle(title)}.cassette.json`

/** `undefined` when there is no such file. */
export const read = async (file: string): Promise<Cassette | undefined> =>
  existsSync(file) ? Corpus.readEdited(file) : undefined

/** Writes what `change` gives. One process at a time does so, and `change` may read the file as it then is. */
export const update = async (file: string, change: () => Promise<Cassette>): Promise<void> => {
  const lock = `${file}.lock`
  const isTaken = (error: NodeJS.ErrnoException) => error.code === "EEXIST" || Promise.reject(error)
  await Fs.mkdir(Path.dirname(file), { recursive: true })
  while (await Fs.mkdir(lock).catch(isTaken)) {
    const held = await Fs.stat(lock).catch(Files.ifMissing)
    if (held && Date.now() - held.mtimeMs > abandonedAfter) await Fs.rmdir(lock).catch(Files.ifMissing)
    await setTimeout(10)
  }
  try {
    // Decoding puts the keys of new entries in the order of those that were read, which keeps the diff small.
    await Corpus.write(file, Schema.decodeSync(Cassette)(await change()))
  } finally {
    await Fs.rmdir(lock).catch(Files.ifMissing)
  }
}
