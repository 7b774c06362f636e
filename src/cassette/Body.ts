/** Bytes as a cassette holds them: text where they are valid UTF-8, base64 otherwise. */
import * as Schema from "effect/Schema"
import { Buffer, isUtf8 } from "node:buffer"
import * as Codings from "./Codings.ts"

export const Body = Schema.Union([
  Schema.Struct({ $: Schema.Literal("bytes"), text: Schema.String }),
  Schema.Struct({ $: Schema.Literal("bytes"), base64: Schema.String })
]).annotate({ identifier: "Body" })
export type Body = typeof Body.Type

export const is = (json: unknown): json is Body =>
  typeof json === "object" && json !== null && "$" in json && json.$ === "bytes"

export const encode = (bytes: Uint8Array): Body => {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength)
  return isUtf8(buffer) ? { $: "bytes", text: buffer.toString() } : { $: "bytes", base64: buffer.toString("base64") }
}

export const decode = (body: Body): Uint8Array<ArrayBuffer> =>
  new Uint8Array("text" in body ? Buffer.from(body.text) : Buffer.from(body.base64, "base64"))

export const size = (body: Body): number =>
  "text" in body ? Buffer.byteLength(body.text) : Buffer.byteLength(body.base64, "base64")

export const concat = (chunks: ReadonlyArray<Uint8Array>): Uint8Array<ArrayBuffer> =>
  new Uint8Array(Buffer.concat(chunks))

export const empty: Body = { $: "bytes", text: "" }

/** What a `Content-Encoding` stands for. Bytes that were cut give what they can, and others come back as they are. */
export const decompress = (bytes: Uint8Array, encoding: unknown): Uint8Array => {
  try {
    return typeof encoding === "string" ? Codings.decode(bytes, encoding, true) : bytes
  } catch {
    return bytes
  }
}
