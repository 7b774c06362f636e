import {
  Clock,
  Config,
  ConfigProvider,
  Deferred,
  Effect,
  Hash,
  Layer,
  Logger,
  Pool,
  Queue,
  Random,
  Semaphore,
  Tracer
} from "effect"
import { App, HonoApp, Seams } from "effect-cassette"
import { SecureRandom, layerWebCrypto } from "effect/crypto/SecureRandom"
import assert from "node:assert/strict"
import { AsyncLocalStorage } from "node:async_hooks"
import { execFileSync } from "node:child_process"
import nodeCrypto from "node:crypto"
import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import net from "node:net"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { test } from "node:test"
import { promisify } from "node:util"
import OpenAI from "openai"
import { plain } from "./support/globals/cases.ts"
import { assertVerdict, program, record, replay, roundTrip, routes, start } from "./support/harness.ts"
import { current, root, run, runtimes } from "./support/runtimes.ts"
import { serve } from "./support/serve.ts"

const answering = (work) => routes((app, runner) => app.all("*", async (c) => c.json((await work(c, runner)) ?? null)))
const sleep = (millis) => new Promise((wake) => setTimeout(wake, millis))

for (const [name, { app }] of Object.entries(plain)) {
  test(`${name} replay to the byte`, async () => {
    const { response, text } = await roundTrip(app)
    assert.equal(response.status, 200, text)
  })
}

test("timers do in a recording what they do without one", async () => {
  const words = (text) =>
    JSON.parse(text)
      .filter((seen) => typeof seen === "string")
      .toSorted()
  await using stock = await App.start(plain.timers.app)
  const expected = words(await (await stock.fetch(new Request("http://localhost"))).text())
  assert.deepEqual(expected, ["AbortError", "TimeoutError", "again", "again", "immediate", "promisified", "turn"])
  assert.deepEqual(words((await record(plain.timers.app)).text), expected)
})

const references = () =>
  [
    [Date, Date.now, Date.prototype.constructor, performance.now, process.hrtime, process.hrtime.bigint, Math.random],
    [setTimeout, setInterval, setImmediate, clearTimeout, AbortSignal.timeout, fetch, console.log, WebSocket],
    [crypto.randomUUID, crypto.subtle.sign, nodeCrypto.scrypt, nodeCrypto.Hash.prototype.digest],
    [net.Socket.prototype.connect, Object.getOwnPropertyDescriptor(process, "env").value]
  ].flat()

test("nothing stays patched after the last app closes, even one that fails to boot", async () => {
  const stock = references()
  const [first, second] = [await start(plain.clocks.app), await start(plain.clocks.app)]
  await first.close()
  assert.notEqual(Date, stock[0])
  await second.close()
  assert.deepEqual(references(), stock)

  const broken = HonoApp.layer(Effect.die(new Error("no boot")))
  await assert.rejects(start(broken), /no boot/)
  assertVerdict(await replay(broken, (await record(plain.clocks.app)).cassette), "diverged")
  assert.deepEqual(references(), stock)
})

test("callbacks whose answers were held keep the user's async context", async () => {
  const { stdout, stderr } = await run(current, ["test/support/globals/contexts.ts"])
  const [stock, recorded] = stdout.trim().split("\n")
  assert.equal(JSON.parse(stock).length, 8, stderr)
  assert.match(stock, /abort in a a/)
  assert.equal(recorded, stock)
})

test("outside a run the patched globals pass for the stock ones", async () => {
  const shapes = () =>
    references()
      .slice(0, -1)
      .map(({ name, length }) => [name, length])
  const [stock, env, earlier] = [shapes(), process.env, new Date()]
  const server = await start(plain.clocks.app)
  try {
    assert.deepEqual(shapes(), stock)
    assert.equal(process.env, env)
    class Deadline extends Date {}
    assert.ok(earlier instanceof Date && new Deadline() instanceof Deadline && new Deadline(5).getTime() === 5)
    assert.equal(new Date().constructor, Date)
    assert.deepEqual([typeof Date(), new Date(undefined).getTime(), Date.UTC(1970)], ["string", NaN, 0])
    assert.equal(await promisify(setTimeout)(1, "value"), "value")
    const timer = setTimeout(assert.fail, 1)
    assert.equal(timer.unref().hasRef(), false)
    clearTimeout(timer.ref().refresh())
    await sleep(3)
  } finally {
    await server.close()
  }
})

