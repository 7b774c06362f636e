import { getRequestListener } from "@hono/node-server"
import { Clock, Config, Effect, Exit, Layer, Random, Schedule } from "effect"
import { App, HonoApp, Replayer } from "effect-cassette"
import { Hono } from "hono"
import assert from "node:assert/strict"
import { mkdtemp, readFile, rm, stat, writeFile } from "node:fs/promises"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { test } from "node:test"
import { fileURLToPath } from "node:url"
import * as Stock from "../src/kernel/Stock.ts"
import { assertVerdict, program, record, replay, roundTrip, routes } from "./support/harness.ts"
import { answering, ask, seams } from "./support/probe.ts"
import { serve } from "./support/serve.ts"

const probe = answering()
const kinds = ({ report }) => report.differences.map(({ kind }) => kind)

/** Records `before` and replays `after`. */
const change = async (before, after, options = probe) =>
  replay(after, (await record(before, options)).cassette, options)

test("equal calls get their answers in turn, and one too many is exhausted", async () => {
  let count = 0
  const times = (n) => program(Effect.replicateEffect(ask("next"), n))
  const { cassette, replayed } = await roundTrip(
    times(2),
    answering(() => ++count)
  )
  assert.deepEqual(await replayed.response.json(), [1, 2])
  const again = await replay(times(3), cassette, probe)
  assert.match(again.report.differences[0].message, /exhausted/)
})

test("distinct calls may come in another order", async () => {
  const both = (names) =>
    program(
      Effect.map(Effect.forEach(names, ask, { concurrency: 2 }), (all) => all.toSorted((a, b) => a.localeCompare(b)))
    )
  assertVerdict(await change(both(["a", "b"]), both(["b", "a"])), "reproduced")
})

test("a changed call is reported where it differs, and is not given the unused answer", async () => {
  const replayed = await change(program(ask({ user: 1 })), program(ask({ user: 2 })))
  assertVerdict(replayed, "diverged")
  const [{ kind, path, expected, actual }] = replayed.report.differences
  assert.deepEqual([kind, path, expected, actual], ["changed", "$.user", 1, 2])
})

test("a miss that the app swallows, and a dropped call, outrank a matching outcome", async () => {
  const swallowed = await change(program(Effect.void), program(Effect.ignoreCause(ask("extra"))))
  const dropped = await change(program(Effect.asVoid(ask("audit"))), program(Effect.void))
  assert.deepEqual([kinds(swallowed), kinds(dropped)], [["new"], ["unplayed"]])
  assertVerdict(swallowed, "diverged")
  assertVerdict(dropped, "diverged")
})

test("another outcome names the status, the header and the path in the body, but not ambient headers", async () => {
  const answer = (status, headers, json) => routes((app) => app.get("/", (c) => c.json(json, status, headers)))
  const replayed = await change(
    answer(200, { date: "a", "x-plan": "free" }, { items: [{ n: 1 }], z: 1 }),
    answer(201, { date: "b", "x-plan": "paid" }, { z: 1, items: [{ n: 2 }] })
  )
  assertVerdict(replayed, "mismatch")
  assert.deepEqual(
    replayed.report.differences.map(({ kind, path }) => [kind, path]),
    [
      ["status", undefined],
      ["header", "x-plan"],
      ["body", "$.items[0].n"]
    ]
  )
})

test("another error behind the same 500 is a mismatch", async () => {
  const failing = (error) => program(Effect.fail(error))
  const cases = [
    [new TypeError("a"), new TypeError("b")],
    [new TypeError("a"), new RangeError("a")],
    [new Error("a", { cause: new Error("b") }), new Error("a", { cause: new Error("c") })],
    [
      { _tag: "Declined", reason: "funds" },
      { _tag: "Declined", reason: "fraud" }
    ]
  ]
  for (const [before, after] of cases) assert.deepEqual(kinds(await change(failing(before), failing(after))), ["error"])
})

