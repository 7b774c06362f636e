/** How the outcome of a replay differs from the recorded one, in the user's terms. */
import { Buffer, isUtf8 } from "node:buffer"
import * as Body from "../cassette/Body.ts"
import type * as Cassette from "../cassette/Cassette.ts"
import * as Json from "../cassette/Json.ts"
import * as Summary from "../cassette/Summary.ts"
import type { Difference } from "./Report.ts"
import * as Wording from "./Wording.ts"

export interface Options {
  /** A runtime's own errors are compared by their meaning, as another runtime has other words for them. */
  readonly acrossRuntimes: boolean
  readonly withoutSecrets: ((json: Json.Json) => Json.Json) | undefined
}

/** Set by the server or the clock, or following from the body. */
const ambientHeaders = new Set([
  "date",
  "content-length",
  "transfer-encoding",
  "connection",
  "keep-alive",
  "server-timing"
])

const maxPaths = 50

const changes = (expected: Json.Json | undefined, actual: Json.Json | undefined, { withoutSecrets }: Options) => {
  const blank = (json: Json.Json | undefined) => (json !== undefined && withoutSecrets ? withoutSecrets(json) : json)
  if (Json.equals(expected, actual)) return []
  return Json.changes(blank(expected), blank(actual)).take(maxPaths).toArray()
}

const comparableHeaders = (headers: Cassette.Headers): Json.Json => ({
  ...Object.fromEntries(Object.entries(headers).filter(([name]) => !ambientHeaders.has(name))),
  // Each runtime spells the default in its own way, and Bun adds it only when it sends.
  "content-type": String(headers["content-type"] ?? "text/plain;charset=utf-8")
    .toLowerCase()
    .replaceAll(" ", "")
})

const around = (text: string, at: number) =>
  (at > 40 ? "…" : "") + Summary.excerpt(text.slice(Math.max(0, at - 40)), 160)

const bodies = (
  expected: Cassette.Response,
  actual: Cassette.Response,
  reword: (text: string) => string,
  options: Options
): Array<Difference> => {
  const plain = ({ body, headers }: Cassette.Response) =>
    Buffer.from(Body.decompress(Body.decode(body), headers["content-encoding"]))
  const recorded = plain(expected)
  let replayed = plain(actual)
  if (!recorded.equals(replayed) && reword(replayed.toString()) !== replayed.toString()) {
    replayed = Buffer.from(reword(replayed.toString()))
  }
  if (expected.partial) replayed = replayed.subarray(0, recorded.length)
  if (recorded.equals(replayed)) return []

  const [before, after] = [Json.tryParseExact(recorded.toString()), Json.tryParseExact(replayed.toString())]
  if (before !== undefined && after !== undefined) {
    return changes(before, after, options).map(({ path, ...values }) => ({
      kind: "body",
      path: Json.formatPath(path),
      message: `The body changed at ${Json.formatPath(path)}`,
      ...values
    }))
  }
  const isText = isUtf8(recorded) && isUtf8(replayed)
  if (isText && changes(recorded.toString(), replayed.toString(), options).length === 0) return []
  const at = (recorded.findIndex((byte, index) => byte !== replayed[index]) + 1 || recorded.length + 1) - 1
  const show = (bytes: Buffer) =>
    "text" in Body.encode(bytes)
      ? around(bytes.toString(), bytes.toString("utf8", 0, at).length)
      : `<${bytes.length} bytes>`
  return [
    { kind: "body", message: `The body changed from byte ${at}`, expected: show(recorded), actual: show(replayed) }
  ]
}

const responses = (
  expected: Cassette.Response | undefined,
  actual: Cassette.Response | undefined,
  reword: (text: string) => string,
  options: Options
): Array<Difference> => {
  const status: Array<Difference> =
    expected?.status === actual?.status
      ? []
      : [{ kind: "status", message: "The status changed", expected: expected?.status, actual: actual?.status }]
  if (!expected || !actual) return status
  const headers = changes(comparableHeaders(expected.headers), comparableHeaders(actual.headers), options).map(
    ({ path, ...values }): Difference => ({
      kind: "header",
      path: String(path[0]),
      message: `The header ${path[0]} changed`,
      ...values
    })
  )
  return [...status, ...headers, ...bodies(expected, actual, reword, options)]
}

