/**
 * JavaScript values as JSON, with their types. Whatever JSON cannot say is an object with a `$` tag,
 * such as `{ "$": "bigint", "value": "12" }`.
 */
import * as DateTime from "effect/DateTime"
import * as Duration from "effect/Duration"
import * as Option from "effect/Option"
import * as Redacted from "effect/Redacted"
import { Buffer } from "node:buffer"
import * as Body from "./Body.ts"
import * as Builtin from "./Builtin.ts"
import * as Instance from "./Instance.ts"
import * as Json from "./Json.ts"

export const maxDepth = 100
export const maxObjects = 1_000_000

export type { Class } from "./Instance.ts"

/** A value whose stored form is worked out only if its run is kept. */
export class Deferred {
  readonly json: () => Json.Json
  constructor(json: () => Json.Json) {
    this.json = json
  }
}

/** Defers `make`, which must read only what the app cannot change. */
export const later = (make: () => unknown): Deferred => new Deferred(() => encode(make()))

/** Marks a value for redaction by where it came from. It decodes to the bare value. */
export class Secret {
  readonly value: unknown
  readonly origin: string
  readonly name: string | undefined
  constructor(value: unknown, origin: string, name?: string) {
    this.value = value
    this.origin = origin
    this.name = name
  }
}

/** A value whose tag is settled, and whose content is still to be copied and encoded. */
export class Tagged {
  readonly tag: Json.JsonObject
  readonly value: unknown
  constructor(tag: Json.JsonObject, value: unknown) {
    this.tag = tag
    this.value = value
  }
}

/** The content of a `Builtin` type, under its tag. */
export const open = (value: object): Tagged | undefined => {
  const builtin = Builtin.of(value)
  return builtin && new Tagged({ $: "builtin", class: builtin.name }, builtin.open(value))
}

/** Throws a `RangeError` past `maxDepth` or `maxObjects`. What has no data to keep, such as a function, is `opaque`. */
export const encode = (value: unknown): Json.Json => encodeIn({ parents: [], objects: 0, withMethods: false }, value)

/** For a value that a replay hands to the app. An instance also names its methods, so that their use is noticed. */
export const encodeAnswer = (value: unknown): Json.Json =>
  encodeIn({ parents: [], objects: 0, withMethods: true }, value)

interface Walk {
  readonly parents: Array<object>
  readonly withMethods: boolean
  objects: number
}

const encodeIn = (walk: Walk, value: unknown): Json.Json => {
  switch (typeof value) {
    case "string":
    case "boolean":
      return value
    case "number":
      if (Object.is(value, -0)) return { $: "number", value: "-0" }
      return Number.isFinite(value) ? value : { $: "number", value: String(value) }
    case "bigint":
      return { $: "bigint", value: String(value) }
    case "undefined":
      return { $: "undefined" }
    case "symbol":
    case "function":
      return { $: "opaque", value: typeof value }
    case "object": {
      if (value === null) return null
      const { parents } = walk
      if (parents.includes(value)) return { $: "opaque", value: "cycle" }
      if (isBaggage(value, parents)) return { $: "opaque", value: "instance" }
      if (++walk.objects > maxObjects) throw new RangeError(`a value holds more than ${maxObjects} objects`)
      if (parents.length >= maxDepth) throw new RangeError(`a value nests deeper than ${maxDepth} levels`)
      parents.push(value)
      const json = encodeObject(value, (child) => encodeIn(walk, child))
      parents.pop()
      const methods = walk.withMethods && Instance.is(json) ? Instance.methodsOf(value, json) : []
      return methods.length > 0 ? { ...(json as Json.JsonObject), methods } : json
    }
  }
}

/** Errors drag in sockets and whole clients. Of those, only the first levels help a reader. */
const isBaggage = (value: object, parents: ReadonlyArray<object>) => {
  if (parents.length < 3 || Array.isArray(value) || isPlain(value) || value instanceof Error) return false
  if (value instanceof Date || ArrayBuffer.isView(value)) return false
  const nearestError = parents.findLastIndex((parent) => parent instanceof Error)
  return nearestError >= 0 && parents.length - nearestError >= 3
}