test("a call that was cut off replays as cut off, and a longer timeout is not the same run", async () => {
  const silent = answering(() => new Promise(() => {}))
  const within = (millis) => program(Effect.timeout(ask("slow"), millis))
  const { cassette } = await roundTrip(within(5), silent)
  assert.equal(cassette.ledger.find((entry) => entry.seam === "probe").interrupted, "caller")
  assertVerdict(await replay(within(60_000), cassette, silent), "diverged")
})

test("a timeout that is added and does not fire changes nothing", async () => {
  assertVerdict(await change(program(ask(1)), program(Effect.timeout(ask(1), "1 minute"))), "reproduced")
})

test("an hour's backoff replays in virtual time", async () => {
  let now = 0
  const stock = Clock.Clock.defaultValue()
  const clock = Object.assign(Object.create(stock), {
    currentTimeMillisUnsafe: () => now,
    sleep: () =>
      Effect.andThen(
        Effect.yieldNow,
        Effect.sync(() => void (now += 3_600_000))
      )
  })
  const failing = Effect.flatMap(ask("try"), Effect.fail)
  const app = program(
    Effect.andThen(
      Effect.ignore(Effect.retry(failing, { schedule: Schedule.spaced("1 hour"), times: 2 })),
      Clock.currentTimeMillis
    )
  )
  const { text } = await roundTrip(app, { seams, live: Layer.merge(probe.live, Layer.succeed(Clock.Clock, clock)) })
  assert.equal(text, "7200000")
})

test("a replay that cannot finish says what it was waiting for", async () => {
  const silent = answering(() => new Promise(() => {}))
  const waiting = await change(program(Effect.race(ask("slow"), Effect.sleep(2))), program(ask("slow")), silent)
  assert.match(waiting.report.differences.find(({ kind }) => kind === "stuck").message, /waiting for probe\.ask "slow"/)
  const retrying = await change(program(Effect.void), program(Effect.forever(Effect.ignoreCause(ask("new")))))
  assert.deepEqual(kinds(retrying).slice(0, 2), ["new", "stuck"])
})

const booting = (boot) => HonoApp.layer(Effect.map(boot, (value) => new Hono().get("/", (c) => c.json(value ?? null))))

test("the boot is replayed from its own ledger, and one that cannot finish diverges", async () => {
  const { cassette } = await roundTrip(booting(ask("warm-up")), probe)
  assert.equal(cassette.boot.at(-1).value, "warm-up")
  for (const boot of [ask("other"), Config.String("NEW_SETTING")]) {
    const replayed = await replay(booting(boot), cassette, probe)
    assertVerdict(replayed, "diverged")
    assert.match(replayed.report.differences[0].message, /boot.*(other|NEW_SETTING)/)
  }
})

test("a background worker waits until the replay closes", async () => {
  const worker = Effect.forever(
    Effect.ensuring(Effect.andThen(Effect.sleep(1), ask("poll")), Effect.ignore(ask("release")))
  )
  await roundTrip(booting(Effect.asVoid(Effect.forkScoped(worker))), probe)
})

test("the replay layer answers an effect that is composed by hand, and fails on a miss", async () => {
  const { cassette } = await record(
    program(ask("price")),
    answering(() => 450)
  )
  const layer = Replayer.layer(seams, cassette)
  assert.equal(await Effect.runPromise(Effect.provide(ask("price"), layer)), 450)
  assert.ok(Exit.hasDies(await Effect.runPromiseExit(Effect.provide(Effect.ignoreCause(ask("other")), layer))))
  const server = await App.start(Layer.provide(program(ask("price")), layer))
  assert.equal(await (await server.fetch(new Request(cassette.input.url))).text(), "450")
  await server.close()
})

const readSomething = () => readFile(fileURLToPath(import.meta.url))

test("work that no seam sees wins its race against a timer that fired only afterwards", async () => {
  const timer = () => new Promise((resolve) => setTimeout(resolve, 300, "timeout"))
  const app = routes((app) =>
    app.get("/", async (c) => c.text(await Promise.race([readSomething().then(() => "work"), timer()])))
  )
  assert.equal((await roundTrip(app)).text, "work")
})

