/** Takes a pass over every value of a cassette, around its structure. The result is a copy whose lengths are true. */
import { Buffer } from "node:buffer"
import * as Body from "../cassette/Body.ts"
import type * as Cassette from "../cassette/Cassette.ts"
import * as Json from "../cassette/Json.ts"
import * as Bodies from "./Bodies.ts"
import * as Columns from "./Columns.ts"
import * as Cookies from "./Cookies.ts"
import * as Draws from "./Draws.ts"
import * as Encodings from "./Encodings.ts"
import { type Edit, fromBinary, type Scan, toBinary } from "./Encodings.ts"
import * as Names from "./Names.ts"
import * as Origins from "./Origins.ts"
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
const keyed = (place: Place, args: ReadonlyArray<Json.Json>, before = 2) =>
  args.slice(0, Math.min(before, 2)).reduce<Place>((named, key) => named.keyed(key), place)

/** The place of an answer, which the key or the table in its call's arguments may name. */
const namedBy = (args: Json.Json | undefined, place: Place) => {
  if (Json.isArray(args)) return keyed(place, args)
  if (!Json.isObject(args) || typeof args["sql"] !== "string") return place
  const [{ policy }, qualified] = [place, Columns.qualifier(args["sql"])]
  return new Place({ ...policy, name: (name) => policy.name(qualified(name)) }, place.parent)
}

export class Walk {
  readonly #pass: Text.Pass
  readonly #root: Place
  /** Of the entry that is being walked. */
  #entry: Cassette.Entry | undefined

  constructor(policy: Policy, pass: Text.Pass) {
    this.#pass = pass
    this.#root = new Place(policy)
  }

  cassette(cassette: Cassette.Cassette): Cassette.Cassette {
    const root = this.#root
    const entries = (part: "boot" | "ledger") => this.#entries(cassette[part], root.part(part))
    const { input, outcome } = cassette
    return {
      ...this.#texts(cassette, root, ["id", "parent"]),
      boot: entries("boot"),
      input:
        input.kind === "request"
          ? this.#request(input, root.part("input"))
          : this.#values(this.#texts(input, root.part("input"), ["name"]), root.part("input")),
      ledger: entries("ledger"),
      outcome: {
        ...this.#values(outcome, root.part("outcome")),
        ...(outcome.response && {
          response: this.value(outcome.response, root.part("outcome", "response")) as Cassette.Response
        })
      },
      notes: cassette.notes.map((note, index) => {
        const place = root.part("notes", index)
        const own =
          note.kind === "log" || note.kind === "validated" ? place.part("value") : place.child("value", note.name)
        return { ...this.#texts(note, place, ["name"]), value: this.value(note.value, own) }
      }),
      omitted: cassette.omitted.map((omission, index) =>
        this.#texts(omission, root.part("omitted", index), ["what", "why", "fix"])
      )
    }
  }

  value(json: Json.Json, place: Place = this.#root): Json.Json {
    if (typeof json === "string") return this.#text(json, place)
    if (typeof json === "number") {
      // Small numbers are counts and flags, unless they were drawn as a code.
      if (json < (place.reason?.width ? 0 : place.reason ? 100 : 1000)) return json
      const text = this.#text(String(json), place)
      return text !== "" && Number.isFinite(Number(text)) ? Number(text) : text
    }
    if (typeof json !== "object" || json === null) return json
    if (Json.isArray(json)) {
      if (!json.every(isPair)) return json.map((item, index) => this.value(item, place.child(index)))
      return json.map(([name, item], index) => [
        this.value(name, place.child(index).child(0)),
        this.value(item, place.child(index).child(1, name))
      ])
    }
    if (json["$"] === undefined) return this.#object(json, place)
    return Body.is(json) ? this.#body(json, place).body : this.#tagged(json, place)
  }

  /** The arguments of a call. In a list, a key names the text after it, as in `set("otp:ada", code)`. */
  args(json: Json.Json, place: Place = this.#root): Json.Json {
    if (!Json.isArray(json) || json.every(isPair)) return this.value(json, place)
    return json.map((item, index) =>
      this.value(item, typeof item === "number" ? place.child(index) : keyed(place.child(index), json, index))
    )
  }

  #tagged(json: Json.JsonObject, place: Place): Json.Json {
    const tag = json["$"]
    if (tag === "secret" || tag === "redacted") return { ...json, value: this.#marked(json, place) }
    if (opaqueTags.has(tag as string)) return json
    const inner = tag === "error" ? this.#texts(json, place, ["name", "message", "stack"]) : json
    const value = this.value(json["value"] ?? null, place)
    // What is dropped or masked is no longer of its type.
    return (tag === "bigint" || tag === "url") && place.reason?.as ? value : { ...inner, value }
  }

  #edit(text: string, place: Place, scan: Scan = (binary) => Text.scan(binary, place, this.#pass)) {
    const edits = Encodings.settle(scan(text))
    for (const edit of edits) this.#pass.edited?.(edit, edit.place ?? place)
    return edits
  }

