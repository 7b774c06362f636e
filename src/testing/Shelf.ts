/** A test's cassette on disk: its name, and writing it in turns. */
import * as Schema from "effect/Schema"
import { hash } from "node:crypto"
import { existsSync } from "node:fs"
import * as Fs from "node:fs/promises"
import * as Path from "node:path"
import { setTimeout } from "node:timers/promises"
import { Cassette } from "../cassette/Cassette.ts"
import * as Corpus from "../replayer/Corpus.ts"
import * as Files from "../stores/Files.ts"

const abandonedAfter = 30_000

/** A name that no system forbids, and that no other title shares, even where case does not count. */
export const fileName = (title: string): string => {
  const slug = title
    .toLowerCase()
    .replace(/[^a-z\d_]+/g, "-")
    .replace(/^-|-$/g, "")
    .slice(0, 80)
  const isPlain = slug === title && !/^(|con|prn|aux|nul|com\d|lpt\d)$/.test(slug)
  return `${isPlain ? slug : `${slug || "test"}-${hash("sha256", title).slice(0, 8)}`}.cassette.json`
}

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
