/** What redaction does to a body as a whole: opening it, keeping its declared length true, and leaving it out. */
import { Buffer, isUtf8 } from "node:buffer"
import * as zlib from "node:zlib"
import * as Body from "../cassette/Body.ts"
import type * as Cassette from "../cassette/Cassette.ts"
import * as Json from "../cassette/Json.ts"

export interface Wrapper {
  readonly plain: Uint8Array
  readonly wrap: (plain: Uint8Array) => Uint8Array
}

const limit = { maxOutputLength: 32 * 1024 * 1024 }
const cut = { ...limit, finishFlush: zlib.constants.Z_SYNC_FLUSH }

const utf16 = (order: (bytes: Buffer) => Buffer) => ({
  open: (bytes: Uint8Array) => Buffer.from(order(Buffer.from(bytes)).toString("utf16le")),
  close: (plain: Uint8Array) => order(Buffer.from(Buffer.from(plain).toString(), "utf16le"))
})

/** Each is known by its first bytes, or else by its `Content-Encoding`. */
const codecs: ReadonlyArray<{
  readonly sign: RegExp
  open(bytes: Uint8Array): Uint8Array
  close(plain: Uint8Array): Uint8Array
}> = [
  { sign: /^1f8b/, open: (bytes) => zlib.gunzipSync(bytes, cut), close: (plain) => zlib.gzipSync(plain) },
  {
    sign: /^78(?:01|5e|9c|da)/,
    open: (bytes) => zlib.inflateSync(bytes, cut),
    close: (plain) => zlib.deflateSync(plain)
  },
  {
    sign: /^28b52ffd/,
    open: (bytes) => zlib.zstdDecompressSync(bytes, limit),
    close: (plain) => zlib.zstdCompressSync(plain)
  },
  { sign: /^fffe/, ...utf16((bytes) => bytes) },
  { sign: /^feff/, ...utf16((bytes) => bytes.swap16()) },
  {
    sign: / deflate$/,
    open: (bytes) => zlib.inflateRawSync(bytes, limit),
    close: (plain) => zlib.deflateRawSync(plain)
  },
  {
    sign: / br$/,
    open: (bytes) => zlib.brotliDecompressSync(bytes, { ...limit, finishFlush: zlib.constants.BROTLI_OPERATION_FLUSH }),
    close: (plain) => zlib.brotliCompressSync(plain, { params: { [zlib.constants.BROTLI_PARAM_QUALITY]: 4 } })
  }
]

/** The text inside compressed or UTF-16 bytes. Throws when it is too large to search. */
export const unwrap = (bytes: Uint8Array, headers?: Json.Json, layers = 3): Wrapper | undefined => {
  const encoding = Json.isObject(headers) && !isUtf8(bytes) ? headers["content-encoding"] : ""
  const sign = `${Buffer.from(bytes.subarray(0, 4)).toString("hex")} ${typeof encoding === "string" ? encoding : ""}`
  const codec = codecs.find((codec) => codec.sign.test(sign))
  if (codec === undefined || layers === 0) return undefined
  let plain: Uint8Array
  try {
    plain = codec.open(bytes)
  } catch (error) {
    if ((error as { code?: string }).code !== "ERR_BUFFER_TOO_LARGE") return undefined
    throw new RangeError("a compressed body holds more than 32 MiB, which is too much to search for secrets")
  }
  const inner = unwrap(plain, undefined, layers - 1)
  return plain.length === 0
    ? undefined
    : { plain: inner?.plain ?? plain, wrap: (text) => codec.close(inner?.wrap(text) ?? text) }
}

/** A length that was not the body's, as for one that the client decompressed, stays. */
export const withTrueLength = <A extends object>(message: A, before: unknown, after: unknown): A => {
  const { headers } = message as Json.JsonObject
  if (!Json.isObject(headers) || !Body.is(before) || !Body.is(after) || before === after) return message
  const declared = Number(headers["content-length"])
  if (!(declared === Body.size(before) || (declared > Body.size(before) && !headers["content-encoding"])))
    return message
  return {
    ...message,
    headers: {
      ...(headers as Cassette.Headers),
      "content-length": String(declared + Body.size(after) - Body.size(before))
    }
  }
}

/** The cassette without its bodies. A replay can do without that of the response, and without no other. */
export const leaveOut = (cassette: Cassette.Cassette): Cassette.Cassette => {
  const omitted = new Map(cassette.omitted.map((omission) => [omission.what, omission]))
  const omit = <A>(what: string, rest: A, isNeeded = true) => {
    const fix = "Remove `bodies: false` (CASSETTE_BODIES) to record them."
    omitted.set(what, { what, why: "bodies are turned off", fix, ...(isNeeded && { fatal: true }) })
    return rest
  }
  const isFull = (data: unknown) => Body.is(data) && Body.size(data) > 0
  const call = (entry: Cassette.Entry): Cassette.Entry => {
    const { args, stream } = entry
    const sends =
      entry.seam === "http" &&
      Json.isObject(args) &&
      args["body"] !== undefined &&
      (isFull(args["body"]) || !Body.is(args["body"]))
    return {
      ...entry,
      ...(sends && omit("The body of an outgoing request", { args: { ...(args as object), body: Body.empty } })),
      ...(isFull(stream?.data) && omit("The body of an answer", { stream: { data: Body.empty } }))
    }
  }
  const { input, outcome } = cassette
  const { response } = outcome
  return {
    ...cassette,
    ...(input.kind === "request" &&
      isFull(input.body?.data) &&
      omit("The request's body", { input: { ...input, body: { data: Body.empty } } })),
    ...(response &&
      isFull(response.body) &&
      omit(
        "The response's body",
        { outcome: { ...outcome, response: { ...response, body: Body.empty, partial: response.partial ?? "cut" } } },
        false
      )),
    boot: cassette.boot.map(call),
    ledger: cassette.ledger.map(call),
    notes: cassette.notes.filter(({ kind, name }) => kind !== "validated" || (name !== "json" && name !== "form")),
    omitted: [...omitted.values()]
  }
}
