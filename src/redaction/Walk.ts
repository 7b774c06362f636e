/** Takes a pass over every value of a cassette, around its structure. The result is a copy whose lengths are true. */
import type * as Body from "../cassette/Body.ts"
import type * as Cassette from "../cassette/Cassette.ts"
import * as Json from "../cassette/Json.ts"
import * as Bodies from "./Bodies.ts"
import * as Columns from "./Columns.ts"
import * as Draws from "./Draws.ts"
import * as Encodings from "./Encodings.ts"
import { Place } from "./Place.ts"
import * as Text from "./Text.ts"
import { keyed, Values } from "./Values.ts"

const valueKeys = ["args", "value", "error", "defect"]
const pathSegment = /(?<=[^/]\/)[^/?#]+/g

/** The place of an answer, which the key or the table in its call's arguments may name. */
const namedBy = (args: Json.Json | undefined, place: Place) => {
  if (Json.isArray(args)) return keyed(place, args)
  if (!Json.isObject(args) || typeof args["sql"] !== "string") return place
  const [{ policy }, qualified] = [place, Columns.qualifier(args["sql"])]
  return new Place({ ...policy, name: (name) => policy.name(qualified(name)) }, place.parent)
}

export class Walk extends Values {
  cassette(cassette: Cassette.Cassette): Cassette.Cassette {
    const { root } = this
    return {
      ...this.texts(cassette, root, ["id", "parent"]),
      boot: this.#entries(cassette.boot, root.part("boot")),
      input: this.#input(cassette.input, root.part("input")),
      ledger: this.#entries(cassette.ledger, root.part("ledger")),
      outcome: this.#outcome(cassette.outcome),
      notes: cassette.notes.map((note, index) => this.#note(note, root.part("notes", index))),
      omitted: cassette.omitted.map((omission, index) =>
        this.texts(omission, root.part("omitted", index), ["what", "why", "fix"])
      )
    }
  }

  /** The fields in which an input, an entry or an outcome holds the app's values. */
  #values<A extends object>(holder: A, place: Place): A {
    const present = Object.entries(holder).filter(([key]) => valueKeys.includes(key))
    return { ...holder, ...Object.fromEntries(present.map(([key, json]) => [key, this.value(json, place.part(key))])) }
  }

  #input(input: Cassette.Cassette["input"], place: Place): Cassette.Cassette["input"] {
    return input.kind === "request"
      ? this.#request(input, place)
      : this.#values(this.texts(input, place, ["name"]), place)
  }

  #request(input: Cassette.RequestInput, place: Place): Cassette.RequestInput {
    for (const word of input.route?.match(/\w+/g) ?? []) this.pass.word?.(word)
    const route = input.route && this.name(input.route, place.part("route"))
    const url = this.#url(input, place)
    const headers = this.value(input.headers, place.part("headers")) as Cassette.Headers
    const params = input.params && (this.value(input.params, place.part("params")) as Record<string, string>)
    const body = input.body && this.#feed(input.body, place.part("body"), input.headers)
    return Bodies.withTrueLength(
      { ...input, url, headers, ...(route && { route }), ...(params && { params }), ...(body && { body }) },
      input.body?.data,
      body?.data
    )
  }

  /** A segment of the path goes by the name of the route's parameter. */
  #url({ url, params = {} }: Cassette.RequestInput, place: Place) {
    const { pass } = this
    const names = new Map(Object.entries(params).map(([name, value]) => [Encodings.toBinary(value), name]))
    const inSegment = (value: string) =>
      names.has(value) ? Text.scan(value, place.part("params").child(names.get(value)!), pass) : []
    return this.text(url, place.part("url"), (text) => [
      ...Encodings.within(text, pathSegment, (raw) => Encodings.percent(raw, inSegment)),
      ...Text.scan(text, place.part("url"), pass)
    ])
  }

  #outcome(outcome: Cassette.Outcome): Cassette.Outcome {
    const walked = this.#values(outcome, this.root.part("outcome"))
    const response = outcome.response && this.value(outcome.response, this.root.part("outcome", "response"))
    return response ? { ...walked, response: response as Cassette.Response } : walked
  }

  #note(note: Cassette.Note, place: Place): Cassette.Note {
    const isNamed = note.kind !== "log" && note.kind !== "validated"
    const own = isNamed ? place.child("value", note.name) : place.part("value")
    return { ...this.texts(note, place, ["name"]), value: this.value(note.value, own) }
  }

  #entries(entries: ReadonlyArray<Cassette.Entry>, place: Place) {
    const walked = entries.map((entry, index) => this.#entry(entry, place.part(index)))
    for (const picks of Draws.picks(entries)) {
      this.#picks(picks, place.part(picks.start, "value")).forEach((value, index) => {
        const entry = walked[picks.start + index]!
        walked[picks.start + index] = { ...entry, value: { ...(entry.value as object), value } }
      })
    }
    return walked
  }

  /** The numbers that several entries drew for one code are one secret. Gives none when it is allowed. */
  #picks({ choices, numbers }: Draws.Picks, place: Place): Array<number> {
    const reason = place.policy.found({ by: "origin", rule: "random", kind: "picks", choices })
    if (typeof reason !== "object") return []
    const picks = this.text(numbers.join(" "), place, Text.claiming(this.pass, place, reason)).split(" ")
    return numbers.map((_, index) => Number(picks[index]) || 0)
  }

  #entry(entry: Cassette.Entry, place: Place): Cassette.Entry {
    if (entry.seam === "clock") return entry
    const { args, value, stream, ...rest } = entry
    this.callArgs = args
    const own = {
      ...(args !== undefined && { args: entry.seam === "env" ? args : this.args(args, place.part("args")) }),
      ...(value !== undefined && { value: this.#answer(value, args, namedBy(args, place.part("value"))) })
    }
    const feed = stream && this.#feed(stream, place.part("stream"), Json.isObject(value) ? value["headers"] : undefined)
    return {
      ...entry,
      ...this.#values(rest, place),
      ...own,
      op: this.name(entry.op, place.part("op")),
      ...(feed && { stream: feed }),
      ...(feed && Json.isObject(own.value) && { value: Bodies.withTrueLength(own.value, stream.data, feed.data) })
    }
  }

  #answer(value: Json.Json, args: Json.Json | undefined, place: Place) {
    const columns = Json.isObject(args) && args["columns"]
    return Json.isArray(columns) ? this.#rows(value, columns as Array<string>, place) : this.value(value, place)
  }

  /** Rows that are arrays. A result that has `fields` names its own columns. */
  #rows(json: Json.Json, columns: ReadonlyArray<string>, place: Place): Json.Json {
    if (Json.isObject(json) && Json.isArray(json["fields"])) {
      const names = json["fields"].map((field) => (field as { name: string }).name)
      return { ...(json as object), values: this.#rows(json["values"] ?? null, names, place.child("values")) }
    }
    if (!Json.isArray(json) || !json.every(Json.isArray)) return this.value(json, place)
    const names = Columns.ofRow(json[0] ?? [], columns)
    return json.map((row, index) => this.row(row, names, place.child(index)))
  }

  #feed(feed: Cassette.Feed, place: Place, headers: Json.Json | undefined): Cassette.Feed {
    const end = feed.end && { end: this.#values(feed.end, place.part("end")) }
    if (Json.isArray(feed.data)) return { ...feed, ...end, data: this.#items(feed.data, place) }
    const edited = Bodies.edit(feed.data as Body.Body, place, this.pass, headers)
    return { ...feed, ...end, data: edited.body, ...(feed.chunks && { chunks: Bodies.rechunk(feed.chunks, edited) }) }
  }

  /** A secret may be split over the items of a stream of text. */
  #items(items: ReadonlyArray<Json.Json>, place: Place) {
    if (place.ruling || !items.every((item) => typeof item === "string"))
      return items.map((item, index) => this.value(item, place.part(index)))
    const { pass } = this
    const pieces = items.map(Encodings.toBinary)
    const shares = Encodings.joined(pieces, (whole) =>
      Text.areFragments(pieces) ? Text.scan(whole, place, pass) : (pass.search?.(whole) ?? [])
    )
    return items.map((item, index) =>
      this.text(item, place.part(index), (piece) => [...shares[index]!, ...Text.scan(piece, place, pass)])
    )
  }
}
