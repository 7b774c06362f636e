/** Reads an entry of a HAR file, as browsers, proxies and Polly write it. */
import * as Schema from "effect/Schema"
import { Buffer } from "node:buffer"
import * as Json from "../cassette/Json.ts"
import * as Multipart from "../seams/http/Multipart.ts"
import { decode, decompress, type Exchange, form, header, maybe, type Pairs } from "./Exchange.ts"
import { fromBase64 } from "./Source.ts"

const Text = maybe(Schema.String)
const Numeric = maybe(Schema.Union([Schema.Finite, Schema.String]))
const Scalar = Schema.Union([Schema.String, Schema.Finite, Schema.Boolean])
const named = <const Fields extends Schema.Struct.Fields>(fields: Fields) =>
  maybe(Schema.Array(Schema.Struct({ name: Schema.String, ...fields })))
const Headers = named({ value: maybe(Schema.Union([Scalar, Schema.Array(Scalar)])) })
const Cookies = named({ value: maybe(Scalar), path: Text, domain: Text })
const Params = named({ value: maybe(Scalar), fileName: Text, contentType: Text, _size: Numeric, _digest: Text })
const Content = Schema.Struct({ mimeType: Text, text: Text, encoding: Text, _encoding: Text })

const Entry = Schema.Struct({
  startedDateTime: Text,
  time: Numeric,
  request: Schema.Struct({
    method: Schema.String,
    url: Schema.String,
    headers: Headers,
    bodySize: Numeric,
    postData: maybe(Schema.Struct({ ...Content.fields, params: Params }))
  }),
  response: maybe(
    Schema.Struct({
      status: Numeric,
      statusText: Text,
      headers: Headers,
      cookies: Cookies,
      redirectURL: Text,
      content: maybe(Schema.Struct({ ...Content.fields, size: Numeric, _isBinary: maybe(Schema.Boolean) })),
      _error: maybe(Schema.Unknown)
    })
  )
})
type Entry = typeof Entry.Type

const pairs = (headers: typeof Headers.Type | undefined): Pairs =>
  (headers ?? []).flatMap(({ name, value }) => [value ?? []].flat().map((line) => [name, String(line)] as const))

/** HAR repeats some headers in fields of their own, and some tools fill in only those. */
const completed = (headers: Pairs, others: Pairs): Pairs => [
  ...headers,
  ...others.filter(([name, value]) => value && !header(headers, name))
]

const bytesOf = (text: string, encoding: string | null | undefined) => {
  if (encoding && !/^(base64|utf-?8)$/i.test(encoding)) throw new Error("its body has an unknown encoding")
  return encoding?.toLowerCase() === "base64" ? fromBase64(text) : Buffer.from(text)
}

const requestBody = ({ postData }: Entry["request"], type: string) => {
  if (postData?.text) return bytesOf(postData.text, postData.encoding ?? postData._encoding)
  const fields = (postData?.params ?? []).map(({ name, value, fileName: filename, contentType, _size, _digest }) => {
    const text = String(value ?? "")
    if (!filename) return { name, value: text }
    const [size, digest] = [Number(_size) || Buffer.byteLength(text), _digest ?? Multipart.digest(Buffer.from(text))]
    return { name, filename, type: contentType || Multipart.anyType, size, digest }
  })
  return fields.length > 0 ? form(fields, type) : undefined
}

const responseBody = ({ content }: NonNullable<Entry["response"]>, coding: string) => {
  const { text, encoding, _isBinary } = content ?? {}
  if (!text) return ""
  // Polly keeps a compressed body as a JSON list of chunks: base64 since its version 6, and unmarked hex before.
  const chunks = coding && text.startsWith("[") && Json.tryParse(text)
  if (Json.isArray(chunks) && chunks.every((chunk) => typeof chunk === "string")) {
    const bytes = Buffer.concat(
      chunks.map((chunk) => (encoding ? bytesOf(chunk, encoding) : Buffer.from(chunk, "hex")))
    )
    if (encoding || (bytes.length > 0 && decompress(bytes, coding) !== bytes)) return bytes
  }
  return encoding ? bytesOf(text, encoding) : _isBinary ? Buffer.from(text, "hex") : text
}

export const read = (item: unknown): Exchange => {
  const { request, response, startedDateTime, time } = decode(Entry, item)
  const headers = completed(pairs(request.headers), [["content-type", request.postData?.mimeType ?? ""]])
  const body = requestBody(request, header(headers, "content-type"))
  const { method, url } = request
  const sent = { method, url, headers, body, time: Date.parse(startedDateTime ?? ""), duration: Number(time) }
  const status = Number(response?.status ?? 0)
  if (!response || status <= 0) {
    const failure = typeof response?._error === "string" ? response._error : "The recording has no response."
    return { ...sent, response: { failure } }
  }
  const cookies = (response.cookies ?? []).map(({ name, value, path, domain }) => {
    const attributes = (path ? `; Path=${path}` : "") + (domain ? `; Domain=${domain}` : "")
    return ["set-cookie", `${name}=${value ?? ""}${attributes}`] as const
  })
  const { text, size, mimeType } = response.content ?? {}
  const received = completed(pairs(response.headers), [
    ["location", response.redirectURL ?? ""],
    ["content-type", response.headers?.length ? "" : (mimeType ?? "")],
    ...cookies
  ])
  const content = responseBody(response, header(received, "content-encoding"))
  const lacksResponse = !text && Number(size) > 0 && method !== "HEAD" && status !== 204 && status !== 304
  const lacksFile = request.postData?.params?.some(({ fileName, value, _digest }) => fileName && !value && !_digest)
  const lacksRequest = lacksFile || (!body && Number(request.bodySize) > 0)
  return {
    ...sent,
    response: { status, statusText: response.statusText, headers: received, body: content },
    lacks: lacksRequest ? "request body" : lacksResponse ? "response body" : undefined
  }
}
