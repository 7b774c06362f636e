/** Plain JSON data, and the few things that every room does with it. */
import type * as Schema from "effect/Schema"

export type Json = Schema.Json
export type JsonObject = { readonly [key: string]: Json }
export type Path = ReadonlyArray<string | number>

export const isArray = (json: unknown): json is ReadonlyArray<Json> => Array.isArray(json)

export const isObject = (json: unknown): json is JsonObject =>
  typeof json === "object" && json !== null && !Array.isArray(json)

/** Assigns an own property, even one named `__proto__`. */
export const put = (target: object, key: string, value: unknown): void => {
  if (key === "__proto__") {
    Object.defineProperty(target, key, { value, enumerable: true, writable: true, configurable: true })
  } else {
    ;(target as Record<string, unknown>)[key] = value
  }
}

const withSortedKeys = (json: Json | undefined): Json | undefined => {
  if (typeof json !== "object" || json === null) return json
  if (isArray(json)) return json.map(withSortedKeys) as Json
  const keys = Object.keys(json).toSorted()
  const sorted = {}
  for (const key of keys) put(sorted, key, withSortedKeys(json[key]))
  // An object lists its integer keys first, and by value. Only digits and some punctuation sort before ":".
  const mayHaveIntegers = keys.length > 1 && keys[0]! < ":" && keys.some((key) => /^\d/.test(key))
  return mayHaveIntegers ? new Proxy(sorted, { ownKeys: () => keys }) : sorted
}

/** The same text for the same data, whatever the order of its keys. */
export const canonical = (json: Json | undefined): string => JSON.stringify(withSortedKeys(json) ?? null)

/** Whether two values are the same data, whatever the order of their keys. */
export const equals = (a: Json | undefined, b: Json | undefined): boolean => {
  if (typeof a !== "object" || typeof b !== "object" || a === null || b === null) return a === b
  if (isArray(a)) return isArray(b) && a.length === b.length && a.every((item, index) => equals(item, b[index]))
  if (isArray(b)) return false
  const keys = Object.keys(a)
  if (keys.length !== Object.keys(b).length) return false
  for (const key of keys) if (!Object.hasOwn(b, key) || !equals(a[key], b[key])) return false
  return true
}

export const nestsDeeperThan = (json: unknown, limit: number): boolean =>
  typeof json === "object" &&
  json !== null &&
  (limit === 0 || Object.values(json).some((child) => nestsDeeperThan(child, limit - 1)))

/** The data in `text`, or `undefined` when it is not JSON or nests too deep to walk. */
export const tryParse = (text: string): Json | undefined => {
  try {
    const json: Json = JSON.parse(text)
    return nestsDeeperThan(json, 100) ? undefined : json
  } catch {
    return undefined
  }
}

const keepDigits = (_key: string, value: unknown, context?: { readonly source?: string }) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) ? { $: "bigint", value: context?.source } : value

/** As `tryParse`, for comparing: integers that a double cannot tell apart keep their digits. */
export const tryParseExact = (text: string): Json | undefined => {
  const json = tryParse(text)
  return json !== undefined && /\d{16}/.test(text) ? JSON.parse(text, keepDigits) : json
}

/** `["items", 0, "a b"]` reads `$.items[0]["a b"]`. */
export const formatPath = (path: Path, root = "$"): string =>
  path.reduce<string>(
    (text, key) =>
      typeof key === "string" && /^[A-Za-z_][\w-]*$/.test(key) ? `${text}.${key}` : `${text}[${JSON.stringify(key)}]`,
    root
  )

export interface Change {
  readonly path: Path
  readonly expected: Json | undefined
  readonly actual: Json | undefined
}

/** Each place where two values differ in meaning. A tagged scalar, such as a date, is one place. */
export function* changes(expected: Json | undefined, actual: Json | undefined, path: Path = []): Generator<Change> {
  if (expected === actual) return
  if (isArray(expected) && isArray(actual)) {
    for (let index = 0; index < Math.max(expected.length, actual.length); index++) {
      yield* changes(expected[index], actual[index], [...path, index])
    }
  } else if (isObject(expected) && isObject(actual) && !isTagged(expected) && !isTagged(actual)) {
    for (const key of new Set([...Object.keys(expected), ...Object.keys(actual)])) {
      yield* changes(own(expected, key), own(actual, key), [...path, key])
    }
  } else if (!equals(expected, actual)) {
    yield { path, expected, actual }
  }
}

const own = (json: JsonObject, key: string) => (Object.hasOwn(json, key) ? json[key] : undefined)

const isTagged = (json: JsonObject) => typeof json["$"] === "string" && typeof json["value"] !== "object"