test("a call that a handler leaves behind such work is recorded, and its replay stays offline", async () => {
  let hits = 0
  const upstream = await serve(() => new Response(null, { status: 200 + ++hits }))
  const app = routes((app) =>
    app.get("/", (c) => {
      void stat(".").then(() => fetch(upstream.url))
      return c.text("failed", 500)
    })
  )
  const { replayed } = await roundTrip(app).finally(upstream.close)
  assert.deepEqual([hits, replayed.calls.map(({ op }) => op)], [1, ["request"]])
})

test("a new loop that waits for the clock comes to an end", async () => {
  const spinning = (millis) =>
    routes((app) =>
      app.get("/", (c) => {
        for (const clock of [Date, performance]) for (const end = clock.now() + millis; clock.now() < end;);
        return c.text("done")
      })
    )
  for (const before of [spinning(0), routes((app) => app.get("/", (c) => c.text("done")))]) {
    assertVerdict(await change(before, spinning(500)), "reproduced")
  }
})

test("parallel branches resume in their recorded order, so each draws its own id", async () => {
  const branch = (name) => Effect.andThen(ask(name), Random.next)
  const app = program(Effect.all({ slow: branch("slow"), fast: branch("fast") }, { concurrency: 2 }))
  const delayed = (name) => new Promise((resolve) => setTimeout(resolve, name === "slow" ? 200 : 1))
  const { text, cassette, replayed } = await roundTrip(app, answering(delayed))
  const { slow, fast } = await replayed.response.json()
  const draws = cassette.ledger.filter(({ seam }) => seam === "random").map(({ value }) => value)
  assert.deepEqual([{ slow, fast }, draws], [JSON.parse(text), [fast, slow]])
})

test("a fetched response is recorded after Hono's Node adapter has swapped the global Response", async () => {
  const { Request, Response: Stock } = globalThis
  const upstream = await serve(() => new Stock("native"))
  getRequestListener(() => Stock.error())
  try {
    const app = routes((app) =>
      app.get("/", async (c) => {
        const response = await fetch(upstream.url)
        return c.text(await response.text())
      })
    )
    assert.equal((await roundTrip(app)).text, "native")
  } finally {
    await upstream.close()
    for (const [name, value] of Object.entries({ Request, Response: Stock }))
      Object.defineProperty(globalThis, name, { value })
  }
})

test("a new call that comes one turn of the event loop after the response diverges", async () => {
  const app = (isChanged) =>
    routes((hono, run) =>
      hono.get("/", async (c) => {
        await run(ask("first"))
        if (isChanged) Stock.immediately(() => void run(ask("late")).catch(() => {}))
        return c.text("ok")
      })
    )
  assertVerdict(await change(app(false), app(true)), "diverged")
})

test("work that no seam sees gets a turn of the event loop for each answer", async () => {
  const app = program(
    Effect.promise(async () => {
      let turns = 0
      let isDone = false
      const count = () => isDone || (turns++, Stock.immediately(count))
      count()
      for (let timer = 0; timer < 20; timer++) await new Promise((wake) => setTimeout(wake, 1))
      isDone = true
      return turns >= 20
    })
  )
  assert.equal((await roundTrip(app)).text, "true")
})

test("verify gives each file of a long corpus its own verdict, in order", async () => {
  const app = program(ask("question"))
  const files = {
    reproduced: (await record(app, probe)).file,
    diverged: (await record(program(ask("another")), probe)).file,
    refused: "{"
  }
  const verdicts = Array.from({ length: 150 }, (_, n) => Object.keys(files)[n % 3])
  const folder = await mkdtemp(join(tmpdir(), "cassette-verify-"))
  try {
    await Promise.all(
      verdicts.map((verdict, n) => writeFile(join(folder, `${1000 + n}.cassette.json`), files[verdict]))
    )
    const { results } = await Effect.runPromise(Replayer.verify(Replayer.make(app, seams), [folder]))
    assert.deepEqual(
      results.map(({ verdict }) => verdict),
      verdicts
    )
  } finally {
    await rm(folder, { recursive: true })
  }
})
