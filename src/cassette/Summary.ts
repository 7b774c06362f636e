/** One-line descriptions of the parts of a cassette. */
import * as Body from "./Body.ts"
import type { Cassette, Entry, Omission } from "./Cassette.ts"
import * as Json from "./Json.ts"

export const excerpt = (text: string, length = 200): string =>
  text.length > length ? `${text.slice(0, length)}… (${text.length} characters)` : text

/** A stored value, near to how it would be written in code. */
export const value = (json: Json.Json | undefined): string => {
  if (json === undefined) return "nothing"
  if (Json.isArray(json)) return `[${json.map(value).join(", ")}]`
  if (!Json.isObject(json)) return JSON.stringify(json)
  if (Body.is(json)) return "text" in json ? JSON.stringify(json.text) : `<${Body.size(json)} bytes>`
  const tag = json["$"]
  if (tag === "error") return error(json)
  if (tag === "secret") return value(json["value"])
  if (tag === "builtin" || tag === "instance") return `${json["class"] as string}(${value(json["value"])})`
  if (typeof tag === "string") return "value" in json ? `${tag}(${value(json["value"])})` : tag
  const fields = Object.entries(json).map(([key, field]) => `${key}: ${value(field)}`)
  return fields.length === 0 ? "{}" : `{ ${fields.join(", ")} }`
}

/** `TypeError: x is not a function`, or the thrown value when it is not an error. */
export const error = (json: Json.Json): string => {
  if (!Json.isObject(json)) return value(json)
  if (json["$"] === "error") return [json["name"] as string, json["message"] as string].filter(Boolean).join(": ")
  // Effect's ConfigError is tagged and has a cause, but is no `Error`.
  const { _tag, cause } = json["$"] === "instance" ? (json["value"] as Json.JsonObject) : ({} as Json.JsonObject)
  return typeof _tag === "string" && cause !== undefined ? `${_tag}: ${error(cause)}` : value(json)
}

/** `sql.execute SELECT 1`, `http.request GET https://…`, `cache.get ["key"]`. */
export const call = ({ seam, op, args }: Pick<Entry, "seam" | "op" | "args">): string => {
  if (args === undefined || (Json.isObject(args) && Object.keys(args).length === 0)) return `${seam}.${op}`
  const { sql, method, url } = Json.isObject(args) ? args : ({} as Json.JsonObject)
  if (typeof sql === "string") return `${seam}.${op} ${sql.replace(/\s+/g, " ").trim()}`
  if (typeof method === "string" && typeof url === "string") return `${seam}.${op} ${method} ${url}`
  return `${seam}.${op} ${excerpt(value(args))}`
}

const unread = (json: Json.Json | undefined, found: Array<string> = []): Array<string> => {
  if (typeof json !== "object" || json === null) return found
  const { $: tag } = json as Json.JsonObject
  if (tag === "secret" || tag === "error") return found
  if (tag !== undefined) {
    const { class: name, value: content, partial } = json as Json.JsonObject
    if (tag === "opaque" && content !== "cycle") found.push(content as string)
    const isBlank = tag === "instance" && name !== "AbortSignal" && Object.keys(content as {}).length === 0
    if (tag === "instance" && (partial || isBlank)) found.push(name as string)
  }
  for (const child of Object.values(json)) if (typeof child === "object") unread(child, found)
  return found
}

/** A warning for each kind of argument of these calls whose content a cassette does not hold. */
export const uncompared = (calls: ReadonlyArray<Pick<Entry, "seam" | "op" | "args">>): Array<string> => {
  const warnings = new Set<string>()
  for (const { seam, op, args } of calls) {
    for (const what of unread(args)) {
      warnings.add(`An argument of ${seam}.${op} (${what}) cannot be read in full, so a change in it may go unnoticed.`)
    }
  }
  return Array.from(warnings)
}

export const omission = ({ what, why }: Omission): string => `${what} was left out, because ${why}.`

/** `POST /orders/:id` for a request, `job receipts` for a job. */
export const route = ({ input }: Pick<Cassette, "input">): string =>
  input.kind === "request"
    ? `${input.method} ${input.route ?? URL.parse(input.url)?.pathname ?? input.url}`
    : `${input.kind} ${input.name}`

/** The response's status. A run without a response counts as 500 when it failed and as 200 when it did not. */
export const status = ({ outcome }: Pick<Cassette, "outcome">): number =>
  outcome.response?.status ?? (outcome.error === undefined ? 200 : 500)
