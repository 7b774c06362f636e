import { Data, ConfigProvider, Context, Effect, Layer, Logger, Metric, Tracer } from "effect"
import { App, CassetteStore, HonoApp, Recorder, Seams, StoreError } from "effect-cassette"
import { Hono } from "hono"
import { HTTPException } from "hono/http-exception"
import { validator } from "hono/validator"
import assert from "node:assert/strict"
import { test } from "node:test"
import { assertVerdict, program, record, replay, roundTrip, routes, start, until } from "./support/harness.ts"
import { answering, ask, Probe, seams } from "./support/probe.ts"

const statuses = routes((app) => {
  app.get("/status/:code", (c) => c.body(null, Number(c.req.param("code"))))
  app.get("/throw/:message", (c) => {
    throw new Error(c.req.param("message"))
  })
  app.get("/denied", () => {
    throw new HTTPException(403)
  })
  app.get("/slow", async (c) => c.text(await new Promise((resolve) => setTimeout(resolve, 120, "late"))))
  app.get("/keep", (c) => (Recorder.keep(), c.text("kept")))
  app.post("/private/:who", async (c) => (Recorder.omit(), c.text(await c.req.text(), 500)))
})

const keptOf = async (options, paths, init) => {
  const server = await start(statuses, options)
  for (const path of paths) await (await server.request(path, init)).text()
  return (await server.close()).map(({ input }) => new URL(input.url).pathname).toSorted((a, b) => a.localeCompare(b))
}

const startWith = (app, { env = {}, put = () => Effect.never, options, logs = [], above = Layer.empty }) =>
  App.start(
    app.pipe(
      Layer.provide(Recorder.layer(seams, answering().live, options)),
      Layer.provide(Layer.mock(CassetteStore, { name: "test", put })),
      Layer.provide([
        above,
        ConfigProvider.layer(ConfigProvider.fromEnvRecord(env)),
        Logger.layer([Logger.make(({ message }) => logs.push(message.join(" ")))])
      ])
    )
  )
const get = (server, path, headers) => server.fetch(new Request(`http://localhost${path}`, { headers }))

test("each policy keeps what it says", async () => {
  const paths = ["/status/200", "/status/404", "/status/503", "/denied", "/throw/x"]
  assert.deepEqual(await keptOf({}, [...paths, "/keep"]), ["/keep", "/status/503", "/throw/x"])
  assert.equal((await keptOf({ record: "always" }, paths)).length, 5)
  assert.deepEqual(await keptOf({ record: "never" }, [...paths, "/keep"]), [])
  assert.deepEqual(await keptOf({ record: "rate", rate: 0 }, paths), [])
  assert.equal((await keptOf({ record: "rate", rate: 1 }, paths)).length, 5)
  assert.deepEqual(await keptOf({ record: "slow", slowMs: 100 }, ["/slow"]), ["/slow"])
  assert.deepEqual(await keptOf({ record: "slow", slowMs: 60_000 }, ["/slow"]), [])
  assert.deepEqual(await keptOf({ record: ["error", (run) => run.status === 403] }, paths), [
    "/denied",
    "/status/503",
    "/throw/x"
  ])
  const share = (await keptOf({ record: "rate", rate: 0.5 }, Array(200).fill("/status/200"))).length
  assert.ok(share > 50 && share < 150, `${share} of 200`)
})

test("the header policy needs the token, and does not store it", async () => {
  const options = { record: "header", token: "open-sesame-1234" }
  const withToken = (token) => ({ headers: { "x-cassette-token": token } })
  assert.deepEqual(await keptOf(options, ["/throw/x"], withToken("guess")), [])
  const { file } = await record(statuses, { ...options, path: "/status/200", init: withToken(options.token) })
  assert.ok(!file.includes(options.token))
})

test("`never` leaves the live services unwrapped", async () => {
  const { live } = answering()
  let seen
  const app = HonoApp.layer(Effect.map(Probe, (probe) => ((seen = probe), new Hono())))
  await (await start(app, { seams, live, record: "never" })).close()
  assert.equal(seen, Context.get(await Effect.runPromise(Effect.scoped(Layer.build(live))), Probe))
})