test("a stub that a test puts over fetch is recorded, and is there again afterwards", async () => {
  const stock = fetch
  const stub = (globalThis.fetch = async () => new Response("stubbed"))
  try {
    assert.equal((await roundTrip(answering(async () => (await fetch("http://127.0.0.1/")).text()))).text, '"stubbed"')
    assert.equal(fetch, stub)
  } finally {
    globalThis.fetch = stock
  }
})

test("an app with the globals off records none of them, while another app has them on", async () => {
  const other = await start(plain.clocks.app)
  const seams = Seams.without(Seams.make(), "globals")
  const app = answering(
    () => [Date.now(), Math.random(), crypto.randomUUID(), process.env.ANY, nodeCrypto.hash("md5", "")].length
  )
  assert.deepEqual((await roundTrip(app, { seams }).finally(other.close)).cassette.ledger, [])
})

test("an interval from the boot goes on ticking, and can be cleared after the app has closed", async () => {
  let [ticks, interval] = [0]
  const ticked = Promise.withResolvers()
  const app = routes((hono) => {
    interval = setInterval(() => ++ticks === 3 && ticked.resolve(), 1)
    hono.get("/", (c) => c.text("ok"))
  })
  const { cassette } = await record(app)
  await ticked.promise
  clearInterval(interval)
  const before = ticks
  assertVerdict(await replay(app, cassette), "reproduced")
  await sleep(5)
  assert.equal(ticks, before)
})

test("a timer that the recording does not have fires in virtual time, and diverges", async () => {
  const { cassette } = await record(answering(() => {}))
  const replayed = await replay(
    answering(() => sleep(3_600_000)),
    cassette
  )
  assertVerdict(replayed, "diverged")
  assert.match(replayed.report.differences[0].call, /setTimeout 3600000/)
})

test("a million draws of Math.random make a small cassette, and are uniform", async () => {
  const app = answering(() => {
    let sum = 0
    for (let draw = 0; draw < 1_000_000; draw++) sum += Math.random()
    return sum / 1_000_000
  })
  const { cassette, text } = await roundTrip(app)
  assert.ok(cassette.ledger.length <= 101)
  assert.ok(Math.abs(Number(text) - 0.5) < 0.01, text)
})

test("the draw that Effect makes to hash an object is not the app's", async () => {
  const app = (hashed) => answering(() => (Hash.hash(hashed), Math.random()))
  const [warm, cold] = [() => {}, () => {}]
  Hash.hash(warm)
  assertVerdict(await replay(app(cold), (await record(app(warm))).cassette), "reproduced")
  assertVerdict(await replay(app(warm), (await record(app(() => {}))).cassette), "reproduced")
})

test("process.env replays its reads, its keys and its writes, and a replay leaves the real one alone", async () => {
  process.env.SHOP_MODE = "strict"
  const app = answering(() => {
    const before = [process.env.SHOP_MODE, "SHOP_MODE" in process.env, "SHOP_UNSET" in process.env]
    process.env.SHOP_PORT = "8080"
    return [
      ...before,
      { ...process.env }.SHOP_MODE,
      Number(process.env.SHOP_PORT),
      globalThis.Deno?.env.get("SHOP_MODE") ?? "strict"
    ]
  })
  const { cassette, text } = await record(app)
  assert.deepEqual(JSON.parse(text), ["strict", true, false, "strict", 8080, "strict"])
  delete process.env.SHOP_MODE
  delete process.env.SHOP_PORT
  assertVerdict(await replay(app, cassette), "reproduced")
  assert.equal(process.env.SHOP_PORT, undefined)
})

test("a variable that was not read in the recording is a miss, unless it is the runtime's own", async () => {
  const { cassette } = await record(answering(() => {}))
  assertVerdict(
    await replay(
      answering(() => process.env.NEW_FLAG && null),
      cassette
    ),
    "diverged"
  )
  assertVerdict(
    await replay(
      answering(() => process.env.FORCE_COLOR && null),
      cassette
    ),
    "reproduced"
  )
})

test("a child process inherits the environment in a recording", async () => {
  process.env.CHILD_MODE = "inherited"
  const app = answering(() => String(execFileSync("sh", ["-c", "printf $CHILD_MODE"], { env: { ...process.env } })))
  assert.equal((await record(app)).text, '"inherited"')
  delete process.env.CHILD_MODE
})

test("console lines are printed, kept as notes and never compared", async () => {
  const [stock, printed] = [console.warn, []]
  console.warn = (...values) => printed.push([...values, Date.now() > 0])
  try {
    const { cassette } = await record(answering(() => console.warn("low stock", { left: 2 })))
    assert.deepEqual(printed, [["low stock", { left: 2 }, true]])
    assert.deepEqual(cassette.ledger, [])
    assert.deepEqual(
      cassette.notes.map(({ name, value }) => [name, value]),
      [["warn", ["low stock", { left: 2 }]]]
    )
    assertVerdict(
      await replay(
        answering(() => {}),
        cassette
      ),
      "reproduced"
    )
  } finally {
    console.warn = stock
  }
})

