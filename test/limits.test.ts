// The rows of docs/limits.md that no other test covers.
import { Config, Effect } from "effect"
import { Recorder } from "effect-cassette"
import assert from "node:assert/strict"
import { test } from "node:test"
import { gzipSync } from "node:zlib"
import { assertVerdict, program, record, replay, roundTrip, routes, start } from "./support/harness.ts"
import { answering, ask } from "./support/probe.ts"

const nested = (levels, core = 0) => Array.from({ length: levels }).reduce((inner) => ({ inner }), core)
const asking = program(Effect.as(ask(1), "done"))

test("a value may nest 100 levels and hold a million objects", async () => {
  await roundTrip(
    asking,
    answering(() => nested(100))
  )
  const doubling = Array.from({ length: 60 }).reduce((half) => [half, half], [])
  const cases = [
    [nested(101), /100 levels/],
    [new Set([doubling]), /1000000 objects/],
    [doubling, /maxEffectBytes/]
  ]
  for (const [value, reason] of cases) {
    const probe = answering(() => value)
    const { text, cassette } = await record(asking, probe)
    assert.equal(text, '"done"')
    assert.match((await replay(asking, cassette, probe)).report.reason, reason)
  }
})

test("long notes and a long id are cut, and the run replays", async () => {
  const noting = program(Effect.sync(() => [1, 2, 3].forEach((n) => Recorder.annotate(`${n}`, "a ".repeat(50_000)))))
  const { cassette } = await roundTrip(noting, { init: { headers: { "x-request-id": "i".repeat(300) } } })
  assert.deepEqual([cassette.id.length, cassette.notes.length], [256, 2])
  assert.match(cassette.omitted[0].what, /rest of the log/)
})

test("a body that nests too deep to walk is compared, and keeps no named secret", async () => {
  const echo = routes((app) => app.post("/", async (c) => c.text(await c.req.text())))
  for (const levels of [99, 101, 200, 20_000]) {
    const body = `${'{"inner":'.repeat(levels)}{"password":"hunter2-hunter2"}${"}".repeat(levels)}`
    const headers = { "content-type": "application/json" }
    const { file } = await roundTrip(echo, { init: { method: "POST", headers, body } })
    assert.ok(!file.includes("hunter2"), `at ${levels} levels`)
  }
})

test("a small body that inflates past 32 MiB cannot be searched for secrets, and is not stored", async () => {
  const body = gzipSync(Buffer.alloc(33 * 1024 * 1024))
  const headers = { "content-encoding": "gzip" }
  const echo = routes((app) => app.post("/", async (c) => c.body(await c.req.arrayBuffer(), 200, headers)))
  const server = await start(echo, { record: "always" })
  const response = await server.request("/", { method: "POST", headers, body })
  assert.deepEqual(Buffer.from(await response.arrayBuffer()), body)
  assert.deepEqual(await server.close(), [])
})

test("reads and timers that are dropped are no difference", async () => {
  const reads = Effect.sync(() => [Math.random(), Date.now(), clearTimeout(setTimeout(() => {}, 60_000))])
  const { cassette } = await record(program(Effect.as(Effect.all([Config.option(Config.String("PLAN")), reads]), 1)))
  assertVerdict(await replay(program(Effect.succeed(1)), cassette), "reproduced")
})

test("a body that is handed to a new Request by name is recorded", async () => {
  const move = (request) => new Request(request, { method: "POST", body: request.body, duplex: "half" })
  const moving = routes((app) => app.post("/", async (c) => c.text(await move(c.req.raw).text())))
  assert.equal((await roundTrip(moving, { init: { method: "POST", body: "moved" } })).text, "moved")
})