test("a bad setting fails at startup and says what it must be", async () => {
  const cases = [
    [{ env: { CASSETTE_RECORD: "alwys" } }, /CASSETTE_RECORD is "alwys", but must be one or more of never, error/],
    [{ options: { record: "errors" } }, /option "record"/],
    [{ env: { CASSETTE_RECORD: "never,error" } }, /cannot be combined/],
    [{ env: { CASSETTE_RECORD: "header" } }, /needs CASSETTE_TOKEN/],
    [{ env: { CASSETTE_RECORD: "rate" } }, /needs CASSETTE_RATE/],
    [{ env: { CASSETTE_RATE: "10" } }, /from 0 to 1/],
    [{ env: { CASSETTE_MAX_EFFECTS: "many" } }, /CASSETTE_MAX_EFFECTS/],
    [{ env: { CASSETTE_BODIES: "no" } }, /true or false/]
  ]
  for (const [setup, message] of cases) await assert.rejects(startWith(statuses, setup), { message })
})

test("a cassette says what happened, where and in which release", async () => {
  const app = routes((app, run) => {
    app.use(async (c, next) => (c.set("tenant", "acme"), next()))
    app.post(
      "/shops/:shop/items",
      validator("json", (json) => json),
      async () => {
        Recorder.annotate("plan", { seats: 3 })
        await run(Effect.logWarning("about to fail"))
        throw new TypeError("no stock", { cause: new Error("sold out") })
      }
    )
  })
  const traceId = "4bf92f3577b34da6a3ce929d0e0e4736"
  const headers = {
    "x-request-id": "r/1",
    traceparent: `00-${traceId}-00f067aa0ba902b7-01`,
    "content-type": "application/json"
  }
  const { cassette } = await roundTrip(app, {
    path: "/shops/tea/items?page=2",
    init: { method: "POST", headers, body: '{ "n":  1 }' },
    release: "1.2.3",
    variables: ["tenant"]
  })
  const { input, outcome, notes } = cassette
  assert.deepEqual([cassette.id, cassette.release, cassette.traceId], ["r/1", "1.2.3", traceId])
  assert.deepEqual(
    [input.route, input.params, input.body.data.text],
    ["/shops/:shop/items", { shop: "tea" }, '{ "n":  1 }']
  )
  assert.match(outcome.error.stack, /recorder\.test\.ts/)
  assert.equal(outcome.error.value.cause.message, "sold out")
  assert.deepEqual(
    notes.map(({ kind, name, value }) => [kind, name, value]),
    [
      ["annotation", "plan", { seats: 3 }],
      ["log", "warn", ["about to fail"]],
      ["validated", "json", { n: 1 }],
      ["variable", "tenant", "acme"]
    ]
  )
})

test("an error that escapes the app is kept, and still escapes", async () => {
  const app = HonoApp.layer(Effect.succeed({ fetch: () => Promise.reject(new RangeError("escaped")) }))
  const server = await start(app)
  await assert.rejects(server.request("/"), RangeError)
  const [cassette] = await server.close()
  assert.equal(cassette.outcome.error.message, "escaped")
  assertVerdict(await replay(app, cassette), "reproduced")
})

test("a route that opts out leaves its method, route and status", async () => {
  const init = { method: "POST", body: "diagnosis", headers: { "x-patient": "seven" } }
  const { file, cassette } = await record(statuses, { path: "/private/seven?q=seven", init })
  assert.doesNotMatch(file, /seven|diagnosis/)
  assert.deepEqual(
    [cassette.input.method, cassette.input.route, cassette.outcome.response.status],
    ["POST", "/private/:who", 500]
  )
  assertVerdict(await replay(statuses, cassette), "refused")
})

test("200 requests in flight each get their own effects", async () => {
  const app = routes((app, run) =>
    app.get("/:n", async (c) => {
      const n = c.req.param("n")
      return c.json(
        await run(Effect.all([ask(`a${n}`), Effect.andThen(ask(`b${n}`), ask(`c${n}`))], { concurrency: 2 }))
      )
    })
  )
  const probe = answering((question) => new Promise((resolve) => setTimeout(resolve, Math.random() * 20, question)))
  const server = await start(app, { ...probe, record: "always" })
  await Promise.all(
    Array.from({ length: 200 }, async (_, n) => server.request(`/${n}`, { headers: { "x-request-id": `${n}` } }))
  )
  const cassettes = await server.close()
  assert.equal(new Set(cassettes.map(({ id }) => id)).size, 200)
  for (const cassette of cassettes) {
    const answers = cassette.ledger.filter((entry) => entry.seam === "probe").map((entry) => entry.value)
    assert.deepEqual(
      answers,
      ["a", "b", "c"].map((letter) => letter + cassette.id)
    )
    assertVerdict(await replay(app, cassette, probe), "reproduced")
  }
})