test("100 concurrent requests of a plain app, with races and timers, each replay and hold only their own calls", async () => {
  const upstream = await serve(
    async (request) => (await sleep(Math.random() * 8), new Response(new URL(request.url).search))
  )
  const user = new AsyncLocalStorage<string>()
  const get = async (step) => (await fetch(`${upstream.url}/?user=${user.getStore()}&step=${step}`)).text()
  const app = answering((c) =>
    user.run(c.req.query("user"), async () => {
      const ids = []
      const winner = await Promise.race([get("race"), sleep(Math.random() * 60).then(() => "timeout")])
      await Promise.all([1, 2, 3].map(async (step) => ids.push([await get(step), crypto.randomUUID(), Date.now()])))
      const inTimer = await new Promise((give) => setTimeout(() => give(user.getStore()), 1))
      return {
        winner,
        ids,
        inTimer,
        inImmediate: await new Promise((give) => setImmediate(() => give(user.getStore())))
      }
    })
  )
  const server = await start(app, { record: "always" })
  await Promise.all(
    Array.from({ length: 100 }, async (_, index) => {
      const { inTimer, inImmediate } = await (await server.request(`/?user=${index}`)).json()
      assert.deepEqual([inTimer, inImmediate], [String(index), String(index)])
    })
  )
  await server.stored(100).finally(upstream.close)
  for (const cassette of await server.close()) {
    const users = cassette.ledger.flatMap(({ seam, args }) =>
      seam === "http" ? new URL(args.url).searchParams.get("user") : []
    )
    assert.deepEqual(users, Array(4).fill(new URL(cassette.input.url).searchParams.get("user")))
    assertVerdict(await replay(app, cassette), "reproduced")
  }
})

test("an SDK that calls fetch replays with its retry, its jitter and its timeout", async () => {
  let calls = 0
  const upstream = await serve(() =>
    ++calls === 1
      ? new Response("", { status: 503, headers: { "retry-after-ms": "5" } })
      : Response.json({ id: "model-1" })
  )
  const app = routes((hono) => {
    const client = new OpenAI({ apiKey: "not-a-real-key", baseURL: upstream.url })
    hono.get("/", async (c) => c.json(await client.models.retrieve("model-1")))
  })
  assert.equal((await roundTrip(app).finally(upstream.close)).text, '{"id":"model-1"}')
  assert.equal(calls, 2)
})

/** Sends concurrent requests, and checks that each cassette holds the one id that its request drew. */
const assertAttributed = async (app) => {
  const server = await start(app, { record: "always" })
  await Promise.all(Array.from({ length: 20 }, async () => (await server.request("/")).text()))
  await server.stored(20)
  for (const { ledger, outcome } of await server.close()) {
    const drawn = ledger.filter(({ op }) => op === "Math.random").map(({ value }) => JSON.stringify(value))
    assert.deepEqual(drawn, [outcome.response.body.text])
  }
}

test("work in a custom thenable belongs to its request", () =>
  assertAttributed(
    answering(async () => {
      await sleep(1)
      // oxlint-disable-next-line unicorn/no-thenable
      return { then: (give) => give(Math.random()) }
    })
  ))

test("work in a TCP connect callback belongs to its request", async () => {
  const { port, close } = await serve(() => new Response())
  const connect = (give) => {
    const socket = net.connect(port, "127.0.0.1", () => (give(Math.random()), socket.destroy()))
  }
  await assertAttributed(answering(() => new Promise(connect))).finally(close)
})

test("a fiber that another request wakes stays in its own run", async () => {
  const pause = Effect.promise(() => sleep(1))
  const draw = Effect.sync(() => Math.random())
  const sharing = {
    Semaphore: Effect.map(Semaphore.make(1), (semaphore) => semaphore.withPermit(Effect.andThen(pause, draw))),
    Pool: Effect.map(Pool.make({ acquire: Effect.void, size: 2 }), (pool) =>
      Effect.scoped(Pool.get(pool).pipe(Effect.andThen(pause), Effect.andThen(draw)))
    ),
    Deferred: Effect.map(Deferred.make(), (open) =>
      Effect.race(Deferred.await(open), Effect.andThen(pause, Deferred.succeed(open, true))).pipe(Effect.andThen(draw))
    ),
    Queue: Effect.map(
      Effect.tap(Queue.unbounded(), (queue) => Queue.offer(queue, 1)),
      (queue) =>
        Queue.take(queue).pipe(Effect.andThen(pause), Effect.andThen(draw), Effect.ensuring(Queue.offer(queue, 1)))
    )
  }
  for (const make of Object.values(sharing)) await assertAttributed(Layer.unwrap(Effect.map(make, program)))
})

