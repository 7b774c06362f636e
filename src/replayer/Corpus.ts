/** Cassette files outside a store: those in a test tree, or named on a command line. */
import * as Result from "effect/Result"
import * as Fs from "node:fs/promises"
import { join } from "node:path"
import type { Cassette } from "../cassette/Cassette.ts"
import * as Document from "../cassette/Document.ts"
import * as Files from "../stores/Files.ts"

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
export const read = async (file: string, options?: Document.ParseOptions): Promise<Cassette> => {
  const bytes = await Files.read(file)
  if (bytes === undefined) throw new Document.Refused({ message: `There is no file ${file}.` })
  return Result.getOrThrow(Document.parse(bytes, options))
}

export const write = (file: string, cassette: Cassette): Promise<void> =>
  Files.writeAtomic(file, Document.stringify(cassette))
