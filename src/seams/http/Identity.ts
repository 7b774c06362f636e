/** What makes two HTTP requests the same one. */
import * as Body from "../../cassette/Body.ts"
import * as Json from "../../cassette/Json.ts"
import type { Match } from "../../kernel/Operation.ts"
import * as JsonPath from "../../redaction/JsonPath.ts"

/** They differ between runs, runtimes or machines while the request means the same. */
const volatile = new RegExp(
  `^(${[
    "host|connection|keep-alive|content-length|transfer-encoding|accept-encoding|sec-fetch-mode",
    "(.*-)?(date|timestamp|user-agent|signature(-.*)?|nonce)",
    "traceparent|tracestate|baggage|b3|x-b3-.*|sentry-trace|x-datadog-.*|x-amzn-trace-id|x-cloud-trace-context",
    "x-stainless-.*|x-stripe-client-telemetry|x-goog-api-client|amz-sdk-.*|x-amz-content-sha256|x-ms-client-request-id"
  ].join("|")})$`
)

/** An `Authorization` that signs the date and the volatile headers. */
const signed = /^(AWS4-\S+|SharedKey\w*|Signature) .*/s

const has = (names: ReadonlyArray<string> | undefined, name: string) =>
  names?.some((listed) => listed.toLowerCase() === name)

// Runtimes add a charset of their own, and choose a boundary.
const mediaType = (type: string) => type.toLowerCase().replace(/;\s*(charset=utf-8|boundary=.*)/g, "")

const headersOf = (headers: Json.JsonObject, match: Match): Json.Json =>
  Object.fromEntries(
    Object.entries(headers).flatMap(([name, value]) => {
      if (has(match.ignoreHeaders, name) || !(has(match.compareHeaders, name) ?? !volatile.test(name))) return []
      if (name === "content-type") return [[name, mediaType(value as string)]]
      return [[name, name === "authorization" && typeof value === "string" ? value.replace(signed, "$1") : value]]
    })
  )

/** The order of keys is free, and the order of one key's values is not. */
const fields = (pairs: Iterable<readonly [string, Json.Json]>, ignored?: ReadonlyArray<string>): Json.Json =>
  Object.fromEntries(
    Array.from(
      Map.groupBy(pairs, ([key]) => key),
      ([key, same]) => [key, same.length === 1 ? same[0]![1] : same.map(([, value]) => value)] as const
    ).filter(([key]) => !ignored?.includes(key))
  )

const field = ({ name, value, filename, type, size, digest }: Json.JsonObject) =>
  [name as string, value ?? ({ filename, type: mediaType(type as string), size, digest } as Json.Json)] as const

/** Some tools record a form before their client labels it, and `fetch` labels any string as plain text. */
const isForm = (text: string, type: string) =>
  /urlencoded/i.test(type) ||
  (/^(text\/plain|$)/i.test(type) && text.split("&").every((pair) => /^[^\s=]+=[\w%+.~*-]*$/.test(pair)))

const bodyOf = (body: Json.Json, type: string): readonly ["form" | "body" | "raw", Json.Json] => {
  if (!Body.is(body)) return ["form", fields((body as { parts: Array<Json.JsonObject> }).parts.map(field))]
  if (!("text" in body)) return ["raw", body]
  const { text } = body
  const json = /json/i.test(type) || /^\s*[[{]/.test(text) ? Json.tryParseExact(text) : undefined
  if (json !== undefined) return ["body", json]
  return isForm(text, type) ? ["form", fields(new URLSearchParams(text))] : ["raw", text]
}

const without = (json: Json.Json, ignored: ReadonlyArray<JsonPath.JsonPath>, path: Json.Path = []): Json.Json => {
  if (ignored.length === 0 || typeof json !== "object" || json === null) return json
  const kept = Object.entries(json)
    .filter(([key]) => !ignored.some((steps) => JsonPath.matches(steps, [...path, key])))
    .map(([key, value]) => [key, without(value, ignored, [...path, key])] as const)
  return Json.isArray(json) ? kept.map(([, value]) => value) : Object.fromEntries(kept)
}

export const identify = (args: Json.Json, match: Match): Json.Json => {
  const { method, url, headers = {}, body } = args as Record<string, any>
  const parsed = URL.parse(url)
  const [kind, content] = body === undefined ? [] : bodyOf(body, headers["content-type"] ?? "")
  return {
    method,
    url: parsed?.host ? parsed.origin + parsed.pathname : url,
    query: fields(parsed?.searchParams ?? [], match.ignoreQuery),
    headers: headersOf(headers, match),
    ...(kind && { [kind]: without(content!, match.ignorePaths?.map(JsonPath.parse) ?? []) })
  }
}
