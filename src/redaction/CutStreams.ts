/** A compressed body may end anywhere. All that is kept of it must have been searched. */
import { Buffer } from "node:buffer"
import * as zlib from "node:zlib"
import * as Codings from "../cassette/Codings.ts"

/** Other bytes can read as the start of such a stream, which does no harm to a search. */
export const rawDeflate: Codings.Coding = {
  name: "deflate",
  decode: (bytes) => zlib.inflateRawSync(bytes, { ...Codings.limit, finishFlush: zlib.constants.Z_SYNC_FLUSH }),
  encode: (plain) => zlib.deflateRawSync(plain)
}

const zstdMagic = 0xfd2fb528

/** The header of a Zstandard frame, by its descriptor byte (RFC 8878, 3.1.1.1). */
const headerSize = (descriptor: number) => {
  const isSingleSegment = (descriptor & 0x20) !== 0
  const contentSize = [isSingleSegment ? 1 : 0, 2, 4, 8][descriptor >> 6]!
  return 5 + (isSingleSegment ? 0 : 1) + [0, 1, 2, 4][descriptor & 3]! + contentSize
}

/** Zstandard gives nothing of a block that was cut, although its text can be recovered. So that block goes. */
export const withoutCutBlock = (body: Uint8Array): Uint8Array => {
  const bytes = Buffer.from(body.buffer, body.byteOffset, body.length)
  for (let at = 0; at + 5 <= bytes.length && bytes.readUInt32LE(at) === zstdMagic;) {
    const descriptor = bytes[at + 4]!
    at += headerSize(descriptor)
    for (let isLast = false; !isLast && at + 3 <= bytes.length;) {
      const block = bytes.readUIntLE(at, 3)
      const isRepeatedByte = ((block >> 1) & 3) === 1
      const end = at + 3 + (isRepeatedByte ? 1 : block >> 3)
      if (end > bytes.length) return body.subarray(0, at)
      isLast = (block & 1) === 1
      at = end
    }
    if (descriptor & 4) at += 4
  }
  return body
}
