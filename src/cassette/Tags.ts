/** What each tagged value must hold, so that whatever reads a cassette can rely on it, even after an edit. */
import * as Schema from "effect/Schema"
import { Body } from "./Body.ts"
import * as Builtin from "./Builtin.ts"
import * as Json from "./Json.ts"

const Text = Schema.String
const Present = Schema.Unknown
const Fields = Schema.Record(Text, Present)
const instance = { class: Text, value: Fields, methods: Schema.optionalKey(Schema.Array(Text)) }

const all = (tags: string, fields: Record<string, Schema.Codec<unknown>>) =>
  tags.split(" ").map((tag) => [tag, Schema.is(Schema.Struct(fields))] as const)

const checks = new Map<unknown, (json: unknown) => boolean>([
  ["bytes", Schema.is(Body)],
  ...all("undefined none file", {}),
  ...all("number bigint opaque url regexp utc zoned", { value: Text }),
  ...all("date duration some redacted", { value: Present }),
  ...all("entries map", { value: Schema.Array(Schema.Tuple([Present, Present])) }),
  ...all("set", { value: Schema.Array(Present) }),
  ...all("builtin", { class: Schema.Literals(Builtin.all.map(({ name }) => name)), value: Present }),
  ...all("instance", instance),
  ...all("error", { ...instance, name: Text, message: Text, stack: Schema.optionalKey(Text) }),
  ...all("secret", { origin: Text, name: Schema.optionalKey(Text), value: Present })
])

/** The path of the first value that does not hold what its tag promises. */
export const findMalformed = (json: Json.Json): Json.Path | undefined => {
  if (typeof json !== "object" || json === null) return undefined
  if ("$" in json && !checks.get(json["$"])?.(json)) return []
  for (const key of Object.keys(json)) {
    const child = (json as Json.JsonObject)[key]
    const path = typeof child === "object" && findMalformed(child)
    if (path) return [Json.isArray(json) ? Number(key) : key, ...path]
  }
  return undefined
}