  #text(text: string, place: Place, scan?: Scan) {
    const binary = toBinary(text)
    const edits = this.#edit(binary, place, scan)
    return edits.length === 0 ? text : fromBinary(Encodings.apply(binary, edits))
  }

  /** A key, or the name of a member or a route. It is mostly the app's own word, but may be data: `sessions[token]`. */
  #name(name: string, place: Place) {
    const pass = this.#pass
    pass.word?.(name)
    return this.#text(name, place, (text) => [...Text.shapes(text, place, pass), ...(pass.search?.(text) ?? [])])
  }

  #texts<A extends object>(holder: A, place: Place, keys: ReadonlyArray<keyof A & string>): A {
    const present = keys.filter((key) => typeof holder[key] === "string")
    return {
      ...holder,
      ...Object.fromEntries(present.map((key) => [key, this.#text(holder[key] as string, place.part(key))]))
    }
  }

  #values<A extends object>(holder: A, place: Place): A {
    const present = Object.entries(holder).filter(([key]) => ["args", "value", "error", "defect"].includes(key))
    return { ...holder, ...Object.fromEntries(present.map(([key, json]) => [key, this.value(json, place.part(key))])) }
  }

  #object(json: Json.JsonObject, place: Place): Json.JsonObject {
    const sqlKey = Json.isArray(json["params"])
      ? ["sql", "query"].find((key) => typeof json[key] === "string")
      : undefined
    const columns = sqlKey ? Columns.of(toBinary(json[sqlKey] as string)) : undefined
    const field = (key: string, value: Json.Json): Json.Json => {
      if (columns && key === sqlKey) return this.#sql(value as string, columns, place.child(key))
      if (columns && key === "params") return this.#row(value as Array<Json.Json>, columns.params, place.child(key))
      if (key === "body" && Body.is(value)) return this.#body(value, place.child(key), json["headers"]).body
      // A rule for a field named `status` does not mean that of a response.
      if ((key === "status" || key === "partial") && place.key === undefined && "headers" in json) return value
      // The replay works these out again, and the last two are the type of a branded parameter.
      if (
        key === "content-length" ||
        (key === "digest" && "filename" in json) ||
        key.startsWith("~@effect/") ||
        key === "oid"
      )
        return value
      const own = place.child(key, key === "value" || key === "Value" ? (labelOf(json, place) ?? key) : key)
      if (/^(?:set-)?cookie$/i.test(key) && own.ruling !== "allowed" && !own.reason?.as)
        return this.#cookies(value, own, key.length > 6)
      return this.value(
        value,
        place.key === undefined && ["body", "json", "form"].includes(key) && "url" in json ? own.part() : own
      )
    }
    const result = {}
    for (const [key, value] of Object.entries(json)) {
      if (value !== undefined) Json.put(result, this.#name(key, place), field(key, value))
    }
    return Bodies.withTrueLength(result, json["body"], (result as Json.JsonObject)["body"])
  }

  #cookies(json: Json.Json, place: Place, isSetCookie: boolean): Json.Json {
    if (Json.isArray(json)) return json.map((line) => this.#cookies(line, place, isSetCookie))
    if (typeof json !== "string" || !json.includes("=")) return this.value(json, place)
    return this.#text(json, place, (text) => Cookies.scan(text, place, this.#pass, isSetCookie))
  }

  #row(row: ReadonlyArray<Json.Json>, columns: Columns.Columns["params"], place: Place) {
    return row.map((value, index) => this.value(value, place.child(index, columns[index])))
  }

  /** Rows that are arrays. The columns after a `*` count from the end. */
  #rows(json: Json.Json, columns: ReadonlyArray<string>, place: Place): Json.Json {
    if (Json.isObject(json) && Json.isArray(json["fields"])) {
      const names = json["fields"].map((field) => (field as { name: string }).name)
      return { ...(json as object), values: this.#rows(json["values"] ?? null, names, place.child("values")) }
    }
    if (!Json.isArray(json) || !json.every(Json.isArray)) return this.value(json, place)
    const star = columns.indexOf("*")
    const afterStar = columns.slice(star)
    const names = (json[0] ?? []).map((_, index, row) =>
      star === -1 || index < star ? columns[index] : afterStar.at(index - row.length)
    )
    return json.map((row, index) => this.#row(row, names, place.child(index)))
  }

  #sql(sql: string, { literals, identifiers }: Columns.Columns, place: Place) {
    const pass = this.#pass
    for (const identifier of identifiers) pass.word?.(identifier)
    return this.#text(sql, place, (whole) => [
      ...literals.flatMap(({ start, text, column }) =>
        Encodings.shift(Text.scan(text, column ? place.child(column) : place, pass), start)
      ),
      ...(pass.search?.(whole) ?? [])
    ])
  }

  /** A value that is secret by where it came from. */
  #marked({ value = null, ...tag }: Json.JsonObject, place: Place): Json.Json {
    const { origin = "redacted", name } = tag as Record<string, string>
    const ruling = Origins.ruling(place.policy, origin, name, value, this.#entry?.args)
    if (origin !== "mail")
      return this.value(value, place.ruled(ruling ?? (origin === "seam" ? place.ruling : undefined)))
    // Its links and codes are still looked for elsewhere.
    const text = this.value(value, place)
    if (typeof ruling !== "object") return text
    if (text !== "")
      this.#pass.edited?.({ start: 0, end: 0, text: "", replacement: "", reason: { ...ruling, as: "drop" } }, place)
    return ""
  }

  #body(body: Body.Body, outer: Place, headers?: Json.Json): { body: Body.Body; move(offset: number): number } {
    const place = outer.part()
    const { reason } = place
    const isRaw =
      reason &&
      (reason.only?.test("a") ?? true) &&
      ("base64" in body ||
        reason.rule === "random" ||
        (/^[^ -~]/.test(body.text) && reason.kind === "drawn") ||
        /[^\s -\uffff]/.test(body.text))
    const scan = isRaw ? Text.claiming(this.#pass, place, { ...reason, only: undefined, kind: "bytes" }) : undefined
    const wrapper = isRaw ? undefined : Bodies.unwrap(Body.decode(body), headers)
    const text = Buffer.from(wrapper?.plain ?? Body.decode(body)).toString("latin1")
    const edits = this.#edit(text, place, scan)
    const edited = Encodings.apply(text, edits)
    if (edited === text) return { body, move: (offset) => offset }
    const bytes = (wrapper?.wrap ?? ((plain) => plain))(Buffer.from(edited, "latin1"))
    const { text: _text, base64: _base64, ...rest } = body as Json.JsonObject
    const size = Body.size(body)
    return {
      body: { ...rest, ...Body.encode(bytes) },
      move: wrapper ? (offset) => Math.floor((offset * bytes.length) / size) : moving(edits)
    }
  }

  #feed(feed: Cassette.Feed, place: Place, headers: Json.Json | undefined): Cassette.Feed {
    const end = feed.end && { end: this.#values(feed.end, place.part("end")) }
    if (Json.isArray(feed.data)) return { ...feed, ...end, data: this.#items([...feed.data], place) }
    const { body, move } = this.#body(feed.data as Body.Body, place, headers)
    let [before, after] = [0, 0]
    const chunks = feed.chunks?.map((chunk) => ({ ...chunk, size: -after + (after = move((before += chunk.size))) }))
    return { ...feed, ...end, data: body, ...(chunks && { chunks: chunks.filter(({ size }) => size > 0) }) }
  }

  #items(items: Array<Json.Json>, place: Place) {
    if (place.ruling || !items.every((item) => typeof item === "string"))
      return items.map((item, index) => this.value(item, place.part(index)))
    const pieces = items.map(toBinary)
    const isFragments = pieces.join("").length <= 24 * pieces.length
    const shares = Encodings.joined(pieces, (whole) =>
      isFragments ? Text.scan(whole, place, this.#pass) : (this.#pass.search?.(whole) ?? [])
    )
    return items.map((item, index) =>
      this.#text(item, place.part(index), (piece) => [...shares[index]!, ...Text.scan(piece, place, this.#pass)])
    )
  }

  #entries(entries: ReadonlyArray<Cassette.Entry>, place: Place) {
    const walked = entries.map((entry, index) => this.#call(entry, place.part(index)))
    for (const { start, choices, numbers } of Draws.picks(entries)) {
      const first = place.part(start, "value")
      const reason = place.policy.found({ by: "origin", rule: "random", kind: "picks", choices })
      if (typeof reason !== "object") continue
      const picks = this.#text(numbers.join(" "), first, Text.claiming(this.#pass, first, reason)).split(" ")
      numbers.forEach((_, index) => {
        const entry = walked[start + index]!
        walked[start + index] = { ...entry, value: { ...(entry.value as object), value: Number(picks[index]) || 0 } }
      })
    }
    return walked
  }

  #call(entry: Cassette.Entry, place: Place): Cassette.Entry {
    if (entry.seam === "clock") return entry
    this.#entry = entry
    const { args, value, stream, ...rest } = entry
    const columns =
      Json.isObject(args) && Json.isArray(args["columns"]) ? (args["columns"] as Array<string>) : undefined
    const answer = namedBy(args, place.part("value"))
    const own = {
      ...(args !== undefined && { args: entry.seam === "env" ? args : this.args(args, place.part("args")) }),
      ...(value !== undefined && { value: columns ? this.#rows(value, columns, answer) : this.value(value, answer) })
    }
    const feed = stream && this.#feed(stream, place.part("stream"), Json.isObject(value) ? value["headers"] : undefined)
    return {
      ...entry,
      ...this.#values(rest, place),
      ...own,
      op: this.#name(entry.op, place.part("op")),
      ...(feed && { stream: feed }),
      ...(feed && Json.isObject(own.value) && { value: Bodies.withTrueLength(own.value, stream.data, feed.data) })
    }
  }

  #request(input: Cassette.RequestInput, place: Place): Cassette.RequestInput {
    const pass = this.#pass
    for (const word of input.route?.match(/\w+/g) ?? []) pass.word?.(word)
    const route = input.route && this.#name(input.route, place.part("route"))
    const names = new Map(Object.entries(input.params ?? {}).map(([name, value]) => [toBinary(value), name]))
    const segment = (value: string) =>
      names.has(value) ? Text.scan(value, place.part("params").child(names.get(value)!), pass) : []
    const url = this.#text(input.url, place.part("url"), (text) => [
      ...Encodings.within(text, /(?<=[^/]\/)[^/?#]+/g, (raw) => Encodings.percent(raw, segment)),
      ...Text.scan(text, place.part("url"), pass)
    ])
    const headers = this.value(input.headers, place.part("headers")) as Cassette.Headers
    const params = input.params && (this.value(input.params, place.part("params")) as Record<string, string>)
    const body = input.body && this.#feed(input.body, place.part("body"), input.headers)
    return Bodies.withTrueLength(
      { ...input, url, headers, ...(route && { route }), ...(params && { params }), ...(body && { body }) },
      input.body?.data,
      body?.data
    )
  }
}

/** Where each offset is after the edits. It must be asked in rising order. */
const moving = (edits: ReadonlyArray<Edit>) => {
  let [next, growth] = [0, 0]
  return (offset: number) => {
    for (let edit; (edit = edits[next]) && edit.end <= offset; next++)
      growth += edit.text.length - (edit.end - edit.start)
    const edit = edits[next]
    return growth + (edit && edit.start < offset ? Math.min(offset, edit.start + edit.text.length) : offset)
  }
}
