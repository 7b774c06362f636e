/** The frames of a Zstandard stream (RFC 8878). Node and Deno decode only the first, and do not say where one was cut. */
import { Buffer } from "node:buffer"

const isFrame = (magic: number) => magic === 0xfd2fb528
const isSkippable = (magic: number) => magic >>> 4 === 0x184d2a5

/** A frame's header, by its descriptor byte. */
const headerSize = (descriptor: number) => {
  const isSingleSegment = (descriptor & 0x20) !== 0
  const contentSize = [isSingleSegment ? 1 : 0, 2, 4, 8][descriptor >> 6]!
  return 5 + (isSingleSegment ? 0 : 1) + [0, 1, 2, 4][descriptor & 3]! + contentSize
}

export interface Layout {
  readonly frames: ReadonlyArray<Uint8Array>
  /** The content of a block that the stream ends in. Both are views of the stream. */
  readonly cutBlock?: Uint8Array
}

/** It ends at the first bytes that are no frame. */
export const layoutOf = (stream: Uint8Array): Layout => {
  const bytes = Buffer.from(stream.buffer, stream.byteOffset, stream.length)
  const frames: Array<Uint8Array> = []
  for (let at = 0; at + 8 <= bytes.length;) {
    const magic = bytes.readUInt32LE(at)
    if (isSkippable(magic)) {
      at += 8 + bytes.readUInt32LE(at + 4)
      continue
    }
    if (!isFrame(magic)) break
    const [start, descriptor] = [at, bytes[at + 4]!]
    at += headerSize(descriptor)
    for (let isLast = false; !isLast && at + 3 <= bytes.length;) {
      const block = bytes.readUIntLE(at, 3)
      const isRepeatedByte = ((block >> 1) & 3) === 1
      const end = at + 3 + (isRepeatedByte ? 1 : block >> 3)
      if (end > bytes.length) return { frames: [...frames, bytes.subarray(start)], cutBlock: bytes.subarray(at + 3) }
      isLast = (block & 1) === 1
      at = end
    }
    const checksumSize = descriptor & 4
    frames.push(bytes.subarray(start, (at += checksumSize)))
  }
  return { frames }
}
