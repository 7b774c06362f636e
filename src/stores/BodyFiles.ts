/** The large bodies of a test's cassette, kept in a folder beside it under their digests. */
import { hash } from "node:crypto"
import * as Fs from "node:fs/promises"
import { join } from "node:path"
import * as Body from "../cassette/Body.ts"
import type { Cassette, Entry } from "../cassette/Cassette.ts"
import { Refused } from "../cassette/Document.ts"
import * as Json from "../cassette/Json.ts"
import * as Run from "../kernel/Run.ts"
import * as Files from "./Files.ts"

const maxInline = 1024 * 1024

const digestOf = (bytes: Uint8Array) => Run.unrecorded(() => hash("sha256", bytes))
const isDigest = (name: unknown): name is string => typeof name === "string" && /^[\da-f]{64}$/.test(name)
const isReference = (json: unknown) => Json.isObject(json) && json["$"] === "file"
const folderOf = (file: string) => `${file.replace(/(\.cassette)?\.json(\.gz)?$/, "")}.bodies`

/** Each tagged value in the ledger that `wanted` accepts. */
const find = (cassette: Cassette, wanted: (json: Json.JsonObject) => boolean) => {
  const found: Array<Json.JsonObject> = []
  const visit = (json: object) => {
    if ("$" in json && wanted(json as Json.JsonObject)) found.push(json as Json.JsonObject)
    else for (const child of Object.values(json)) if (typeof child === "object" && child !== null) visit(child)
  }
  visit(cassette.ledger)
  return found
}

/** A stream's data must be bytes or a list, so a reference to the whole of it is a list of one. */
const swap = (cassette: Cassette, swaps: ReadonlyMap<unknown, Json.JsonObject>): Cassette => {
  if (swaps.size === 0) return cassette
  const walk = (json: Json.Json): Json.Json => {
    if (Json.isArray(json)) return json.map(walk)
    if (!Json.isObject(json)) return json
    const other = swaps.get(json)
    if (other) return { ...other, ...("as" in json && { as: json["as"]! }) }
    return Object.fromEntries(Object.entries(json).map(([key, field]) => [key, walk(field)]))
  }
  const withData = (entry: Entry, data: (old: any) => any) =>
    entry.stream ? { ...entry, stream: { ...entry.stream, data: data(entry.stream.data) } } : entry
  const ledger = cassette.ledger.map((entry) => {
    const bare = withData(entry, (data) => (isReference(data[0]) && data[0].whole ? data[0] : data))
    return withData(walk(bare as Json.Json) as Entry, (data) => (isReference(data) ? [{ ...data, whole: true }] : data))
  })
  return { ...cassette, ledger }
}

/** The cassette of `file` with its bodies in place. Rejects with `Refused` when one is missing or damaged. */
export const load = async (file: string, cassette: Cassette): Promise<Cassette> => {
  const swaps = new Map<unknown, Body.Body>()
  for (const [digest, references] of Map.groupBy(find(cassette, isReference), ({ value }) => value)) {
    if (!isDigest(digest)) throw new Refused({ message: "The name of one of its body files is not a digest." })
    const path = join(folderOf(file), digest)
    const bytes = await Fs.readFile(path).catch(Files.ifMissing)
    if (!bytes || digestOf(bytes) !== digest) {
      throw new Refused({ message: `Its body ${path} is ${bytes ? "damaged" : "missing"}.` })
    }
    const body = Body.encode(bytes)
    for (const reference of references) swaps.set(reference, body)
  }
  return swap(cassette, swaps)
}

/** Writes the large bodies, has `write` save the cassette that refers to them, and removes those of no further use. */
export const save = async (
  file: string,
  cassette: Cassette,
  write: (light: Cassette) => Promise<void>
): Promise<void> => {
  const folder = folderOf(file)
  const swaps = new Map<unknown, Json.JsonObject>()
  const used = new Set<string>()
  for (const body of find(cassette, (json) => Body.is(json) && Body.size(json) > maxInline)) {
    const bytes = Body.decode(body as Body.Body)
    const digest = digestOf(bytes)
    if (!used.has(digest)) await Files.writeAtomic(join(folder, digest), bytes)
    used.add(digest)
    swaps.set(body, { $: "file", value: digest, size: bytes.length })
  }
  await write(swap(cassette, swaps))
  for (const name of (await Fs.readdir(folder).catch(Files.ifMissing)) ?? []) {
    if (isDigest(name) && !used.has(name)) await Fs.rm(join(folder, name))
  }
  await Fs.rmdir(folder).catch(() => {})
}
