/** A cassette's HTTP traffic as HAR 1.2. */
import * as Body from "../cassette/Body.ts"
import type * as Cassette from "../cassette/Cassette.ts"
import * as Json from "../cassette/Json.ts"
import * as Summary from "../cassette/Summary.ts"
import * as Value from "../cassette/Value.ts"
import * as Head from "../kernel/Head.ts"

interface Sent extends Pick<Cassette.RequestInput, "method" | "url" | "headers"> {
  readonly body?: Uint8Array | { readonly parts: ReadonlyArray<Record<string, unknown>> } | undefined
}

const named = (pairs: Iterable<[string, string]>) => Array.from(pairs, ([name, value]) => ({ name, value }))

const textOf = (bytes: Uint8Array, flag: "encoding" | "_encoding") => {
  const body = Body.encode(bytes)
  return "text" in body ? { text: body.text } : { text: body.base64, [flag]: "base64" }
}

const common = (headers: Cassette.Headers) => ({
  httpVersion: "HTTP/1.1",
  cookies: [],
  headers: named(Head.toHeaders(headers)),
  headersSize: -1,
  bodySize: -1
})

// A cassette knows an uploaded file by its size and digest.
const param = ({ name, value, filename, type, size, digest }: Record<string, unknown>) =>
  filename === undefined
    ? { name, value: value instanceof Uint8Array ? new TextDecoder().decode(value) : value }
    : { name, fileName: filename, contentType: type, _size: size, _digest: digest }

// HAR has no way to mark a request's body as base64, so that goes in a custom field.
const request = ({ method, url, headers, body }: Sent) => ({
  method,
  url,
  ...common(headers),
  queryString: named(URL.parse(url)?.searchParams ?? []),
  postData:
    body instanceof Uint8Array
      ? { mimeType: headers["content-type"] ?? "", ...textOf(body, "_encoding") }
      : body && { mimeType: "multipart/form-data", params: body.parts.map(param) }
})

const response = ({ status, statusText = "", headers }: Head.ResponseHead, body: Uint8Array | undefined) => ({
  status,
  statusText,
  ...common(headers),
  content: {
    size: body?.length ?? Number(headers["content-length"] ?? 0),
    mimeType: headers["content-type"] ?? "",
    ...(body && textOf(body, "encoding"))
  },
  redirectURL: headers["location"] ?? ""
})

const noResponse = (error: Json.Json | undefined) => ({
  ...response({ status: 0, headers: {} }, undefined),
  _error: error === undefined ? "The recording has no response." : Summary.error(error)
})

const bytesOf = (data: Json.Json | undefined) => (Body.is(data) ? Body.decode(data) : undefined)

const timed = (started: number, wait: number, receive = 0) => ({
  startedDateTime: new Date(started).toISOString(),
  time: wait + receive,
  timings: { send: 0, wait, receive },
  cache: {}
})

/** The inbound request, if the run has one, and then each HTTP call that it made. */
export const toHar = (cassette: Cassette.Cassette, version: string): { readonly log: object } => {
  const { input, outcome, ledger } = cassette
  const started = Date.parse(cassette.recordedAt)
  const inbound = input.kind === "request" && {
    ...timed(started, cassette.duration),
    request: request({ ...input, body: bytesOf(input.body?.data) }),
    response: outcome.response ? response(outcome.response, bytesOf(outcome.response.body)) : noResponse(outcome.error),
    comment: "The inbound request"
  }
  const calls = ledger
    .filter(({ seam, op }) => seam === "http" && op === "request")
    .flatMap(({ start, duration = 0, recordedAt, stream, times = 1, ...entry }) => {
      const receive = Math.max(0, (stream?.end?.at ?? 0) - start - duration)
      const call = {
        ...timed(recordedAt ? Date.parse(recordedAt) : started + start, duration, receive),
        request: request(Value.decode(entry.args) as Sent),
        response: entry.value
          ? response(Value.decode(entry.value) as Head.ResponseHead, bytesOf(stream?.data))
          : noResponse(entry.error ?? entry.defect),
        ...(stream && !("value" in (stream.end ?? {})) && { comment: "The body was not read to its end" })
      }
      return Array.from({ length: Math.min(times, 1000) }, () => call)
    })
  const entries = inbound ? [inbound, ...calls] : calls
  return { log: { version: "1.2", creator: { name: "effect-cassette", version }, entries } }
}
