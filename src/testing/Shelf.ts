/** A test's cassette on disk, with its large bodies in a folder beside it. */
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { createHash } from "node:crypto"
import * as Fs from "node:fs/promises"
import * as Path from "node:path"
import { setTimeout } from "node:timers/promises"
import * as Body from "../cassette/Body.ts"
import { Cassette, type Entry } from "../cassette/Cassette.ts"
import * as Document from "../cassette/Document.ts"
import * as Json from "../cassette/Json.ts"
import * as Files from "../stores/Files.ts"

const maxInline = 1024 * 1024
const abandonedAfter = 30_000

const sha256 = (data: Uint8Array | string) => createHash("sha256").update(data).digest("hex")

/** A name that no system forbids, and that no other title shares, even where case does not count. */
export const fileName = (title: string): string => {
  const slug = title
    .toLowerCase()
    .replace(/[^a-z\d_]+/g, "-")
    .replace(/^-|-$/g, "")
    .slice(0, 80)
  const isPlain = slug === title && !/^(|con|prn|aux|nul|com\d|lpt\d)$/.test(slug)
  return `${isPlain ? slug : `${slug || "test"}-${sha256(title).slice(0, 8)}`}.cassette.json`
}

const folderOf = (file: string) => `${file.replace(/(\.cassette)?\.json$/, "")}.bodies`

/** Replaces each tagged value that `f` has an answer for. A stream's data must be bytes or a list, so a file is listed. */
const mapTagged = (cassette: Cassette, f: (json: Json.JsonObject) => Json.Json | undefined): Cassette => {
  const walk = (json: Json.Json): Json.Json => {
    if (Json.isArray(json)) return json.map(walk)
    if (!Json.isObject(json)) return json
    return f(json) ?? Object.fromEntries(Object.entries(json).map(([key, field]) => [key, walk(field)]))
  }
  const isFile = (json: unknown) => Json.isObject(json) && json["$"] === "file"
  const withData = (entry: Entry, data: (old: any) => any) =>
    entry.stream ? { ...entry, stream: { ...entry.stream, data: data(entry.stream.data) } } : entry
  const ledger = cassette.ledger.map((entry) => {
    const bare = withData(entry, (data) => (isFile(data[0]) && data[0].whole ? data[0] : data))
    return withData(walk(bare as Json.Json) as Entry, (data) => (isFile(data) ? [{ ...data, whole: true }] : data))
  })
  return { ...cassette, ledger }
}

/**
 * `undefined` when there is no such file. Rejects with `Refused` when it, or one of its bodies, is damaged.
 * A test's cassette may be edited by hand, like the test itself, so its checksum is not held against it.
 */
export const read = async (file: string): Promise<Cassette | undefined> => {
  const text = await Files.read(file)
  if (text === undefined) return undefined
  const refused = (why: string) => new Document.Refused({ message: `${file}: ${why}` })
  const cassette = Result.getOrThrowWith(Document.parse(text, { edited: true }), (error) => refused(error.message))
  const digests = new Set(
    Array.from(
      Buffer.from(text)
        .toString()
        .matchAll(/"\$": ?"file",\s*"value": ?"([\da-f]{64})"/g),
      (found) => found[1]!
    )
  )
  const bodies = new Map<unknown, Body.Body>()
  for (const digest of digests) {
    const path = Path.join(folderOf(file), digest)
    const bytes = await Fs.readFile(path).catch(Files.ifMissing)
    if (!bytes || sha256(bytes) !== digest) throw refused(`Its body ${path} is ${bytes ? "damaged" : "missing"}.`)
    bodies.set(digest, Body.encode(bytes))
  }
  if (bodies.size === 0) return cassette
  return mapTagged(cassette, ({ $, value, as }) =>
    $ === "file" ? { ...bodies.get(value)!, ...(as && { as }) } : undefined
  )
}

const write = async (file: string, cassette: Cassette) => {
  const folder = folderOf(file)
  const bodies = new Map<string, Uint8Array>()
  const light = mapTagged(cassette, (json) => {
    if (!Body.is(json) || Body.size(json) <= maxInline) return undefined
    const bytes = Body.decode(json)
    const digest = sha256(bytes)
    bodies.set(digest, bytes)
    return { $: "file", value: digest, size: bytes.length, ...("as" in json && { as: json.as as string }) }
  })
  // Decoding puts the keys of new entries in the order of those that were read, which keeps the diff small.
  const text = Document.stringify(Schema.decodeSync(Cassette)(light))
  if (Buffer.byteLength(text) > Document.maxBytes) {
    throw new Document.Refused({ message: `${file} would hold more than 32 MiB, the limit for a cassette.` })
  }
  for (const [digest, bytes] of bodies) await Files.writeAtomic(Path.join(folder, digest), bytes)
  await Files.writeAtomic(file, text)
  for (const name of (await Fs.readdir(folder).catch(Files.ifMissing)) ?? []) {
    if (/^[\da-f]{64}$/.test(name) && !bodies.has(name)) await Fs.rm(Path.join(folder, name))
  }
  await Fs.rmdir(folder).catch(() => {})
}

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
    await write(file, await change())
  } finally {
    await Fs.rmdir(lock).catch(Files.ifMissing)
  }
}
