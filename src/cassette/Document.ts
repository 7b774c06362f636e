/** A cassette as the text of a file: sealed with a checksum, and refused when it cannot be trusted. */
import * as Data from "effect/Data"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import crypto from "node:crypto"
import { gunzipSync } from "node:zlib"
import { Cassette, format } from "./Cassette.ts"
import * as Json from "./Json.ts"
import * as Summary from "./Summary.ts"
import * as Tags from "./Tags.ts"

export const maxBytes: number = 32 * 1024 * 1024
const maxDepth = 400
const maxObjects = 2_000_000

/** The cassette is unreadable or incomplete. The message gives the cause. */
export class Refused extends Data.TaggedError("Refused")<{ readonly message: string }> {}

// Saved before the globals are patched, so that a checksum is never recorded.
const { hash } = crypto

const checksum = (content: unknown) => `sha256:${hash("sha256", Json.canonical(content as Json.Json))}`

/** The file's text. Whatever fits on a line stays on one, so that a diff shows whole calls. */
export const stringify = (cassette: Cassette): string => {
  const { format, ...rest } = cassette
  return `${print({ format, checksum: checksum(cassette), ...rest } as Json.Json, "")}\n`
}

const print = (json: Json.Json, indent: string): string => {
  const line = JSON.stringify(json)
  // Past a few levels, indentation costs more than it shows.
  if (line.length <= 120 || indent.length > 14 || typeof json !== "object" || json === null) return line
  const inner = `${indent}  `
  if (Json.isArray(json)) return `[\n${json.map((item) => inner + print(item, inner)).join(",\n")}\n${indent}]`
  const fields = Object.entries(json).filter(([, value]) => value !== undefined)
  return `{\n${fields.map(([key, value]) => `${inner}${JSON.stringify(key)}: ${print(value, inner)}`).join(",\n")}\n${indent}}`
}

export interface ParseOptions {
  /** Accept content that no longer matches its checksum, in order to seal it again. */
  readonly edited?: boolean | undefined
}

/** Reads a cassette file, plain or gzipped. */
export const parse = (file: Uint8Array | string, options?: ParseOptions): Result.Result<Cassette, Refused> =>
  Result.try({
    try: () => verify(readJson(file), options),
    catch: (cause) => (cause instanceof Refused ? cause : damaged((cause as Error).message))
  })

const damaged = (cause: string) => new Refused({ message: `The file is damaged: ${cause}` })
const tooLarge = () => new Refused({ message: "The file holds more than 32 MiB, the limit for a cassette." })

const utf8 = new TextDecoder("utf-8", { fatal: true })

const readJson = (file: Uint8Array | string): unknown => {
  const bytes = typeof file === "string" ? new TextEncoder().encode(file) : file
  if (bytes.length > maxBytes) throw tooLarge()
  if (bytes.length === 0) throw damaged("it is empty.")
  const plain = bytes[0] === 0x1f && bytes[1] === 0x8b ? inflate(bytes) : bytes
  const text = Result.getOrThrowWith(
    Result.try(() => utf8.decode(plain)),
    () => new Refused({ message: "The file is not UTF-8 text. Save it as UTF-8." })
  )
  checkShape(plain)
  return Result.getOrThrowWith(
    Result.try(() => JSON.parse(text)),
    (cause) => damaged(`it is not valid JSON (${(cause as Error).message}).`)
  )
}

const [quote, backslash, openArray, closeArray, openObject, closeObject] = new TextEncoder().encode('"\\[]{}')

/** Before parsing, which takes a hundred times the memory of a text of brackets. */
const checkShape = (bytes: Uint8Array) => {
  let [depth, objects] = [0, 0]
  for (let at = 0; at < bytes.length; at++) {
    const byte = bytes[at]
    if (byte === quote) {
      while (++at < bytes.length && bytes[at] !== quote) if (bytes[at] === backslash) at++
    } else if (byte === closeArray || byte === closeObject) {
      depth--
    } else if (byte === openArray || byte === openObject) {
      if (++depth > maxDepth) throw damaged(`it nests deeper than ${maxDepth} levels.`)
      if (++objects > maxObjects) {
        throw new Refused({ message: "The file holds more than 2 million objects, the limit for a cassette." })
      }
    }
  }
}

const inflate = (bytes: Uint8Array) => {
  try {
    return gunzipSync(bytes, { maxOutputLength: maxBytes })
  } catch (cause) {
    throw cause instanceof RangeError ? tooLarge() : damaged(`it cannot be unzipped (${(cause as Error).message}).`)
  }
}

const decode = Schema.decodeUnknownResult(Cassette, { onExcessProperty: "error" })

const verify = (json: unknown, options: ParseOptions | undefined): Cassette => {
  if (!Json.isObject(json) || typeof json["format"] !== "number") {
    throw new Refused({ message: "The file is not a cassette: it has no format version." })
  }
  if (json["format"] > format) {
    throw new Refused({
      message: `The file has format ${json["format"]}, and this release reads up to format ${format}. Upgrade effect-cassette.`
    })
  }
  const { checksum: sealed, ...content } = json
  Result.getOrThrowWith(decode(content), (error) => damaged(error.message.replace(/\s*\n\s*/g, " ")))
  const malformed = Tags.findMalformed(content)
  if (malformed) throw damaged(`the value at ${Json.formatPath(malformed)} does not hold what its "$" says.`)
  // The file's own key order, so that writing it again changes no more lines than it must.
  const cassette = content as Cassette
  // A test's cassette may be edited by hand, like the test itself.
  if (!options?.edited && cassette.input.kind !== "test" && sealed !== checksum(content)) {
    throw damaged("its content does not match its checksum. If you edited it, run `cassette update` to seal it again.")
  }
  return cassette
}

/** Why a readable cassette cannot be replayed, if it cannot. */
export const incompleteness = (cassette: Cassette): Refused | undefined => {
  const fatal = cassette.omitted.filter((omission) => omission.fatal)
  if (fatal.length === 0) return undefined
  const reasons = fatal.map((omission) => [Summary.omission(omission), omission.fix].filter(Boolean).join(" "))
  return new Refused({ message: `The cassette is incomplete: ${reasons.join(" Also, ")}` })
}
