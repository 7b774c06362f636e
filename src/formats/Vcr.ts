/** Reads an interaction of Ruby's VCR, vcrpy or php-vcr. The ports kept the outline and changed the details. */
import * as Schema from "effect/Schema"
import { Buffer } from "node:buffer"
import { decode, type Exchange, form, header, maybe, type Pairs } from "./Exchange.ts"
import { damaged, fromBase64 } from "./Source.ts"

const Text = maybe(Schema.String)
const Scalar = Schema.Union([Schema.String, Schema.Finite, Schema.Boolean, Schema.Uint8Array])
const Values = Schema.NullOr(Schema.Union([Scalar, Schema.Array(Schema.NullOr(Scalar))]))
const Pair = Schema.Tuple([Schema.String, Values])

/** Before its version 1, vcrpy wrote raw header lines, and Python's frozen sets of pairs. */
const Headers = maybe(
  Schema.Union([
    Schema.Array(Schema.Union([Schema.String, Pair, Schema.Array(Pair)])),
    Schema.Record(Schema.String, Values)
  ])
)

const Body = maybe(
  Schema.Union([
    Scalar,
    Schema.Struct({ base64_string: Schema.String }),
    Schema.Struct({ string: Schema.NullOr(Scalar), encoding: Text }),
    // Python's BytesIO.
    Schema.Struct({ state: Schema.TupleWithRest(Schema.Tuple([Scalar]), [Schema.Unknown]) })
  ])
)

const Interaction = Schema.Struct({
  recorded_at: Text,
  request: Schema.Struct({
    method: Schema.String,
    uri: maybe(Scalar),
    url: Text,
    protocol: Text,
    host: Text,
    port: maybe(Scalar),
    path: Text,
    headers: Headers,
    body: Body,
    post_fields: maybe(Schema.ObjectKeyword),
    post_files: maybe(Schema.Array(Schema.Unknown))
  }),
  response: Schema.Struct({
    status: maybe(Schema.Union([Scalar, Schema.Struct({ code: Schema.NullOr(Scalar), message: maybe(Scalar) })])),
    headers: Headers,
    body: Body,
    // vcrpy's first layout for httpx.
    status_code: maybe(Scalar),
    content: Body
  })
})

const pairs = (headers: typeof Headers.Type | undefined): Pairs =>
  (Array.isArray(headers) ? headers : Object.entries(headers ?? {}))
    .flatMap((item): ReadonlyArray<typeof Pair.Type> => {
      if (typeof item === "string") return [[item.split(":", 1)[0]!, item.slice(item.indexOf(":") + 1)]]
      return typeof item[0] === "string" ? [item] : item
    })
    .flatMap(([name, values]) => [values].flat().flatMap((line) => (line === null ? [] : [[name, String(line)]])))

/** Ruby names the encoding that a string had before the file made it UTF-8. */
const content = (body: typeof Body.Type | undefined): Uint8Array | string => {
  if (body instanceof Uint8Array) return body
  if (typeof body !== "object" || body === null) return Buffer.from(String(body ?? ""))
  if ("base64_string" in body) return fromBase64(body.base64_string)
  if ("state" in body) return content(body.state[0])
  const { string, encoding } = body
  if (typeof string !== "string" || !encoding || /^(UTF-8|US-ASCII|ASCII-8BIT|BINARY)$/.test(encoding)) {
    return content(string)
  }
  return encoding === "ISO-8859-1" ? Buffer.from(string, "latin1") : string
}

/** PHP's spelling of nested fields: `address[city]`. */
const fields = (value: unknown, name = ""): Array<{ name: string; value: string }> => {
  if (value === damaged) throw new Error("one of its form fields is damaged")
  return typeof value === "object" && value !== null && !(value instanceof Uint8Array)
    ? Object.entries(value).flatMap(([key, child]) => fields(child, name ? `${name}[${key}]` : key))
    : [{ name, value: String((value as string | null) ?? "") }]
}

export const read = (item: unknown): Exchange => {
  const { request, response, recorded_at } = decode(Interaction, item)
  const { protocol, host, port, path } = request
  const isPhp = typeof request.url === "string"
  const headers = pairs(request.headers)
  const posted = fields(request.post_fields ?? {})
  const received = pairs(response.headers)
  const given = response.status ?? response.status_code ?? (isPhp ? 200 : NaN)
  const { code, message } = typeof given === "object" && "code" in given ? given : { code: given, message: "" }
  const status = Number(code)
  const stored = content(response.body ?? response.content)
  // php-vcr looks for these two headers in exactly this case.
  const isBase64 = received.some(
    ([name, value]) =>
      (name === "Content-Type" && value.includes("application/x-gzip")) ||
      (name === "Content-Transfer-Encoding" && value === "binary")
  )
  const body = isPhp && isBase64 ? fromBase64(String(stored)) : stored
  return {
    // Ruby's first layout wrote the method as a symbol.
    method: request.method.replace(/^:/, ""),
    url: String(request.uri ?? request.url ?? `${protocol}://${host}:${String(port ?? "")}${path ?? ""}`),
    headers,
    body: posted.length > 0 ? form(posted, header(headers, "content-type")) : Buffer.from(content(request.body)),
    response:
      status === 0
        ? { failure: String(message || "The recording has no response.") }
        : { status, statusText: String(message ?? ""), headers: received, body },
    time: Date.parse(recorded_at ?? header(received, "date")),
    lacks: request.post_files?.length ? "uploaded file" : undefined
  }
}
