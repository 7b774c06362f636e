import { Clock, Config, Effect, Exit, Layer, Random, Scope } from "effect"
import { Cassette, HttpSeam, Mailer, MailSeam, Replayer, Seams, SqlSeam } from "effect-cassette"
import { assertReplays } from "effect-cassette/testing"
import { SecureRandom } from "effect/crypto"
import { HttpClient, HttpClientResponse } from "effect/http"
import { SqlClient } from "effect/sql"
import { HTTPException } from "hono/http-exception"
import assert from "node:assert/strict"
import { after, test } from "node:test"
import { program, record, routes } from "./support/harness.ts"
import { sqlite } from "./support/sql/databases.ts"

const scope = Scope.makeUnsafe()
after(() => Effect.runPromise(Scope.close(scope, Exit.void)))

const sent = []
const upstream = (request) =>
  Effect.map(
    Effect.sleep(80),
    () => (
      sent.push(request.url),
      HttpClientResponse.fromWeb(
        request,
        Response.json({ rate: 7 }, { status: Number(request.url.split("=")[1]) || 200 })
      )
    )
  )
const services = await Effect.runPromise(Layer.buildWithScope(sqlite(), scope))
const live = Layer.mergeAll(
  Layer.succeedContext(services),
  Layer.succeed(Mailer.Mailer, { send: (message) => Effect.sync(() => sent.push(message)) }),
  Layer.succeed(HttpClient.HttpClient, HttpClient.make(upstream))
)
const seams = Seams.make(SqlSeam.make(), HttpSeam.make(), MailSeam.make())

const query = (text, ...params) => SqlClient.SqlClient.use((sql) => sql.unsafe(text, params))
const inTransaction = (effect) => SqlClient.SqlClient.use((sql) => sql.withTransaction(effect))
const rates = (send = HttpClient.get) => Effect.flatMap(send("http://rates.invalid/"), (response) => response.json)
const direct = (effect) => Effect.runPromise(Effect.provide(effect, services))
await direct(query("CREATE TABLE notes (body text)"))

const first = query("SELECT 1 AS one")
const buggy = program(Effect.andThen(first, Effect.die(new TypeError("the bug"))))
const { cassette } = await record(buggy, { seams, live })

const offline = (app) => Replayer.make(Effect.isEffect(app) ? program(app) : app, seams)
const update = (app, options, from = cassette) => Effect.runPromise(Replayer.update(offline(app), from, options))
const bodyOf = ({ outcome }) => (assert.ifError(outcome.error), JSON.parse(outcome.response.body.text))
const sources = ({ added }) => added.map(({ seam, op, source }) => `${seam}.${op} ${source}`)

test("calls that return no data are acknowledged, and nothing is sent even with a live layer", async () => {
  const mail = Mailer.Mailer.use((mailer) =>
    mailer.send({ from: "a@a.example", to: "b@a.example", subject: "Hi", text: "private words" })
  )
  const fixed = Effect.as(inTransaction(Effect.andThen(query("INSERT INTO notes VALUES (?)", "x"), mail)), "ok")
  const updated = await update(fixed, { live })
  assert.deepEqual(
    sources(updated),
    ["sql.begin", "sql.execute", "mail.send", "sql.commit"].map((call) => `${call} acknowledged`)
  )
  assert.deepEqual(
    updated.dropped.map(({ args }) => args.sql),
    ["SELECT 1 AS one"]
  )
  assert.deepEqual([sent, await direct(query("SELECT * FROM notes"))], [[], []])
  assert.doesNotMatch(Cassette.stringify(updated.cassette), /private words/)
  const { calls } = await assertReplays(offline(fixed), updated.cassette, { expectFixed: true })
  assert.equal(calls.find(({ seam }) => seam === "mail").args.subject, "Hi")
})

test("no row is invented, even for code that catches the failure", async () => {
  for (const text of [
    "SELECT 2",
    "INSERT INTO notes VALUES ('x') RETURNING body",
    "WITH a AS (SELECT 1) SELECT * FROM a"
  ]) {
    await assert.rejects(update(Effect.catchCause(query(text), () => Effect.succeed([]))), /A new call needs data/)
  }
  await assert.rejects(update(query("SELECT 2"), { answer: () => ({ value: { two: 2 } }) }), /must look like/)
})

