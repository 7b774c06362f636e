/** Cassette files outside a store: those in a test tree, or named on a command line. */
import * as Result from "effect/Result"
import { randomUUID } from "node:crypto"
import { createReadStream } from "node:fs"
import * as Fs from "node:fs/promises"
import { join } from "node:path"
import { gzipSync } from "node:zlib"
import type { Cassette } from "../cassette/Cassette.ts"
import * as Document from "../cassette/Document.ts"

export const defaultFolder = "test/cassettes"

const below = async (folder: string): Promise<Array<string>> => {
  const found = (await Fs.readdir(folder, { withFileTypes: true })).map(async (item) => {
    const path = join(folder, item.name)
    if (item.isDirectory()) return item.name === "node_modules" ? [] : below(path)
    return /\.cassette\.json(\.gz)?$/.test(item.name) ? [path] : []
  })
  return (await Promise.all(found)).flat()
}

/** Each file that is named, and each cassette below a folder that is, in the same order on every machine. */
export const files = async (paths: ReadonlyArray<string>): Promise<Array<string>> => {
  const found = await Promise.all(paths.map(async (path) => ((await Fs.stat(path)).isDirectory() ? below(path) : path)))
  return Array.from(new Set(found.flat())).toSorted()
}

/** Rejects with `Refused` when the file is not a sound cassette. */
export const read = async (file: string | URL, options?: Document.ParseOptions): Promise<Cassette> => {
  // One byte past the limit is enough to refuse it.
  const chunks = await createReadStream(file, { end: Document.maxBytes }).toArray()
  return Result.getOrThrow(Document.parse(Buffer.concat(chunks), options))
}

/** Writes the file whole or not at all. One that exists keeps its permissions. */
export const write = async (file: string, cassette: Cassette): Promise<void> => {
  const path = await Fs.realpath(file).catch(() => file)
  const { mode } = await Fs.stat(path).catch(() => ({ mode: 0o600 }))
  const [temporary, text] = [`${path}.${randomUUID().slice(0, 8)}.tmp`, Document.stringify(cassette)]
  try {
    await Fs.writeFile(temporary, file.endsWith(".gz") ? gzipSync(text) : text, { mode, flush: true })
    await Fs.rename(temporary, path)
  } finally {
    await Fs.rm(temporary, { force: true })
  }
}
