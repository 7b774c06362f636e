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

/** The methods and getters that `instance` would lose if it came back without its class. */
export const methodsOf = (instance: object, json: Json.JsonObject): Array<string> => {
  const kept = instance instanceof Error ? Data.Error.prototype : Object.prototype
  const names = new Set<string>()
  for (let prototype = instance; (prototype = Object.getPrototypeOf(prototype));) {
    for (const [name, { get, value }] of Object.entries(Object.getOwnPropertyDescriptors(prototype))) {
      if ((get || typeof value === "function") && !(name in kept) && !(name in (json["value"] as {}))) names.add(name)
    }
  }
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
    Object.defineProperty(instance, method, { get: () => lost!(`${json["class"] as string}.${method}`) })
  }
  return instance
}
