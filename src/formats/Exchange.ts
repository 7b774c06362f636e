/** One request and its response, whichever tool recorded them, and how they become an entry. */
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import * as SchemaIssue from "effect/SchemaIssue"
import { Buffer } from "node:buffer"
import * as Body from "../cassette/Body.ts"
import type * as Cassette from "../cassette/Cassette.ts"
import * as Codings from "../cassette/Codings.ts"
import type * as Json from "../cassette/Json.ts"
import * as Value from "../cassette/Value.ts"
import * as Head from "../kernel/Head.ts"
import * as Multipart from "../seams/http/Multipart.ts"
import { refuse } from "./Source.ts"

export type Pairs = ReadonlyArray<readonly [name: string, value: string]>

export interface Exchange {
  readonly method: string
  readonly url: string
  readonly headers: Pairs
  readonly body?: Uint8Array | { readonly parts: Json.Json } | undefined
  readonly response: Response | { readonly failure: string }
  /** Milliseconds since the epoch, or `NaN`. */
  readonly time: number
  readonly duration?: number | undefined
  /** What the other tool did not save, such as "the response body". */
  readonly lacks?: string | undefined
}

export interface Response {
  readonly status: number
  readonly statusText?: string | null | undefined
  readonly headers: Pairs
  /** A string is text that the tool has decoded. Bytes are as they were sent, and may be compressed. */
  readonly body: Uint8Array | string
}

/** A field that may be absent or null. */
export const maybe = <S extends Schema.Top>(schema: S): Schema.optionalKey<Schema.NullOr<S>> =>
  Schema.optionalKey(Schema.NullOr(schema))

/** Throws with the name of the first field that does not fit. */
export const decode = <S extends Schema.Decoder<unknown>>(schema: S, item: unknown): S["Type"] =>
  Result.getOrThrowWith(Schema.decodeUnknownResult(schema)(item), ({ issue }) => {
    const path = (SchemaIssue.makeFormatterStandardSchemaV1()(issue).issues[0]?.path ?? []) as Array<string>
    const field = path.slice(0, 2).join(" ")
    return new Error(field ? `its ${field} is missing, damaged or in an unknown form` : "it is not a recorded call")
  })

export const header = (pairs: Pairs, name: string): string =>
  pairs.find(([key]) => key.toLowerCase() === name)?.[1] ?? ""

type Field = Json.JsonObject & { readonly name: string; readonly value?: string }

/** A form as the bytes or the parts that its content type asks for. */
export const form = (parts: ReadonlyArray<Field>, type: string): Exchange["body"] =>
  /^multipart\//i.test(type)
    ? { parts }
    : Buffer.from(String(new URLSearchParams(parts.map(({ name, value }) => [name, value ?? ""]))))

/** `fetch` gives the bytes of a header one to a character. */
const asWire = (text: string) => (/[^\0-\xff]/.test(text) ? Buffer.from(text).toString("latin1") : text)

// HTTP/2's pseudo-headers repeat the request line. Browsers join the lines of a repeated header with newlines.
const toHeaders = (pairs: Pairs) => {
  const headers = new Headers()
  for (const [name, lines] of pairs) {
    if (name.startsWith(":") || /^HTTP\/\d/.test(name)) continue
    if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name) || lines.includes("\0")) throw new Error("one of its headers is not valid")
    for (const line of lines.trim().split(/[\r\n]+/)) headers.append(name, asWire(line))
  }
  return headers
}

export const decompress = (body: Uint8Array, codings: string): Uint8Array => {
  try {
    return Codings.decode(body, codings, false)
  } catch (cause) {
    if (cause instanceof RangeError) refuse("A compressed body expands to more than 32 MiB, the limit for a cassette.")
    throw cause
  }
}

const answer = ({ status, statusText, body, ...response }: Response, method: string, at: number) => {
  if (!Number.isInteger(status) || status < 200 || status > 599) throw new Error(`fetch never gives status ${status}`)
  const headers = toHeaders(response.headers)
  let bytes: Uint8Array = new Uint8Array()
  if (method !== "HEAD" && !Head.isBodiless(status)) {
    bytes = typeof body === "string" ? Buffer.from(body) : decompress(body, headers.get("content-encoding") ?? "")
    headers.delete("content-encoding")
    if (headers.has("content-length")) headers.set("content-length", String(bytes.length))
    // The tool has transcoded this text, so its old label would now garble it.
    const type = headers.get("content-type")
    if (type && typeof body === "string" && (bytes.length > body.length || /utf-16/i.test(type))) {
      headers.set("content-type", type.replace(/charset=(?!"?utf-8)[^;]+/i, "charset=utf-8"))
    }
  }
  const reason = asWire(statusText ?? "").replace(/[^\t -~\x80-\xff]/g, "")
  return {
    value: Value.encode({ status, ...(reason && { statusText: reason }), headers: Head.headersOf(headers) }),
    stream: { data: Body.encode(bytes), end: { at, value: null } }
  }
}

const failed = (reason: string): { error: Json.Json } => {
  const withoutStack = (error: Error) => Object.assign(error, { stack: undefined })
  return {
    error: Value.encode(withoutStack(new TypeError("fetch failed", { cause: withoutStack(new Error(reason)) })))
  }
}

/** Throws, with the reason, when no `fetch` could have made this exchange. The URL keeps its credentials. */
export const toEntry = (exchange: Exchange): Cassette.Entry => {
  const { response, time, body } = exchange
  const method = exchange.method.toUpperCase()
  if (!/^[A-Z-]+$/.test(method) || method === "CONNECT") throw new Error("fetch cannot send its method")
  const address = URL.parse(exchange.url)
  if (!address || !/^https?:$/.test(address.protocol)) throw new Error("its URL is not an http or https address")
  const url = Object.assign(address, { hash: "" }).href
  const headers = Head.headersOf(toHeaders(exchange.headers))
  const sent = body instanceof Uint8Array ? body.length > 0 && Multipart.describe(body, headers["content-type"]) : body
  const duration = exchange.duration! >= 0 ? Math.round(Math.min(exchange.duration!, 1e9) * 100) / 100 : 0
  return {
    seam: "http",
    op: "request",
    args: { method, url, headers, ...(sent && Head.hasBody(method) && { body: sent }) },
    start: 0,
    duration,
    ...("failure" in response ? failed(response.failure) : answer(response, method, duration)),
    source: "import",
    ...(time >= 0 && time < Date.UTC(10_000) && { recordedAt: new Date(time).toISOString() })
  }
}