/** An error and its causes, outermost first. */
const chain = (error: Json.Json | undefined): Array<Json.Json> => {
  if (error === undefined) return []
  const fields = Json.isObject(error) && error["$"] === "error" ? (error["value"] as Json.JsonObject) : {}
  const cause = fields["cause"]
  return [error, ...(Json.isObject(cause) && cause["$"] !== "undefined" && cause["$"] !== "opaque" ? chain(cause) : [])]
}

const messageOf = (error: Json.Json | undefined) =>
  Json.isObject(error) && error["$"] === "error" ? (error["message"] as string) : undefined

/** An instance holds its library's internals, which differ between runtimes, and between a live one and its replay. */
const isData = (json: Json.Json) =>
  !Json.isObject(json) || !["undefined", "opaque", "instance"].includes(json["$"] as string)

/** What an error says: its name, its message, and the data that a tagged error has instead of one. */
const gist = (json: Json.Json, options: Options, isInChain = false): Json.Json => {
  if (typeof json === "string") return options.acrossRuntimes ? Wording.neutral(json) : json
  if (Json.isArray(json)) return json.map((item) => (isData(item) ? gist(item, options) : null))
  if (!Json.isObject(json)) return json
  const message = messageOf(json)
  const { name, value } = json as { name: string; value: Json.JsonObject }
  const fields = message === undefined ? json : { ...("_tag" in value && value), name, message }
  const isCompared = ([key, field]: [string, Json.Json]) =>
    isData(field) &&
    !(key === "stack" && typeof field === "string") &&
    !(key === "cause" && isInChain && message !== undefined && Json.isObject(field))
  return Object.fromEntries(
    Object.entries(fields)
      .filter(isCompared)
      .map(([key, field]) => [key, gist(field, options)])
  )
}

const errors = (expected: Array<Json.Json>, actual: Array<Json.Json>, options: Options): Array<Difference> => {
  const gists = (list: Array<Json.Json>) => list.map((error) => gist(error, options, true))
  const [first] = changes(gists(expected), gists(actual), options)
  if (first === undefined) return []
  const [depth, field] = first.path as [number, string?]
  const [before, after] = [expected[depth], actual[depth]]
  const subject = depth === 0 ? "error" : "error's cause"
  if (field !== undefined && field !== "name" && field !== "message") {
    const place = Json.formatPath(first.path.slice(2), field)
    return [
      { kind: "error", message: `The ${subject} changed in ${place}`, expected: first.expected, actual: first.actual }
    ]
  }
  const message =
    after === undefined
      ? `The ${subject} is gone`
      : before === undefined
        ? `There is a new ${subject}`
        : `The ${subject} changed`
  const show = (error: Json.Json | undefined) => (error === undefined ? undefined : Summary.error(error))
  return [{ kind: "error", message, expected: show(before), actual: show(after) }]
}

export const find = (expected: Cassette.Outcome, actual: Cassette.Outcome, options: Options): Array<Difference> => {
  const [before, after] = [chain(expected.error), chain(actual.error)]
  const error = errors(before, after, options)
  // A response that quotes the error quotes this runtime's wording of it, plain or as JSON.
  const reword = (text: string) =>
    after.reduce<string>((result, replayed, depth) => {
      const [from, to] = [messageOf(replayed), messageOf(before[depth])]
      if (error.length > 0 || !from || !to || from === to) return result
      const escaped = (message: string) => JSON.stringify(message).slice(1, -1)
      return result.split(escaped(from)).join(escaped(to)).split(from).join(to)
    }, text)
  const value = changes(expected.value, actual.value, options).map(({ path, ...values }): Difference => ({
    kind: "value",
    path: Json.formatPath(path),
    message: `The result changed at ${Json.formatPath(path)}`,
    ...values
  }))
  return [...responses(expected.response, actual.response, reword, options), ...error, ...value]
}

/** The places, in words, that differ only in a secret. `found` is what `find` gave with the secrets blanked. */
export const uncompared = (
  expected: Cassette.Outcome,
  actual: Cassette.Outcome,
  options: Options,
  found: ReadonlyArray<Difference>
): Array<string> => {
  if (options.withoutSecrets === undefined) return []
  const placeOf = ({ kind, path }: Difference) =>
    `the ${kind === "value" ? "result" : kind}${path === undefined ? "" : kind === "header" ? ` ${path}` : ` at ${path}`}`
  const reported = new Set(found.map(placeOf))
  const places = find(expected, actual, { ...options, withoutSecrets: undefined }).map(placeOf)
  return [...new Set(places)].filter((place) => !reported.has(place))
}
