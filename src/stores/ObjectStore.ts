/** What S3 and Azure Blob share: gzipped objects under `prefix/env/yyyy/mm/dd/hh/`, in UTC. */
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import { promisify } from "node:util"
import { gzip } from "node:zlib"
import { maxBytes } from "../cassette/Document.ts"
import * as Backend from "./Backend.ts"
import type { Filter, Service, StoreError } from "./CassetteStore.ts"
import * as Key from "./Key.ts"
import * as Setting from "./Setting.ts"

export interface Options {
  /** `cassettes` by default. */
  readonly prefix?: string
  /** `default` by default. Give each of production, staging and so on its own. */
  readonly env?: string
}

/** `label` is the object's one piece of metadata. What is not there gives `undefined`. */
export interface Bucket {
  put(key: string, body: Uint8Array<ArrayBuffer>, label: string | undefined): Effect.Effect<unknown, unknown>
  get(key: string): Effect.Effect<Uint8Array | undefined, unknown>
  label(key: string): Effect.Effect<string | undefined, unknown>
  delete(key: string): Effect.Effect<unknown, unknown>
  /** One page of the objects and folders that begin with `prefix`, down to the next `/`. It may be empty and not the last. */
  list(
    prefix: string,
    token: string | undefined
  ): Effect.Effect<{ readonly keys: ReadonlyArray<string>; readonly next: string | undefined }, unknown>
}

/** S3 allows 2 KB of metadata. A cassette with a longer label is downloaded to be listed. */
const maxLabelLength = 1900
const folderNames = /^(?!.*(^|\/)\.\.?(\/|$))[\w.-]+(\/[\w.-]+)*$/

const hourOf = (millis: number) => `${Key.iso(millis).slice(0, 13).replace(/\D/g, "/")}/`

/** Stops at the limit for a cassette, whatever length the server declared. */
export const download = async (body: AsyncIterable<Uint8Array | string>): Promise<Uint8Array> => {
  const chunks: Array<Uint8Array> = []
  let size = 0
  for await (const chunk of body) {
    chunks.push(chunk as Uint8Array)
    if ((size += chunk.length) > maxBytes) break
  }
  return Buffer.concat(chunks)
}

export const make = Effect.fnUntraced(function* (
  name: string,
  bucket: Bucket,
  options: Options
): Effect.fn.Return<Service, StoreError> {
  const folder = (variable: string, option: string) =>
    Setting.text(
      variable,
      option,
      folderNames,
      "names of letters, digits, dots, dashes and underscores, with / between them"
    )
  const prefix = yield* folder("CASSETTE_PREFIX", options.prefix ?? "cassettes")
  const root = `${prefix}/${yield* folder("CASSETTE_ENV", options.env ?? "default")}/`

  const children = (prefix: string) =>
    Stream.runCollect(
      Stream.paginate(undefined as string | undefined, (token) =>
        Effect.map(bucket.list(prefix, token), ({ keys, next }) => [keys, Option.fromUndefinedOr(next || undefined)])
      )
    )

  const listed = (key: string) =>
    Effect.flatMap(bucket.label(key), (label) =>
      Effect.try(() => (label ? { ...JSON.parse(Buffer.from(label, "base64").toString()), key } : undefined))
    )

  /** The services list only in ascending order, so newest first is a walk down the folders from the last one. */
  const walk = (filter: Filter, path: string): Stream.Stream<Backend.Found, unknown> => {
    const [first, last] = [hourOf(filter.since ?? 0), hourOf((filter.until ?? Infinity) - 1)]
    if (path.length === first.length) {
      return Stream.fromArrayEffect(
        Effect.map(children(root + path + Key.prefix(filter)), (keys) =>
          Key.newestFirst(keys).map((key) => ({ key, listed: listed(key) }))
        )
      )
    }
    const isWanted = (child: string) =>
      /^\d{4}\/(\d\d\/){0,3}$/.test(child) &&
      child.length > path.length &&
      child >= first.slice(0, child.length) &&
      child <= last.slice(0, child.length)
    const folders = Effect.map(children(root + path), (keys) =>
      [...new Set(keys)]
        .map((key) => key.slice(root.length))
        .filter(isWanted)
        .sort()
        .reverse()
    )
    return Stream.flatMap(Stream.fromArrayEffect(folders), (child) => walk(filter, child))
  }

  return Backend.make({
    name,
    unindexed: true,
    keyOf: (name) => (Key.is(name) ? `${root}${hourOf(Key.time(name))}${name}.gz` : root + name),
    // Keys are unique, so a write needs no condition (the services do not agree on one) and is safe to retry.
    write: Effect.fnUntraced(function* (key, text, label) {
      if (!label) return yield* Effect.as(bucket.put(key, Buffer.from(text), undefined), text.length)
      const body = yield* Backend.attempt(() => promisify(gzip)(text))
      const metadata = Buffer.from(JSON.stringify({ ...label, size: body.length })).toString("base64")
      yield* bucket.put(key, body, metadata.length > maxLabelLength ? undefined : metadata)
      return body.length
    }),
    read: (key) => bucket.get(key),
    delete: (keys) => Effect.forEach(keys, (key) => bucket.delete(key), { concurrency: 16 }),
    scan: (filter) => walk(filter, "")
  })
})
