/** What a user may say about the arguments and answers of a call, as an `Operation`. */
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Json from "../cassette/Json.ts"
import * as Value from "../cassette/Value.ts"
import type { Codec, Operation } from "./Operation.ts"

export interface Options {
  /** For the result, or each item of a stream. Data, dates, bytes, `Option` and the like need none. */
  readonly success?: Schema.Codec<any, any> | undefined
  readonly error?: Schema.Codec<any, any> | undefined
  /** Errors and instances of these classes get their prototype back. */
  readonly classes?: ReadonlyArray<Value.Class> | undefined
  /** Such as `args.1`, `result` or `result.users.*.pin`. A secret argument is not compared. */
  readonly secret?: ReadonlyArray<`${"args" | "result"}${"" | `.${string}`}`> | undefined
}

type Path = ReadonlyArray<string>

/** A copy of `value` with the parts at `path` marked. */
const mark = (value: unknown, path: Path, name: string): unknown => {
  if (value === undefined || value === null || value instanceof Value.Secret) return value
  const [step, ...rest] = path
  if (step === undefined) return new Value.Secret(value, "seam", name)
  if (typeof value !== "object") return value
  if (Option.isOption(value)) return Option.map(value, (inner) => mark(inner, path, name))
  const child = (key: string, field: unknown) => (step === "*" || step === key ? mark(field, rest, name) : field)
  if (Array.isArray(value)) return value.map((item, index) => child(String(index), item))
  if (value instanceof Map) return new Map(Array.from(value, ([key, item]) => [key, child(String(key), item)]))
  if (value instanceof Set) return new Set(mark([...value], path, name) as Array<unknown>)
  const fields = Object.entries(value).map(([key, field]) => [key, child(key, field)])
  return fields.length === 0 ? value : Object.setPrototypeOf(Object.fromEntries(fields), Object.getPrototypeOf(value))
}

const marker = (secret: ReadonlyArray<string>, root: "args" | "result") => {
  const paths = secret.map((text) => text.split(".")).filter(([first]) => first === root)
  return (value: unknown) => paths.reduce((marked, path) => mark(marked, path.slice(1), path.join(".")), value)
}

const withoutMarked = (json: Json.Json): Json.Json => {
  if (Json.isArray(json)) return json.map(withoutMarked)
  if (!Json.isObject(json)) return json
  if (json["$"] === "secret") return "(secret)"
  return Object.fromEntries(Object.entries(json).map(([key, field]) => [key, withoutMarked(field)]))
}

/** What the Schema does not describe, such as a rejection of another kind, is kept under this key. */
const other = "~other"

export const codec = (schema: Schema.Codec<any, any> | undefined): Codec<any, unknown> => {
  if (schema === undefined) return { store: (value) => value, revive: (stored) => stored }
  const json = Schema.toCodecJson(schema)
  const encode = Schema.encodeUnknownOption(json)
  const decode = Schema.decodeUnknownSync(json)
  return {
    store: (value) => Option.getOrElse(encode(value), () => ({ [other]: value })),
    revive: (stored) => (Json.isObject(stored) && other in stored ? stored[other] : decode(stored))
  }
}

export const operation = (seam: string, name: string, options: Options): Operation => {
  const { secret = [] } = options
  const unknown = secret.find((path) => !/^(args|result)(\.[^.]+)*$/.test(path))
  if (unknown !== undefined) {
    throw new TypeError(`The secret "${unknown}" of ${seam}.${name} must be a path that starts with args or result.`)
  }
  const success = codec(options.success)
  const hide = marker(secret, "result")
  return {
    seam,
    name,
    describe: marker(secret, "args"),
    identify: withoutMarked,
    value: {
      store(value, args) {
        const stored: any = success.store(value, args)
        return stored?.[other] === undefined ? hide(stored) : { [other]: hide(value) }
      },
      revive: (stored, args) => success.revive(stored, args)
    },
    error: codec(options.error),
    classes: options.classes
  }
}
