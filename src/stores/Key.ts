/**
 * The name of a stored cassette: `req-42_20270102T191147123Z_<hash of the id><random>.cassette.json`.
 * An id comes from a header, so only a portable likeness of it is used. The random part keeps repeats apart.
 */
import { createHash, randomBytes } from "node:crypto"
import type { Cassette } from "../cassette/Cassette.ts"
import type { Filter } from "./CassetteStore.ts"

const pattern = /^[a-z0-9-]{0,48}_\d{8}T\d{9}Z_[0-9a-f]{24}\.cassette\.json$/

/** One character for each of the id's, so that the slug of a prefix is a prefix of the slug. */
const slug = (id: string) =>
  id
    .slice(0, 48)
    .replace(/^-|[^A-Za-z0-9-]/g, "x")
    .toLowerCase()

// JSON, because UTF-8 would make all lone surrogates alike.
const hash = (id: string) => createHash("sha256").update(JSON.stringify(id)).digest("hex").slice(0, 12)

/** A bound past the years that have four digits is moved to their edge. */
export const iso = (millis: number): string => new Date(Math.min(Math.max(millis, 0), 253402300799999)).toISOString()
const stampAt = (millis: number) => iso(millis).replace(/[-:.]/g, "")

export const make = ({ id, recordedAt }: Cassette): string =>
  `${slug(id)}_${stampAt(Date.parse(recordedAt))}_${hash(id)}${randomBytes(6).toString("hex")}.cassette.json`

/** A key without the folders and the `.gz` that an object store adds. */
export const name = (key: string): string => key.slice(key.lastIndexOf("/") + 1, key.endsWith(".gz") ? -3 : undefined)

export const is = (key: string): boolean => pattern.test(name(key))

/** The name from its time on, which sorts by age. */
const tail = (key: string) => key.slice(key.indexOf("_", key.lastIndexOf("/") + 1) + 1)

export const time = (key: string): number =>
  Date.parse(tail(key).replace(/^(....)(..)(.....)(..)(..)(...).*/, "$1-$2-$3:$4:$5.$6Z"))

export const newestFirst = (keys: ReadonlyArray<string>): Array<string> =>
  keys
    .map((key) => ({ key, tail: tail(key) }))
    .sort((a, b) => (a.tail < b.tail ? 1 : -1))
    .map(({ key }) => key)

/** How the names that can pass the filter begin. */
export const prefix = ({ id, idPrefix = "" }: Filter): string => (id === undefined ? slug(idPrefix) : `${slug(id)}_`)

/** What the keys of an id hold, and the keys of no other. */
export const mark = (id: string): string => `Z_${hash(id)}`

/** As much of the filter as a key can answer. */
export const matcher = (filter: Filter): ((key: string) => boolean) => {
  const start = prefix(filter)
  const id = filter.id === undefined ? "" : mark(filter.id)
  const [since, until] = [stampAt(filter.since ?? 0), stampAt(filter.until ?? Infinity)]
  return (key) => name(key).startsWith(start) && key.includes(id) && is(key) && tail(key) > since && tail(key) < until
}
