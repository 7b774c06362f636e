/** The content codings of HTTP. */
import { Buffer } from "node:buffer"
import * as zlib from "node:zlib"
import * as Zstandard from "./Zstandard.ts"

export interface Coding {
  readonly name: string
  /** Its first bytes in hex, if they give it away. */
  readonly signature?: RegExp
  /** With `mayBeCut`, the start of a stream gives what it can. */
  decode(bytes: Uint8Array, mayBeCut: boolean): Uint8Array
  encode(plain: Uint8Array): Uint8Array
}

const { Z_SYNC_FLUSH, BROTLI_OPERATION_FLUSH, BROTLI_PARAM_QUALITY, ZSTD_e_flush } = zlib.constants
const limit = { maxOutputLength: 32 * 1024 * 1024 }
const options = (mayBeCut: boolean, finishFlush: number) => (mayBeCut ? { ...limit, finishFlush } : limit)

class TooLarge extends RangeError {}
const overLimit = "a compressed body holds more than 32 MiB"

/** Each takes a decoder of its own. */
const maxFrames = 10_000

const unzstd = (bytes: Uint8Array, mayBeCut: boolean) => {
  const { frames } = Zstandard.layoutOf(bytes)
  if (frames.length === 0) throw new Error("it holds no frame")
  if (frames.length > maxFrames) throw new TooLarge(`a compressed body has more than ${maxFrames} frames`)
  let size = 0
  const pieces = frames.map((frame) => {
    const piece = zlib.zstdDecompressSync(frame, options(mayBeCut, ZSTD_e_flush))
    if ((size += piece.length) > limit.maxOutputLength) throw new TooLarge(overLimit)
    return piece
  })
  return Buffer.concat(pieces)
}

/** Some servers leave out zlib's frame. Only its end tells such a stream from other bytes, so it must be whole. */
const rawDeflate: Coding = {
  name: "deflate",
  decode: (bytes) => zlib.inflateRawSync(bytes, limit),
  encode: (plain) => zlib.deflateRawSync(plain)
}

/** For a search, to which it does no harm that other bytes can read as the start of such a stream. */
export const cutRawDeflate: Coding = {
  ...rawDeflate,
  decode: (bytes) => zlib.inflateRawSync(bytes, options(true, Z_SYNC_FLUSH))
}

const codings: ReadonlyArray<Coding> = [
  {
    name: "gzip",
    signature: /^1f8b/,
    decode: (bytes, mayBeCut) => zlib.gunzipSync(bytes, options(mayBeCut, Z_SYNC_FLUSH)),
    encode: (plain) => zlib.gzipSync(plain)
  },
  {
    name: "deflate",
    signature: /^78(?:01|5e|9c|da)/,
    decode: (bytes, mayBeCut) => zlib.inflateSync(bytes, options(mayBeCut, Z_SYNC_FLUSH)),
    encode: (plain) => zlib.deflateSync(plain)
  },
  rawDeflate,
  {
    name: "zstd",
    signature: /^(?:28b52ffd|5.2a4d18)/,
    decode: unzstd,
    encode: (plain) => zlib.zstdCompressSync(plain)
  },
  {
    name: "br",
    decode: (bytes, mayBeCut) => zlib.brotliDecompressSync(bytes, options(mayBeCut, BROTLI_OPERATION_FLUSH)),
    encode: (plain) => zlib.brotliCompressSync(plain, { params: { [BROTLI_PARAM_QUALITY]: 4 } })
  }
]

/** The codings that go by one name in `Content-Encoding`, the standard one first. */
export const named = (name: unknown): Array<Coding> => {
  const wanted = typeof name === "string" && name.trim().toLowerCase().replace(/^x-/, "")
  return codings.filter((coding) => coding.name === wanted)
}

/** Those of `candidates` whose signature the bytes begin with. */
export const signedBy = (bytes: Uint8Array, candidates = codings): Array<Coding> => {
  const start = Buffer.from(bytes.subarray(0, 4)).toString("hex")
  return candidates.filter(({ signature }) => signature?.test(start))
}

/**
 * Nothing, from bytes that are no empty stream. Text such as "3 items" reads so as Brotli, which has no signature,
 * and so does Zstandard that was cut in its first block.
 */
const isMisread = (bytes: Uint8Array, plain: Uint8Array, coding: Coding) => {
  if (plain.length > 0) return false
  return coding.signature ? bytes.length > 64 || signedBy(bytes, [coding]).length === 0 : bytes.length > 3
}

/** Decodes by the first of `candidates` that can. Throws a `RangeError` when that gives more than 32 MiB. */
export const open = (
  bytes: Uint8Array,
  candidates: ReadonlyArray<Coding>,
  mayBeCut: boolean
): { readonly plain: Uint8Array; readonly coding: Coding } | undefined => {
  for (const coding of candidates) {
    try {
      const plain = coding.decode(bytes, mayBeCut)
      if (!isMisread(bytes, plain, coding)) return { plain, coding }
    } catch (cause) {
      if (cause instanceof TooLarge) throw cause
      if ((cause as { code?: string }).code === "ERR_BUFFER_TOO_LARGE") throw new TooLarge(overLimit, { cause })
    }
  }
  return undefined
}

/** Whether `bytes` hold more than a stream of `coding`. A decoder passes over that. */
export const hasTail = (bytes: Uint8Array, coding: Coding): boolean =>
  coding.name === "zstd"
    ? Zstandard.layoutOf(bytes).frames.reduce((size, { length }) => size + length, 0) < bytes.length
    : open(bytes.subarray(0, -1), [coding], false) !== undefined

/**
 * Undoes each coding that a `Content-Encoding` lists. Many clients decode a body and keep its header, so bytes that
 * are not in a coding pass through it. Throws when they are too large, or begin as that coding and are damaged.
 */
export const decode = (body: Uint8Array, header: string, mayBeCut: boolean): Uint8Array =>
  header.split(",", 5).reduceRight((bytes, name) => {
    const candidates = named(name)
    const opened = open(bytes, candidates, mayBeCut)
    if (!opened && signedBy(bytes, candidates).length > 0) throw new Error("its compressed body is damaged")
    return opened?.plain ?? bytes
  }, body)