test("a logger and a tracer that only production has shift neither the clock nor the draws", async () => {
  let [time, reads] = [1_700_000_000_000, 0]
  const stock = Date.now
  const read = () => void (reads += Math.sign(Date.now() + Math.random() + crypto.randomUUID().length))
  class Exported extends Tracer.NativeSpan {
    end(...args) {
      read()
      super.end(...args)
    }
  }
  const telemetry = Layer.merge(
    Logger.layer([Logger.make(read)]),
    Layer.succeed(Tracer.Tracer, Tracer.make({ span: (options) => (read(), new Exported(options)) }))
  )
  const step = Effect.gen(function* () {
    yield* Effect.log("a step")
    return [Date.now(), Math.random(), yield* Clock.currentTimeMillis, (yield* Clock.Clock).currentTimeMillisUnsafe()]
  }).pipe(Effect.withSpan("step"))
  const app = program(Effect.all([step, step, step]))
  Date.now = () => ++time
  const { cassette } = await record(Layer.provide(app, telemetry)).finally(() => (Date.now = stock))
  assert.equal(reads, 9)
  assertVerdict(await replay(Layer.provide(app, Logger.layer([])), cassette), "reproduced")
})

test("Clock, Random, SecureRandom and Config keep one contract live, recording and replaying", async () => {
  const live = ConfigProvider.layer(ConfigProvider.fromEnv({ env: { SHOP_PORT: "8080", SHOP_MODE: "strict" } }))
  const contract = Effect.gen(function* () {
    const [before, secure] = [yield* Clock.currentTimeMillis, yield* SecureRandom]
    yield* Effect.sleep(5)
    const die = yield* Random.nextIntBetween(1, 6)
    return {
      slept: (yield* Clock.currentTimeMillis) - before >= 4,
      timedOut: (yield* Effect.flip(Effect.timeout(Effect.never, 1)))._tag,
      die: Number.isInteger(die) && die >= 1 && die <= 6,
      bytes: (yield* secure.randomBytes(20)).length,
      badSize: (yield* Effect.exit(Effect.suspend(() => secure.randomBytes(-1))))._tag,
      uuid: /^[\da-f-]{14}4[\da-f-]{21}$/.test(yield* secure.uuidV4()),
      shuffled: (yield* secure.shuffle(["a", "b", "c"])).toSorted(),
      port: yield* Config.Int("SHOP_PORT"),
      nested: yield* Config.nested(Config.String("MODE"), "SHOP"),
      fallback: yield* Config.withDefault(Config.Int("UNSET"), 3),
      missing: (yield* Effect.flip(Config.String("UNSET")))._tag
    }
  })
  const expected = await Effect.runPromise(Effect.provide(contract, [live, layerWebCrypto]))
  assert.deepEqual([expected.slept, expected.die, expected.uuid, expected.port], [true, true, true, 8080])
  const { text, replayed } = await roundTrip(program(contract), { live })
  assert.deepEqual(JSON.parse(text), expected)
  assert.deepEqual(await replayed.response.json(), expected)
})

const output = async (...args) => {
  const { code, stdout, stderr } = await run(...args)
  assert.equal(code, 0, stderr)
  return JSON.parse(stdout)
}

test("with the preload, references that were saved at import are recorded or fenced", async () => {
  const flag = current === "node" ? "--import" : "--preload"
  assert.deepEqual(await output(current, [flag, `${root}src/preload.ts`, "test/support/globals/saved.ts"]), {
    verdicts: ["reproduced", "diverged"],
    calls: 1
  })
})

test("this runtime's cassettes replay on the others", async () => {
  const script = "test/support/globals/across.ts"
  const folder = mkdtempSync(join(tmpdir(), "globals-"))
  try {
    const cassettes = await output(current, [script, "record"])
    writeFileSync(join(folder, "all.json"), JSON.stringify(cassettes))
    for (const other of Object.keys(runtimes).filter((runtime) => runtime !== current)) {
      const verdicts = await output(other, [script, "replay", join(folder, "all.json")])
      assert.equal(verdicts.length, cassettes.length)
      assert.equal(verdicts.filter((verdict) => verdict !== "reproduced").join("\n"), "")
    }
  } finally {
    rmSync(folder, { recursive: true })
  }
})