test("a question does not quote a key from the app's source", async () => {
  const keyed = (path) => Effect.asVoid(HttpClient.get(`http://rates.invalid/${path}?api_key=q8Zr4mVx2Lp9Tk7Wb3Nc6Hd1`))
  const recorded = await record(program(keyed("old")), { seams, live })
  sent.length = 0
  await assert.rejects(
    update(keyed("new"), {}, recorded.cassette),
    ({ message }) => /needs data.*api_key/.test(message) && !message.includes("q8Zr")
  )
})

test("the user answers in turn, and what they give is redacted", async () => {
  const answers = [
    "same",
    { value: [{ name: "Ada", password: "hunter2-hunter2" }] },
    { value: { status: 200, body: { rate: 5 } } }
  ]
  const fixed = Effect.all([query("SELECT 1 AS one LIMIT 1"), query("SELECT * FROM users"), rates()])
  const updated = await update(fixed, { answer: () => answers.shift() })
  const [[one], [user], rate] = bodyOf(updated.cassette)
  assert.deepEqual([one, user.name, rate], [{ one: 1 }, "Ada", { rate: 5 }])
  assert.deepEqual(sources(updated), ["sql.execute user", "sql.execute user", "http.request user"])
  assert.doesNotMatch(JSON.stringify(updated), /hunter2/)
})

test("the live layer answers reads, under a timeout and in a transaction, and writes only by force", async () => {
  const reads = Effect.all([Effect.timeout(rates(), "10 millis"), inTransaction(query("SELECT 2 AS two"))])
  assert.deepEqual(bodyOf((await update(reads, { live })).cassette), [{ rate: 7 }, [{ two: 2 }]])
  assert.equal(sent.splice(0).length, 1)
  const insert = query("INSERT INTO notes VALUES ('forced') RETURNING body")
  for (const write of [
    rates(HttpClient.post),
    insert,
    query("WITH gone AS (DELETE FROM notes RETURNING 1) SELECT * FROM gone")
  ]) {
    await assert.rejects(update(write, { live }), /--force/)
  }
  assert.deepEqual(sent, [])
  await assert.rejects(update(query("SELECT * FROM absent"), { live }), /live service failed/)
  assert.deepEqual(sources(await update(insert, { live, force: true })), ["sql.execute live"])
  assert.deepEqual(
    (await direct(query("DELETE FROM notes RETURNING body"))).map(({ body }) => body),
    ["forced"]
  )
})

test("a live status that says the service failed is pinned only by force", async () => {
  const asking = (status) => Effect.map(HttpClient.get(`http://rates.invalid/?status=${status}`), (r) => r.status)
  for (const status of [401, 403, 429, 503])
    await assert.rejects(update(asking(status), { live }), new RegExp(`status was ${status}.*--force`))
  assert.equal(bodyOf((await update(asking(404), { live })).cassette), 404)
  assert.equal(bodyOf((await update(asking(503), { live, force: true })).cassette), 503)
  sent.length = 0
})

test("new timers, draws and settings are marked, and new clock readings follow the recording", async () => {
  const fixed = Effect.all([
    Clock.currentTimeMillis,
    Effect.sleep("1 hour"),
    Clock.currentTimeMillis,
    first,
    Random.next,
    SecureRandom.SecureRandom.use((random) => random.uuidV7()),
    Config.withDefault(Config.String("UNSET"), "default"),
    Config.String("REGION")
  ])
  await assert.rejects(update(fixed), /--env NAME=VALUE.*REGION/)
  const updated = await update(fixed, { env: { REGION: "eu" } })
  const [start, , end, ...rest] = bodyOf(updated.cassette)
  assert.deepEqual(
    [start, end - start, ...rest.slice(-3, -2).map((id) => id.length), rest.at(-2)],
    [Date.parse(cassette.recordedAt), 3_600_000, 36, "default"]
  )
  assert.deepEqual(sources(updated), [
    "clock.sleep acknowledged",
    "random.nextDouble live",
    "random.uuidV7 live",
    "env.load acknowledged",
    "env.load user"
  ])
})

// A boot has to be seen to wait, which takes seconds, so this runs beside the tests above.
const updatedAtBoot = (async () => {
  const boot = Effect.andThen(Effect.forkScoped(Effect.forever(query("SELECT 'poll'"))), query("SELECT 'warm'"))
  const asked = []
  const answer = ({ call }) => (asked.push(call.args.sql), { value: [] })
  const updated = await update(Layer.provide(program(first), Layer.effectDiscard(boot)), { answer })
  return { asked, updated }
})()

test("a new call at boot is answered, and a background worker's is left alone", async () => {
  const { asked, updated } = await updatedAtBoot
  assert.deepEqual(asked, ["SELECT 'warm'"])
  assert.equal(updated.cassette.boot.at(-1).source, "user")
})

