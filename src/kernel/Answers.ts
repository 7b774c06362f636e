/** What a user may say about the arguments and answers of a call, as an `Operation`. */
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Builtin from "../cassette/Builtin.ts"
import * as Json from "../cassette/Json.ts"
import * as Value from "../cassette/Value.ts"
import * as Arguments from "./Arguments.ts"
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
  const tagged = value instanceof Value.Tagged ? value : Value.open(value)
  if (tagged) {
    const { tag, value: content } = tagged
    const within = (part: unknown) => mark(part, path, name)
    const inParts = tag["$"] === "builtin" && Builtin.byName(tag["class"])!.inParts
    return new Value.Tagged(tag, inParts ? (content as Array<unknown>).map(within) : within(content))
  }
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

/** Without secrets, and without what only describes a value: an error's stack, and that an instance is partial. */
const identify = (json: Json.Json): Json.Json => {
  if (Json.isArray(json)) return json.map(identify)
  if (!Json.isObject(json)) return json
  if (json["$"] === "secret") return "(secret)"
  const fields = Object.entries(json).filter(([key]) => !("$" in json && (key === "stack" || key === "partial")))
  return Object.fromEntries(fields.map(([key, field]) => [key, identify(field)]))
}

/** To look for fields on every array would slow every seam, so only a result and its own fields are looked at. */
const withArrayFields = (result: unknown): unknown => {
  const one = (value: unknown) => (Array.isArray(value) && Value.open(value)) || value
  if (!Json.isObject(result) || !Value.isPlain(result) || !Object.values(result).some(Array.isArray)) return one(result)
  return Object.fromEntries(Object.entries(result).map(([key, field]) => [key, one(field)]))
}

/** What the Schema does not describe, such as a rejection of another kind, is kept under this key. */
const other = "~other"

const codec = (schema: Schema.Codec<any, any> | undefined): Codec<any, unknown> => {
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
  const hideArgs = marker(secret, "args")
  return {
    seam,
    name,
    describe: (args) => hideArgs(Arguments.readable(args)),
    identify,
    value: {
      store(value, args) {
        const stored: any = success.store(value, args)
        return stored?.[other] === undefined ? hide(withArrayFields(stored)) : { [other]: hide(value) }
      },
      revive: (stored, args) => success.revive(stored, args)
    },
    error: codec(options.error),
    classes: options.classes
  }
}
