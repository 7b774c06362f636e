/** Cassette files outside a store: those in a test tree, or named on a command line. */
import * as Result from "effect/Result"
import { Buffer } from "node:buffer"
import * as Fs from "node:fs/promises"
import { join } from "node:path"
import type { Cassette } from "../cassette/Cassette.ts"
import * as Document from "../cassette/Document.ts"
import * as Files from "./Files.ts"
import * as BodyFiles from "./BodyFiles.ts"

export const defaultFolder = "test/cassettes"

const below = async (folder: string): Promise<Array<string>> => {
  const found = (await Fs.readdir(folder, { withFileTypes: true })).map(async (item) => {
    const path = join(folder, item.name)
    if (item.isDirectory()) return item.name === "node_modules" ? [] : below(path)
    return /\.cassette\.json(\.gz)?$/.test(item.name) ? [path] : []
  })
  return (await Promise.all(found)).flat()
}

export const empty = (paths: ReadonlyArray<string>): Document.Refused =>
  new Document.Refused({
    message: `There are no cassettes in ${paths.join(", ")}. Name another folder, or add one with \`cassette test ID\`.`
  })

/** Each file that is named, and each cassette below a folder that is, in the same order on every machine. */
export const files = async (paths: ReadonlyArray<string>): Promise<Array<string>> => {
  const found = await Promise.all(
    paths.map(async (path) => {
      const stats = await Fs.stat(path).catch(Files.ifMissing)
      if (!stats) throw empty([path])
      return stats.isDirectory() ? below(path) : path
    })
  )
  return Array.from(new Set(found.flat())).toSorted()
}

/** Rejects with `Refused` when the file is not a sound cassette. */
export const read = async (file: string, options?: Document.ParseOptions): Promise<Cassette> => {
  const bytes = await Files.readBlocking(file)
  if (bytes === undefined) throw new Document.Refused({ message: `There is no file ${file}.` })
  const cassette = Result.getOrThrow(Document.parse(bytes, options))
  return cassette.input.kind === "test" ? BodyFiles.load(file, cassette) : cassette
}

/** For one file among many: it may have been edited by hand, and a refusal names it. */
export const readEdited = (file: string): Promise<Cassette> =>
  read(file, { edited: true }).catch((error) =>
    Promise.reject(
      error instanceof Document.Refused ? new Document.Refused({ message: `${file}: ${error.message}` }) : error
    )
  )

const writeText = (file: string, cassette: Cassette) => {
  const text = Document.stringify(cassette)
  if (Buffer.byteLength(text) <= Document.maxBytes) return Files.writeAtomic(file, text)
  throw new Document.Refused({ message: `${file} would hold more than 32 MiB, the limit for a cassette.` })
}

export const write = async (file: string, cassette: Cassette): Promise<void> =>
  cassette.input.kind === "test"
    ? BodyFiles.save(file, cassette, (light) => writeText(file, light))
    : writeText(file, cassette)
