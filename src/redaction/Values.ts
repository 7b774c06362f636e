/** Takes a pass over any stored value, and gives a copy with the edits made. */
import * as Body from "../cassette/Body.ts"
import * as Json from "../cassette/Json.ts"
import * as Bodies from "./Bodies.ts"
import * as Columns from "./Columns.ts"
import * as Cookies from "./Cookies.ts"
import * as Encodings from "./Encodings.ts"
import * as Names from "./Names.ts"
import * as Origins from "./Origins.ts"
import * as Pass from "./Pass.ts"
import { Place } from "./Place.ts"
import type { Policy } from "./Rules.ts"
import * as Text from "./Text.ts"

/** The tags whose values are no text. */
const opaqueTags = new Set(["undefined", "opaque", "number", "date", "utc", "zoned", "duration", "none"])

const isPair = (item: Json.Json): item is [string, Json.Json] =>
  Json.isArray(item) && item.length === 2 && typeof item[0] === "string"

/** What `{ name, value }` and the like call their value. */
const labelOf = (json: Json.JsonObject, { policy }: Place) =>
  Object.entries(json).find(
    (field): field is [string, string] =>
      Names.isLabel(field[0]) && typeof field[1] === "string" && policy.name(field[1]) !== undefined
  )?.[1]

/** A key is the first argument, or the second after a store's name or a command. */
export const keyed = (place: Place, args: ReadonlyArray<Json.Json>, before = 2): Place =>
  args.slice(0, Math.min(before, 2)).reduce<Place>((named, key) => named.keyed(key), place)

/** Whether a field is the cassette's own bookkeeping, and so holds no secret. */
const isBookkeeping = (json: Json.JsonObject, key: string, place: Place) => {
  // A rule for a field named `status` does not mean that of a response.
  if (key === "status" || key === "partial") return place.key === undefined && "headers" in json
  const isWorkedOutOnReplay = key === "content-length" || (key === "digest" && "filename" in json)
  const isParameterType = key.startsWith("~@effect/") || key === "oid"
  return isWorkedOutOnReplay || isParameterType
}

/** What a request sends is a document of its own, from which JSON paths start. */
const isPayload = (json: Json.JsonObject, key: string, place: Place) =>
  place.key === undefined && ["body", "json", "form"].includes(key) && "url" in json

export class Values {
  protected readonly pass: Pass.Pass
  protected readonly root: Place
  /** Of the call whose values are being walked. They tell the range of a draw. */
  protected callArgs: Json.Json | undefined

  constructor(policy: Policy, pass: Pass.Pass) {
    this.pass = pass
    this.root = new Place(policy)
  }

  value(json: Json.Json, place: Place = this.root): Json.Json {
    if (typeof json === "string") return this.text(json, place)
    if (typeof json === "number") return this.#number(json, place)
    if (typeof json !== "object" || json === null) return json
    if (Json.isArray(json)) return this.#array(json, place)
    if (json["$"] === undefined) return this.#object(json, place)
    return Body.is(json) ? Bodies.edit(json, place, this.pass).body : this.#tagged(json, place)
  }

  /** The arguments of a call. In a list, a key names the text after it, as in `set("otp:ada", code)`. */
  args(json: Json.Json, place: Place = this.root): Json.Json {
    if (!Json.isArray(json) || json.every(isPair)) return this.value(json, place)
    return json.map((item, index) =>
      this.value(item, typeof item === "number" ? place.child(index) : keyed(place.child(index), json, index))
    )
  }

  protected text(text: string, place: Place, scan?: Encodings.Scan): string {
    const binary = Encodings.toBinary(text)
    const edits = Pass.commit(scan ? scan(binary) : Text.scan(binary, place, this.pass), place, this.pass)
    return edits.length === 0 ? text : Encodings.fromBinary(Encodings.apply(binary, edits))
  }

  /** A key, or the name of a member or a route. It is mostly the app's own word, but may be data: `sessions[token]`. */
  protected name(name: string, place: Place): string {
    const { pass } = this
    pass.word?.(name)
    return this.text(name, place, (text) => [...Text.shapes(text, place, pass), ...(pass.search?.(text) ?? [])])
  }

  /** Those of `keys` that hold text. */
  protected texts<A extends object>(holder: A, place: Place, keys: ReadonlyArray<keyof A & string>): A {
    const present = keys.filter((key) => typeof holder[key] === "string")
    return {
      ...holder,
      ...Object.fromEntries(present.map((key) => [key, this.text(holder[key] as string, place.part(key))]))
    }
  }

