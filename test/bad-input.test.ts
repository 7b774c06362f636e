import { Effect, Result } from "effect"
import { Cassette, Recorder, Replayer, Secrets } from "effect-cassette"
import * as fc from "fast-check"
import assert from "node:assert/strict"
import { readFileSync } from "node:fs"
import { test } from "node:test"
import * as Age from "../src/cli/Age.ts"
import { sections } from "../src/cli/Sections.ts"
import * as Page from "../src/viewer/Page.ts"
import { Library, seams } from "./fixtures/format-1/app.ts"
import { program, record, replay, roundTrip, routes, start } from "./support/harness.ts"
import { current, launch, root, runtimes } from "./support/runtimes.ts"

const fixture = (kind) => readFileSync(`${root}test/fixtures/format-1/${kind}.cassette.json`, "utf8")
const tags = ["bytes", "error", "instance", "secret", "entries", "bigint", "undefined", "unknown"]

/** All that the commands do with a cassette, short of replaying it. */
const display = (cassette, report) => {
  for (const section of Object.values(sections)) section.text(cassette, String)
  Page.render(cassette, report)
  Replayer.format(report)
  Secrets.scan(cassette)
}

const pathsIn = (json) =>
  typeof json === "object" && json !== null
    ? Object.keys(json).flatMap((key) => [[key], ...pathsIn(json[key]).map((path) => [key, ...path])])
    : []

const strangeValues = fc.oneof(
  fc.constantFrom(undefined, null, "", "a b\n", -1, 0.5, 1e15, [], [null], {}),
  fc.constant(JSON.parse('{ "__proto__": { "polluted": true } }')),
  fc.record({ $: fc.constantFrom(...tags), value: fc.jsonValue({ maxDepth: 1 }) }, { requiredKeys: ["$"] })
)

for (const [kind, numRuns] of [
  ["request", 1200],
  ["job", 300]
]) {
  test(`a ${kind} that was changed and sealed again is refused, or is shown and gets a verdict`, async () => {
    const original = JSON.parse(fixture(kind))
    const changes = fc.tuple(fc.constantFrom(...pathsIn(original)), strangeValues)
    const attempt = async ([path, value]) => {
      const json = structuredClone(original)
      path.slice(0, -1).reduce((parent, key) => parent[key], json)[path.at(-1)] = value
      const parsed = Cassette.parse(JSON.stringify(json), { edited: true })
      if (Result.isFailure(parsed)) return "unreadable"
      const cassette = Result.getOrThrow(Cassette.parse(Cassette.stringify(parsed.success)))
      try {
        const { report } = await replay(Library, cassette, { seams })
        display(cassette, report)
        Replayer.diff(original, cassette)
        return report.verdict
      } catch (error) {
        return assert.fail(`With ${path.join(".")} = ${JSON.stringify(value)}: ${error.stack}`)
      }
    }
    // Together, because a run that cannot finish is waited for.
    const ends = await Promise.all((await fc.sample(changes, { seed: 5, numRuns })).map(attempt))
    for (const end of ["unreadable", "reproduced", "diverged"]) assert.ok(ends.includes(end), end)
    assert.equal({}.polluted, undefined)
  })
}

test("a request that imitates the format's tags is kept, shown and replayed", async () => {
  const echo = routes((app) =>
    app.post("/", async (c) => c.json([await c.req.json(), c.req.query()], 500, { $: c.req.header("$") }))
  )
  for (const $ of tags) {
    const headers = { $, "content-type": "application/json" }
    const server = await start(echo)
    await server.request(`/?$=${$}`, { method: "POST", headers, body: JSON.stringify({ $, in: { $ } }) })
    const [cassette] = await server.close()
    assert.ok(cassette, `The header "$: ${$}" cost the cassette.`)
    const { report, response } = await replay(echo, cassette)
    assert.deepEqual([report.verdict, response.headers.get("$")], ["reproduced", $])
    display(cassette, report)
  }
})

const textOf = (...pieces) => fc.string({ unit: fc.constantFrom(...pieces), maxLength: 8 })

test("an age is a number and a unit, and anything else is no number", async () => {
  const units = { s: 1, m: 60, h: 3600, d: 86_400, w: 604_800 }
  const texts = fc.oneof(textOf(..."0179.-e smhdwy\n".split(""), "__proto__"), fc.string())
  for (const text of await fc.sample(texts, { seed: 2, numRuns: 5000 })) {
    const age = Age.parse(text)
    if (!Number.isNaN(age)) assert.ok(age >= 0 && age === Number(text.slice(0, -1)) * (units[text.at(-1)] * 1000), text)
  }
  assert.deepEqual(["90s", "1.5h", "2w"].map(Age.parse), [90_000, 5_400_000, 1_209_600_000])
  for (const text of ["", "d", "-1d", "1e3s", "1d\n", "1 d", "1y"]) assert.ok(Number.isNaN(Age.parse(text)), text)
})

test("a JSON path in a rule is refused at startup, or gives a cassette that can be read", async () => {
  const app = routes((app) => app.post("/", async (c) => c.json(await c.req.json())))
  const init = { method: "POST", body: '{ "a": [{ "b": "one" }], "__proto__": { "b": "two" }, "constructor": 3 }' }
  const steps = textOf(
    ".a",
    ".b",
    "..b",
    ".*",
    "[*]",
    "[0]",
    '["a"]',
    ".__proto__",
    ".constructor",
    ..."$.[]\"' ".split("")
  )
  const ends = new Set()
  for (const path of await fc.sample(steps, { seed: 4, numRuns: 300 })) {
    await record(app, { init, redact: { mask: [`$${path}`] } }).then(
      ({ file }) => ends.add(file.includes("REDACTED") ? "masked" : "unmatched"),
      (error) => ends.add(error._tag === "SettingError" && /JSON path/.test(error.message) ? "refused" : error)
    )
  }
  assert.deepEqual(ends, new Set(["masked", "unmatched", "refused"]))
  assert.equal({}.b, undefined)
})

test("values that cannot be copied may be thrown and noted", async () => {
  const cyclic = { rows: [] }
  cyclic.rows.push(cyclic, cyclic)
  const getter = { get: () => assert.fail("a getter"), enumerable: true }
  const revoked = Proxy.revocable({}, {})
  revoked.revoke()
  const doubling = Array.from({ length: 60 }).reduce((half) => [half, half], [])
  const deep = Array.from({ length: 20_000 }).reduce((inner) => ({ inner }), {})
  const values = [cyclic, Object.defineProperty({}, "trap", getter), revoked.proxy, doubling, new Set([doubling]), deep]
  for (const value of values) {
    const failing = Effect.suspend(() => {
      Recorder.annotate("value", value)
      return Effect.die(new Error("the cause is strange", { cause: value }))
    })
    const { text, cassette } = await roundTrip(program(failing))
    assert.deepEqual([text, cassette.outcome.error.message], ["failed", "the cause is strange"])
  }
})

const skip = current !== "deno" && "Deno alone runs it, with a cap on its heap"

test("a small file that stands for a huge one is refused within 256 MiB of heap", { skip }, async () => {
  const capped = [...runtimes.deno, "--v8-flags=--max-old-space-size=256", "test/support/oversized.ts"]
  const { code, stdout, stderr } = await launch(capped).exited
  assert.equal(code, 0, stdout + stderr.slice(0, 500))
})
