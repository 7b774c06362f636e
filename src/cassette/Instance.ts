/** Brings errors and instances of classes back from their stored form. */
import * as Data from "effect/Data"
import * as Json from "./Json.ts"

export type Class = abstract new (...args: never) => object

export interface Options {
  /** Errors and instances of these classes get their prototype back, as standard errors do. */
  readonly classes?: ReadonlyArray<Class> | undefined
  /** Called when the app uses code that was part of the value, and that no cassette can hold. */
  readonly lost?: ((what: string) => never) | undefined
}

export const is = (json: Json.Json): json is Json.JsonObject =>
  Json.isObject(json) && (json["$"] === "error" || json["$"] === "instance")

const standardErrors = [Error, TypeError, RangeError, SyntaxError, ReferenceError, URIError, EvalError, AggregateError]

const natives = new Set([
  "AbortSignal",
  "Blob",
  "File",
  "Request",
  "Response",
  "ReadableStream",
  "WritableStream",
  "CryptoKey"
])

/** Its state is the runtime's, whose own functions accept nothing in its place. */
export const isNative = (value: any): boolean => natives.has(value[Symbol.toStringTag])

/** The names of those that came back without their class, which the app may pass on as arguments. */
const revived = new WeakMap<object, string>()

export const isRevived = (value: object): boolean => revived.has(value)

/** Runtimes and servers have subclasses of their own for native types, and to Bun a File is a Blob. */
export const nameOf = (value: any): string =>
  revived.get(value) ??
  (isNative(value) ? value[Symbol.toStringTag].replace("File", "Blob") : (value.constructor?.name ?? ""))

const symbols = new Map(
  [Symbol.iterator, Symbol.asyncIterator, Symbol.toPrimitive].map((key) => [key.description!, key])
)

/** What `instance` inherits, and would lose if it came back without its class. */
export const methodsOf = (instance: object, json: Json.JsonObject): Array<string> => {
  const isError = instance instanceof Error
  const names = new Set<string>()
  for (let prototype = instance; (prototype = Object.getPrototypeOf(prototype)) && prototype !== Object.prototype;) {
    for (const [name, { get, value }] of Object.entries(Object.getOwnPropertyDescriptors(prototype))) {
      const isKept = isError
        ? name in Data.Error.prototype || !(get || typeof value === "function")
        : name === "constructor"
      if (!isKept && !Object.hasOwn(json["value"] as {}, name)) names.add(name)
    }
  }
  for (const [name, key] of symbols) if (!isError && key in instance) names.add(name)
  return [...names]
}

export const decode = (json: Json.JsonObject, fields: Record<string, unknown>, options: Options): object => {
  const { classes = [], lost } = options
  const { name, message, stack } = json as Record<string, string>
  if (json["class"] === "DOMException") return new DOMException(message, name)
  const known = [...classes, ...standardErrors].find((candidate) => candidate.name === json["class"])
  const isError = json["$"] === "error"
  const instance: object = isError
    ? Reflect.construct(Error, [], known ?? ("_tag" in fields ? Data.Error : Error))
    : Object.create(known?.prototype ?? Object.prototype)

  // Defined, not assigned: the class may have a getter of the same name.
  const define = (key: string, value: unknown, enumerable: boolean) =>
    Object.defineProperty(instance, key, { value, enumerable, writable: true, configurable: true })
  if (isError) for (const [key, text] of Object.entries({ name, message, stack })) define(key, text, false)
  for (const [key, value] of Object.entries(fields)) define(key, value, key !== "cause" || !isError)
  for (const method of (!known && lost && (json["methods"] as Array<string> | undefined)) || []) {
    Object.defineProperty(instance, symbols.get(method) ?? method, {
      get: () => lost!(`${json["class"] as string}.${method}`)
    })
  }
  if (!known && !isError) revived.set(instance, json["class"] as string)
  return instance
}
