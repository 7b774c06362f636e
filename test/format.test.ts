import { Data, DateTime, Duration, Effect, Option, Result } from "effect"
import { Cassette } from "effect-cassette"
import * as fc from "fast-check"
import assert from "node:assert/strict"
import { test } from "node:test"
import { inspect } from "node:util"
import { gzipSync } from "node:zlib"
import { canonical } from "../src/cassette/Json.ts"
import { program, record, roundTrip } from "./support/harness.ts"
import { answering, ask } from "./support/probe.ts"

/** What the app sees on replay, when the live service answered `value`. */
const replayed = async (answer) => {
  const seen = []
  const app = program(Effect.map(Effect.result(ask("value")), (result) => void seen.push(Result.merge(result))))
  // A random number can pass for a card's.
  await roundTrip(app, { ...answering(answer), redact: { allow: ["card-number"] } })
  return seen[1]
}

const sample = () => record(program(ask({ name: "é" })), answering())
const refusal = (file) => {
  const result = Cassette.parse(file)
  assert.ok(Result.isFailure(result), "the file was accepted")
  return result.failure.message
}

test("values keep their type", async () => {
  const value = {
    big: -(2n ** 70n),
    date: new Date("2020-02-29T01:02:03.004Z"),
    bytes: [new Uint8Array([0xff, 0]), Buffer.from("text"), new Float64Array([1.5]), new Uint8Array([1]).buffer],
    missing: undefined,
    numbers: [NaN, Infinity, -Infinity, -0],
    collections: [new Map([[1n, new Set(["a"])]]), new URL("https://example.com/a?b")],
    effect: [Option.some(1), Option.none(), Duration.seconds(3), DateTime.makeUnsafe(0)],
    lookalike: { $: "bigint", value: "1" },
    text: "\ufeff\0\ud800",
    own: JSON.parse('{ "__proto__": { "polluted": true } }')
  }
  const back = await replayed(() => value)
  assert.deepEqual({ ...back, effect: back.effect.map(String) }, { ...value, effect: value.effect.map(String) })
  assert.equal({}.polluted, undefined)
  assert.ok(Number.isNaN((await replayed(() => new Date(NaN))).getTime()))
})

test("any plain value comes back equal", async () => {
  const key = fc.constantFrom("", "a b", "$", "value", "text", "__proto__", "toJSON")
  const anything = fc.anything({ key, withBigInt: true, withMap: true, withSet: true, withTypedArray: true })
  const values = await fc.sample(anything, { seed: 7, numRuns: 300 })
  // As text, because Bun's deepEqual trips over some of these even when they are equal.
  const show = (list) => list.map((value) => inspect(value, { depth: null }))
  assert.deepEqual(show(await replayed(() => values)), show(values))
})

test("errors keep their class, tag, fields and cause", async () => {
  class Declined extends Data.TaggedError("Declined") {}
  const error = await replayed(() =>
    Promise.reject(new Declined({ reason: "funds", cause: new RangeError("too low") }))
  )
  assert.ok(error instanceof Error)
  assert.deepEqual([error._tag, error.reason, error.cause.message], ["Declined", "funds", "too low"])
  assert.ok(error.cause instanceof RangeError)
})

test("a file as editors and formatters save it reads the same", async () => {
  const { file, cassette } = await sample()
  const sorted = (_, value) =>
    value?.constructor === Object
      ? Object.fromEntries(Object.entries(value).toSorted(([a], [b]) => a.localeCompare(b)))
      : value
  const saved = [
    `\ufeff${file}`,
    file.replaceAll("\n", "\r\n"),
    JSON.stringify(JSON.parse(file)),
    JSON.stringify(JSON.parse(file), sorted, "\t"),
    file.replaceAll("é", "\\u00e9"),
    gzipSync(file)
  ]
  for (const variant of saved) assert.deepEqual(Result.getOrThrow(Cassette.parse(variant)), cassette)
})

test("a file that cannot be trusted is refused with the cause", async () => {
  const { file } = await sample()
  const edited = (change) => JSON.stringify({ ...JSON.parse(file), ...change })
  assert.match(refusal(""), /empty/)
  assert.match(refusal(file.slice(0, -40)), /not valid JSON/)
  assert.match(refusal(file.replace("é", "e")), /checksum/)
  assert.match(refusal(edited({ format: 2 })), /format 2.*Upgrade/)
  assert.match(refusal(edited({ ledger: [{ seam: 1 }] })), /ledger/)
  assert.match(refusal('{ "log": {} }'), /not a cassette/)
  assert.match(refusal(Buffer.from(`\ufeff${file}`, "utf16le")), /not UTF-8/)
  assert.match(refusal(gzipSync(file).subarray(0, 50)), /unzipped/)
  assert.match(refusal(gzipSync(Buffer.alloc(33 * 1024 * 1024, " "))), /32 MiB/)
  assert.match(refusal(`{ "format": 1, "notes": ${"[".repeat(2000)}${"]".repeat(2000)} }`), /nests deeper/)
})

test("damage anywhere gives the same cassette or a refusal", async () => {
  const { file, cassette } = await sample()
  await fc.assert(
    fc.property(fc.nat(file.length), fc.nat(30), fc.oneof(fc.string(), fc.json()), (at, length, text) => {
      const result = Cassette.parse(file.slice(0, at) + text + file.slice(at + length))
      if (Result.isSuccess(result)) assert.deepEqual(result.success, cassette)
      else assert.equal(result.failure._tag, "Refused")
    }),
    { seed: 11, numRuns: 1500 }
  )
})

test("the checksum's text sorts keys as text, integers too", () => {
  const json = JSON.parse('{"b":[{"9":1,"10":2,"$":3}],"__proto__":{"z":null,"1a":"\\n"},"a":{}}')
  assert.equal(canonical(json), '{"__proto__":{"1a":"\\n","z":null},"a":{},"b":[{"$":3,"10":2,"9":1}]}')
})