test("past a limit the request is unharmed, and the cassette is refused with the setting to raise", async () => {
  const big = "x".repeat(3 * 1024 * 1024)
  const cyclic = {}
  cyclic.self = cyclic
  const trap = {
    get boom() {
      throw new Error("getter")
    }
  }
  const length = (effect) => program(Effect.map(effect, (value) => value.length ?? 0))
  const cases = [
    [length(Effect.replicateEffect(ask(1), 2001)), answering(), "2001", /2000 effects.*CASSETTE_MAX_EFFECTS/],
    [length(ask(1)), answering(() => big), `${big.length}`, /CASSETTE_MAX_EFFECT_BYTES/],
    [length(ask(1)), answering(() => cyclic), "0", /cyclic/],
    [length(ask(1)), answering(() => trap), "0", /getter/],
    [
      routes((app) => app.post("/", async (c) => c.json((await c.req.text()).length))),
      { init: { method: "POST", body: big } },
      `${big.length}`,
      /CASSETTE_MAX_BODY_BYTES/
    ]
  ]
  for (const [app, options, expected, reason] of cases) {
    const { text, cassette } = await record(app, options)
    assert.equal(text, expected)
    const replayed = await replay(app, cassette, options)
    assertVerdict(replayed, "refused")
    assert.match(replayed.report.reason, reason)
  }
})

test("a cut response compares as a prefix", async () => {
  const sending = (text) => routes((app) => app.get("/", (c) => c.text(text)))
  const { text, cassette } = await roundTrip(sending("abcdefgh"), { maxBodyBytes: 4 })
  assert.deepEqual([text, cassette.outcome.response.body.text], ["abcdefgh", "abcd"])
  assertVerdict(await replay(sending("abcdXXXX"), cassette), "reproduced")
  assertVerdict(await replay(sending("abXdefgh"), cassette), "mismatch")
})

test("what the app does to an answer afterwards is not recorded", async () => {
  const app = program(Effect.map(ask(1), (rows) => (rows[0].n++, rows)))
  const { cassette } = await roundTrip(
    app,
    answering(() => [{ n: 1 }])
  )
  assert.deepEqual(cassette.ledger[0].value, [{ n: 1 }])
})

test("work that outlives the response stays on the ledger, and its failure is kept", async () => {
  const app = routes((app, run) =>
    app.get("/", (c) => {
      const audit = Effect.andThen(Effect.sleep(5), Effect.andThen(ask("audit"), Effect.die(new Error("late"))))
      c.executionCtx.waitUntil(run(audit))
      return c.text("accepted", 202)
    })
  )
  const server = await start(app, answering())
  const waited = []
  await server.fetch(new Request("http://localhost/"), {}, { waitUntil: (work) => waited.push(work.catch(() => {})) })
  await until(() => waited.length === 2)
  await Promise.all(waited)
  assert.equal(server.files.length, 1, "the runtime was asked to wait for the write")
  const [cassette] = await server.close()
  assert.deepEqual([cassette.outcome.response.status, cassette.outcome.error.message], [202, "late"])
  assertVerdict(await replay(app, cassette, answering()), "reproduced")
})

test("work that never ends is cut off after `lingerMs`, and the rest replays", async () => {
  const polling = Effect.forever(Effect.andThen(ask("poll"), Effect.sleep(5)))
  const app = program(Effect.asVoid(Effect.forkDetach(Effect.timeoutOption(polling, 300))))
  const { cassette } = await roundTrip(app, { ...answering(), lingerMs: 30 })
  assert.match(cassette.omitted[0].fix, /CASSETTE_LINGER_MS/)
})

test("a storm with the store stalled cannot push out a rare failure", async () => {
  const stored = []
  const open = Promise.withResolvers()
  const put = (cassette) =>
    Effect.as(
      Effect.promise(() => open.promise.then(() => stored.push(cassette))),
      { key: "k", size: 1 }
    )
  const server = await startWith(statuses, { put })
  const dropped = () => Effect.runSync(Metric.value(Recorder.metrics.dropped)).count
  const before = dropped()
  for (let n = 0; n < 5000; n++) {
    assert.equal((await get(server, n === 2500 ? "/throw/rare" : `/throw/timeout-${n}`)).status, 500)
  }
  open.resolve()
  await server.close()
  assert.equal(stored.filter(({ outcome }) => outcome.error.message === "rare").length, 1)
  assert.ok(stored.length >= 11 && stored.length <= 14, `${stored.length} kept`)
  assert.equal(dropped() - before, 5000 - stored.length)
})