const encodeObject = (value: object, child: (value: unknown) => Json.Json): Json.Json => {
  if (Array.isArray(value)) {
    // Not `map`, which keeps holes and subclasses, nor `Array.from`, which is several times slower.
    const items: Array<Json.Json> = []
    for (let index = 0; index < value.length; index++) items.push(child(value[index]))
    return items
  }
  if (isPlain(value)) {
    const fields = mapFields(value, child)
    return Object.hasOwn(fields, "$") ? { $: "entries", value: Object.entries(fields) } : fields
  }
  if (value instanceof Deferred) return value.json()
  if (value instanceof Tagged) return { ...value.tag, value: child(value.value) }
  if (value instanceof Secret) {
    return { $: "secret", origin: value.origin, ...(value.name && { name: value.name }), value: child(value.value) }
  }
  if (value instanceof Date) return { $: "date", value: value.toJSON() }
  if (value instanceof ArrayBuffer) return { ...Body.encode(new Uint8Array(value)), as: "ArrayBuffer" }
  if (ArrayBuffer.isView(value)) {
    const body = Body.encode(new Uint8Array(value.buffer, value.byteOffset, value.byteLength))
    const as = Buffer.isBuffer(value) ? "Buffer" : value.constructor.name
    return as === "Uint8Array" ? body : { ...body, as }
  }
  if (value instanceof Error) return encodeError(value, child)
  if (value instanceof Map) return { $: "map", value: Array.from(value, child) }
  if (value instanceof Set) return { $: "set", value: Array.from(value, child) }
  if (value instanceof URL) return { $: "url", value: value.href }
  if (value instanceof RegExp) return { $: "regexp", value: value.source, flags: value.flags }
  if (Redacted.isRedacted(value)) return { $: "redacted", value: child(Redacted.value(value)) }
  if (Option.isOption(value)) return Option.isSome(value) ? { $: "some", value: child(value.value) } : { $: "none" }
  if (Duration.isDuration(value)) {
    return { $: "duration", value: child(value.value._tag === "Nanos" ? value.value.nanos : Duration.toMillis(value)) }
  }
  if (DateTime.isDateTime(value)) {
    return DateTime.isZoned(value)
      ? { $: "zoned", value: DateTime.formatIsoZoned(value) }
      : { $: "utc", value: DateTime.formatIso(value) }
  }
  const opened = open(value)
  if (opened) return encodeObject(opened, child)
  return { $: "instance", class: Instance.nameOf(value), value: mapFields(value, child) }
}

const encodeError = (error: Error, child: (value: unknown) => Json.Json): Json.Json => {
  const { name: _name, message: _message, stack: _stack, ...fields } = mapFields(error, child)
  for (const key of ["cause", "errors", "code", "_tag"] as const) {
    if (key in error && !(key in fields)) fields[key] = child(Reflect.get(error, key))
  }
  return {
    $: "error",
    class: error.constructor.name,
    name: String(error.name),
    message: String(error.message),
    ...(typeof error.stack === "string" && { stack: error.stack }),
    value: fields
  }
}

export const isPlain = (value: object): boolean => {
  const prototype = Object.getPrototypeOf(value)
  return prototype === Object.prototype || prototype === null
}

const mapFields = <A, B>(source: object, f: (value: A) => B): Record<string, B> => {
  const fields: Record<string, B> = {}
  for (const key of Object.keys(source)) Json.put(fields, key, f((source as Record<string, A>)[key]!))
  return fields
}

export const decode = (json: Json.Json | undefined, options: Instance.Options = {}): unknown => {
  if (typeof json !== "object" || json === null) return json
  const child = (item: Json.Json | undefined) => decode(item, options)
  if (Json.isArray(json)) return json.map(child)
  if (!Object.hasOwn(json, "$")) return mapFields(json, child)
  const text = json["value"] as string
  const items = () => child(json["value"]) as Array<[string, unknown]>
  switch (json["$"]) {
    case "undefined":
      return undefined
    case "opaque":
      return text === "function" && options.lost ? () => options.lost!("a function") : undefined
    case "number":
      return Number(text)
    case "bigint":
      return BigInt(text)
    case "date":
      return new Date(text ?? NaN)
    case "bytes":
      return asView(Body.decode(json as Body.Body), json["as"])
    case "entries":
      return Object.fromEntries(items())
    case "map":
      return new Map(items())
    case "set":
      return new Set(items())
    case "url":
      return new URL(text)
    case "regexp":
      return new RegExp(text, json["flags"] as string)
    case "secret":
      return child(json["value"])
    case "redacted":
      return Redacted.make(child(json["value"]))
    case "some":
      return Option.some(child(json["value"]))
    case "none":
      return Option.none()
    case "duration":
      return Duration.fromInputUnsafe(child(json["value"]) as bigint | number)
    case "utc":
      return DateTime.makeUnsafe(text)
    case "zoned":
      return Option.getOrThrow(DateTime.makeZonedFromString(text))
    case "builtin":
      return Builtin.byName(json["class"])!.close(child(json["value"]))
    case "error":
    case "instance":
      return Instance.decode(json, mapFields(json["value"] as Json.JsonObject, child), options)
    default:
      throw new TypeError(`a value has the unknown tag ${JSON.stringify(json["$"])}`)
  }
}

const views = [
  Int8Array,
  Uint8ClampedArray,
  Int16Array,
  Uint16Array,
  Int32Array,
  Uint32Array,
  Float32Array,
  Float64Array,
  BigInt64Array,
  BigUint64Array,
  DataView
] as ReadonlyArray<new (buffer: ArrayBuffer) => ArrayBufferView>

const asView = (bytes: Uint8Array<ArrayBuffer>, as: Json.Json | undefined) => {
  if (as === "ArrayBuffer") return bytes.buffer
  if (as === "Buffer") return Buffer.from(bytes.buffer)
  const View = views.find((view) => view.name === as)
  return View ? new View(bytes.buffer) : bytes
}