  /** Values that are named by their position. */
  protected row(row: ReadonlyArray<Json.Json>, names: Columns.Row, place: Place): Array<Json.Json> {
    return row.map((value, index) => this.value(value, place.child(index, names[index])))
  }

  #number(number: number, place: Place) {
    // Small numbers are counts and flags, unless they were drawn as a code.
    if (number < (place.reason?.width ? 0 : place.reason ? 100 : 1000)) return number
    const text = this.text(String(number), place)
    return text !== "" && Number.isFinite(Number(text)) ? Number(text) : text
  }

  #array(items: ReadonlyArray<Json.Json>, place: Place): Json.Json {
    if (!items.every(isPair)) return items.map((item, index) => this.value(item, place.child(index)))
    return items.map(([name, item], index) => [
      this.value(name, place.child(index).child(0)),
      this.value(item, place.child(index).child(1, name))
    ])
  }

  #object(json: Json.JsonObject, place: Place): Json.JsonObject {
    const statement = Columns.statementIn(json)
    const result = {}
    for (const [key, value] of Object.entries(json)) {
      if (value === undefined) continue
      const name = this.name(key, place)
      const isSql = statement && (key === statement.key || key === "params")
      Json.put(result, name, isSql ? this.#sql(value, statement, place.child(key)) : this.#field(json, key, place))
    }
    return Bodies.withTrueLength(result, json["body"], (result as Json.JsonObject)["body"])
  }

  #field(json: Json.JsonObject, key: string, place: Place): Json.Json {
    const value = json[key]!
    if (key === "body" && Body.is(value)) return Bodies.edit(value, place.child(key), this.pass, json["headers"]).body
    if (isBookkeeping(json, key, place)) return value
    const own = place.child(key, Names.isLabelled(key) ? (labelOf(json, place) ?? key) : key)
    if (/^(?:set-)?cookie$/i.test(key) && own.ruling !== "allowed" && !own.reason?.as)
      return this.#cookies(value, own, /^set/i.test(key))
    return this.value(value, isPayload(json, key, place) ? own.part() : own)
  }

  #cookies(json: Json.Json, place: Place, isSetCookie: boolean): Json.Json {
    if (Json.isArray(json)) return json.map((line) => this.#cookies(line, place, isSetCookie))
    if (typeof json !== "string" || !json.includes("=")) return this.value(json, place)
    return this.text(json, place, (text) => Cookies.scan(text, place, this.pass, isSetCookie))
  }

  /** The text of a statement, or its parameters. */
  #sql(json: Json.Json, { literals, identifiers, params }: Columns.Columns, place: Place): Json.Json {
    if (Json.isArray(json)) return this.row(json, params, place)
    const { pass } = this
    for (const identifier of identifiers) pass.word?.(identifier)
    return this.text(json as string, place, (whole) => [
      ...literals.flatMap(({ start, text, column }) =>
        Encodings.shift(Text.scan(text, column ? place.child(column) : place, pass), start)
      ),
      ...(pass.search?.(whole) ?? [])
    ])
  }

  #tagged(json: Json.JsonObject, place: Place): Json.Json {
    const tag = json["$"]
    if (tag === "secret" || tag === "redacted") return { ...json, value: this.#marked(json, place) }
    if (opaqueTags.has(tag as string)) return json
    const inner = tag === "error" ? this.texts(json, place, ["name", "message", "stack"]) : json
    const value = this.value(json["value"] ?? null, place)
    // What is dropped or masked is no longer of its type.
    return (tag === "bigint" || tag === "url") && place.reason?.as ? value : { ...inner, value }
  }

  /** A value that is secret by where it came from. */
  #marked({ value = null, ...tag }: Json.JsonObject, place: Place): Json.Json {
    const { origin = "redacted", name } = tag as Record<string, string>
    const ruling = Origins.ruling(place.policy, origin, name, value, this.callArgs)
    if (origin !== "mail")
      return this.value(value, place.ruled(ruling ?? (origin === "seam" ? place.ruling : undefined)))
    // Its links and codes are still looked for elsewhere.
    const text = this.value(value, place)
    if (typeof ruling !== "object") return text
    if (text !== "")
      this.pass.edited?.({ start: 0, end: 0, text: "", replacement: "", reason: { ...ruling, as: "drop" } }, place)
    return ""
  }
}