test("a store that fails or hangs costs cassettes, never requests", async () => {
  const logs = []
  const failing = await startWith(statuses, { logs, put: () => Effect.fail(new StoreError({ message: "disk full" })) })
  assert.equal(await (await get(failing, "/throw/x")).text(), "failed")
  await failing.close()
  const hanging = await startWith(statuses, { logs, options: { record: "always", queueSize: 2, flushMs: 20 } })
  for (let n = 0; n < 10; n++) assert.equal((await get(hanging, "/status/200")).status, 200)
  await hanging.close()
  assert.deepEqual(logs, ["cassette not stored: StoreError: disk full", "cassette: closed with 2 not yet stored"])
})

test("a policy that throws does not reach the client", async () => {
  const logs = []
  const server = await startWith(statuses, { logs, options: { record: () => assert.fail("bad policy") } })
  assert.equal((await get(server, "/status/200")).status, 200)
  await server.close()
  assert.match(logs[0], /bad policy/)
})

test("a stored cassette is announced by a log line, a hook and its span", async () => {
  const [logs, pointers, spans] = [[], [], []]
  const tracer = Tracer.make({ span: (options) => spans[spans.push(new Tracer.NativeSpan(options)) - 1] })
  const server = await startWith(program(Effect.withSpan(Effect.die("boom"), "work")), {
    logs,
    above: Layer.succeed(Tracer.Tracer, tracer),
    put: () => Effect.succeed({ key: "a/b", size: 12 }),
    options: { onStored: (pointer) => pointers.push(pointer) }
  })
  await get(server, "/", { "x-request-id": "abc" })
  await server.close()
  assert.deepEqual(pointers, [{ id: "abc", store: "test", key: "a/b", size: 12, status: 500, route: "GET /*" }])
  assert.deepEqual(logs, [`cassette stored ${JSON.stringify(pointers[0])}`])
  assert.equal(spans[0].attributes.get("cassette.id"), "abc")
})

test("a recorder that is built without a boot says how to start it", async () => {
  const layer = Layer.provide(Recorder.layer(Seams.make(), Layer.empty), Layer.mock(CassetteStore, { name: "test" }))
  await assert.rejects(Effect.runPromise(Effect.scoped(Layer.build(layer))), /App\.start/)
})

test("a storm does not hide a failure that differs only in its cause, tag, field or line", async () => {
  class Declined extends Data.TaggedError("Declined") {}
  const [here, there] = [
    () => new TypeError("no id"),
    // On a line of its own.
    () => new TypeError("no id")
  ]
  const pairs = [
    ["timeout", "division by zero"].map((text) => () => new Error("Query failed", { cause: new Error(text) })),
    ["22012", "42P01"].map((code) => () => Object.assign(new Error("Query failed"), { code })),
    ["GatewayDown", "NoAddress"].map((reason) => () => new Declined({ reason })),
    [here, there]
  ]
  for (const [common, rare] of pairs) {
    const server = await start(
      routes((app) => app.get("/", (c) => Promise.reject((c.req.query("rare") ? rare : common)())))
    )
    for (let sent = 0; sent < 60; sent++) await server.request("/")
    await server.request("/?rare=yes", { headers: { "x-request-id": "rare" } })
    const ids = (await server.close()).map(({ id }) => id)
    assert.deepEqual([ids.length, ids.includes("rare")], [11, true], String(rare))
  }
})

test("slow runs are throttled as failures are", async () => {
  const server = await start(program(Effect.void), { record: ["error", "slow"], slowMs: 0 })
  for (let sent = 0; sent < 30; sent++) await server.request("/")
  assert.equal((await server.close()).length, 10)
})

test("the route is the endpoint's, whatever a middleware before it looks like", async () => {
  const token = "q8Zr41mKp0XvB7nLw2Ty"
  for (const middleware of [(...args) => args[1](), (c) => c.text("down", 503)]) {
    const app = routes((app) => app.use(middleware).get("/magic/:token", (c) => c.text("failed", 500)))
    const { cassette, file } = await record(app, { path: `/magic/${token}` })
    assert.deepEqual([cassette.input.route, file.includes(token)], ["/magic/:token", false])
  }
})
