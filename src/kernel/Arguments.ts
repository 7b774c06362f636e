/** What is stored of the arguments of a user's own seam: all that can be read at once, alike on every runtime. */
import * as Option from "effect/Option"
import { EventEmitter } from "node:events"
import * as Instance from "../cassette/Instance.ts"
import * as Json from "../cassette/Json.ts"
import * as Value from "../cassette/Value.ts"
import * as Kind from "./Kind.ts"

/** Stored in place of an object, such as a handle, that stands for something behind a seam. */
export const aliases: WeakMap<object, unknown> = new WeakMap()

const opaque = (what: string) => new Value.Tagged({ $: "opaque" }, what)

const symbolsOf = (value: object) =>
  Object.getOwnPropertySymbols(value).filter((key) => Object.prototype.propertyIsEnumerable.call(value, key))

const privates = new WeakMap<object, boolean>()

/** Only its source tells that a class has #private fields. */
const hasPrivates = (Class: unknown): boolean => {
  if (typeof Class !== "function") return false
  if (!privates.has(Class)) {
    privates.set(
      Class,
      /\.#/.test(Function.prototype.toString.call(Class)) || hasPrivates(Object.getPrototypeOf(Class))
    )
  }
  return privates.get(Class)!
}

/** The fields of an instance, and whether it has more to it. */
const stateOf = (value: any, name: string): [fields: object, isPartial: boolean] => {
  if (name === "AbortSignal") return [{}, false]
  // Runtimes add a charset or a boundary to a type, and only some give a name to a Blob in a form.
  if (name === "Blob") return [{ name: value.name || "blob", type: value.type.split(";")[0], size: value.size }, true]
  if (name === "Request") {
    const { method, url } = value
    const headers = new Headers([...value.headers].filter(([key]) => key !== "content-type"))
    return [{ method, url, headers }, method !== "GET" && method !== "HEAD"]
  }
  // The fields of loggers, streams and clients change as they work.
  if (value instanceof EventEmitter || Instance.isNative(value)) return [{}, true]
  const fields = Object.fromEntries(Object.entries(value))
  const hides = Object.keys(fields).length === 0 || symbolsOf(value).length > 0 || hasPrivates(value.constructor)
  if (!hides || typeof value.toJSON !== "function") return [fields, hides]
  const json = value.toJSON()
  return [{ ...fields, ...(Json.isObject(json) && Value.isPlain(json) ? json : { toJSON: json }) }, false]
}

/** Never throws. Arguments that cannot be walked stay as they are, and the ledger says why it cannot keep them. */
export const readable = (args: unknown): unknown => {
  const parents: Array<object> = []
  let objects = 0

  const read = (value: any): unknown => {
    if (typeof value === "symbol") return String(value)
    if (Object(value) !== value) return value
    if (aliases.has(value)) return aliases.get(value)
    if (typeof value === "function") return Kind.isCallback(value) ? value : `class ${value.name}`
    if (value === console) return opaque("console")
    if (parents.includes(value)) return opaque("cycle")
    if (++objects > Value.maxObjects || parents.length > Value.maxDepth) throw new RangeError()
    parents.push(value)
    const copy = readObject(value)
    parents.pop()
    return copy
  }

  const readFields = (value: any) => {
    const fields = {}
    for (const key of Object.keys(value)) Json.put(fields, key, read(value[key]))
    for (const key of symbolsOf(value)) Json.put(fields, `[${String(key)}]`, read(value[key]))
    return fields
  }

  const readObject = (value: object): unknown => {
    if (Array.isArray(value)) return Array.from(value, read)
    if (Value.isPlain(value) && !Instance.isRevived(value)) return readFields(value)
    if (value instanceof Map) return new Map(Array.from(value, ([key, item]) => [read(key), read(item)]))
    if (value instanceof Set) return new Set(Array.from(value, read))
    if (Option.isOption(value)) return Option.map(value, read)
    const opened = Value.open(value)
    if (opened) return new Value.Tagged(opened.tag, read(opened.value))
    if (Kind.hasTag(value)) return value
    if (Kind.isCallback(value)) return opaque("effect")
    const name = Instance.nameOf(value)
    const [fields, isPartial] = stateOf(value, name)
    return new Value.Tagged({ $: "instance", class: name, ...(isPartial && { partial: true }) }, readFields(fields))
  }

  try {
    return read(args)
  } catch {
    return args
  }
}