test("a new timeout that cuts a recorded call off is pinned", async () => {
  const slow = await record(program(rates()), { seams, live })
  sent.length = 0
  const fixed = Effect.timeoutOrElse(rates(), { duration: 10, orElse: () => Effect.succeed("late") })
  assert.equal(bodyOf((await update(fixed, {}, slow.cassette)).cassette), "late")
})

test("an update that changes nothing gives the same cassette, and one that cannot reproduce is refused", async () => {
  assert.deepEqual((await update(buggy)).cassette, cassette)
  let count = 0
  await assert.rejects(update(Effect.sync(() => count++)), /cannot be updated/)
  await assert.rejects(update(Effect.forever(query("DELETE FROM notes"))), /more than 2000 new calls/)
})

test("expectFixed passes only when the failure is gone and every call is accounted for", async () => {
  const check = (app, from = cassette) => assertReplays(offline(app), from, { expectFixed: true })
  await assert.rejects(check(buggy), /still reproduces/)
  await assert.rejects(check(Effect.succeed("no calls")), /cassette update/)
  await assert.rejects(check(Effect.andThen(first, Effect.die(new RangeError("another")))), /cassette update/)
  await assert.rejects(
    check(first, { ...cassette, omitted: [{ what: "A call", why: "of a limit", fatal: true }] }),
    /refused/
  )
  await assert.rejects(check(first, "missing.cassette.json"), /no file missing/)
  assert.equal((await check(first)).response.status, 200)

  const reworded = Effect.die(new TypeError("the same bug, in other words"))
  await assert.rejects(check(reworded, (await update(reworded)).cassette), /still reproduces/)
  await assert.rejects(check(buggy, (await update(first)).cassette), /is back/)
})

test("after an update, expectFixed fails on another error, unless the app plainly meant it", async () => {
  const check = async (app) => assertReplays(offline(app), (await update(app)).cassette, { expectFixed: true })
  const throwing = (error, status) =>
    routes((hono) => {
      if (status) hono.onError((_error, c) => c.text("sorry", status))
      return hono.get("/", () => Promise.reject(error))
    })
  const [typo, tagged] = [new ReferenceError("typo"), Object.assign(new Error("down"), { _tag: "Unavailable" })]
  for (const app of [throwing(typo), throwing(typo, 503), throwing(tagged)])
    await assert.rejects(check(app), /still fails, with another error: (ReferenceError: typo|Error: down)/)
  await check(throwing(new HTTPException(500)))
  await check(throwing(tagged, 503))
  await check(routes((hono) => hono.get("/", (c) => c.text("later", 503))))
})

test("a replay patches again what a mock's removal has unpatched", async () => {
  const app = routes((hono) => hono.get("/", async (c) => c.text(await (await fetch("http://127.0.0.1:1/")).text())))
  const ours = fetch
  try {
    globalThis.fetch = async () => new Response("stubbed")
    const recorded = await record(app)
    const unpatched = (globalThis.fetch = () => assert.fail("live"))
    await assertReplays(offline(app), recorded.cassette)
    assert.equal(fetch, unpatched)
  } finally {
    globalThis.fetch = ours
  }
})

test("a report has the recorded SQL beside the sent SQL, in full, and tells a new statement from a changed one", async () => {
  const long = `SELECT 1 AS one, ${"2, ".repeat(400)}3`
  const report = (effect) => assertReplays(offline(effect), cassette).catch(({ message }) => message)
  assert.ok((await report(query(long))).includes(`recorded: SELECT 1 AS one\n    replayed: ${long}\n`))
  assert.match(
    await report(query("DELETE FROM notes")),
    /not in the cassette: sql\.execute DELETE[^]*never made: sql\.execute SELECT/
  )
  await assert.rejects(assertReplays(buggy, cassette), /not a layer/)
})

test("a test can opt in to the live layer, with its own credentials", async () => {
  const app = routes((hono, run) =>
    hono.get("/", async (c) => c.json([c.req.header("authorization") === "mine", await run(first)]))
  )
  const recorded = await record(app, { seams, live, init: { headers: { authorization: "mine" } } })
  const { calls } = await assertReplays(offline(app), recorded.cassette, { live, headers: { authorization: "mine" } })
  assert.deepEqual(
    calls.map(({ args }) => args.sql),
    ["SELECT 1 AS one"]
  )
  await assert.rejects(
    assertReplays(offline(app), recorded.cassette, { live, headers: { authorization: "other" } }),
    /mismatch/
  )
})
