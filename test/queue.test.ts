import { Clock, Deferred, Effect, Layer, Schedule, Schema } from "effect"
import { App, HonoApp, Mailer, MailSeam, QueueSeam, Seams, SqlSeam } from "effect-cassette"
import { PersistedQueue } from "effect/persistence"
import { SqlClient } from "effect/sql"
import { Hono } from "hono"
import assert from "node:assert/strict"
import { test } from "node:test"
import { assertVerdict, program, record, replay, start, until } from "./support/harness.ts"
import { database, needs } from "./support/services/backends.ts"
import { callsOf, failure, threeWays } from "./support/services/contract.ts"

class Receipt extends Schema.Class("Receipt")({ to: Schema.String, at: Schema.Date }) {
  get subject() {
    return `Receipt of ${this.at.getUTCFullYear()}`
  }
}
const receipt = new Receipt({ to: "ada@example.com", at: new Date(0) })
const receipts = (name = "receipts", schema = Receipt) =>
  PersistedQueue.make({ name, schema, maxAttempts: 2, retrySchedule: Schedule.spaced(1) })

const memory = () => Layer.provide(PersistedQueue.layer, PersistedQueue.layerStoreMemory)
const postgres = () =>
  PersistedQueue.layer.pipe(
    Layer.provide(PersistedQueue.layerStoreSql({ pollInterval: 10 })),
    Layer.provideMerge(database())
  )
const seams = Seams.make(QueueSeam.make(), MailSeam.make())

/** Queues a receipt for each request, and has a worker run `handle`. */
const shop = (handle) =>
  HonoApp.layer(
    Effect.gen(function* () {
      const run = yield* App.runner()
      const queue = yield* receipts()
      yield* queue.take(handle).pipe(Effect.ignoreCause, Effect.forever, Effect.forkScoped)
      return new Hono().get("/", async (c) => c.text(await run(queue.offer(receipt))))
    })
  )
const mail = ({ to, subject }) => Mailer.Mailer.use((mailer) => mailer.send({ from: "shop@example.com", to, subject }))

for (const [name, [queues, options]] of Object.entries({
  memory: [memory, {}],
  PostgreSQL: [postgres, needs("TEST_DATABASE_URL")]
})) {
  const live = () => Layer.merge(queues(), Mailer.layerMemory)

  test(`a queue behaves alike three ways on ${name}`, options, async () => {
    const effect = Effect.gen(function* () {
      const queue = yield* receipts()
      return [
        yield* queue.offer(receipt, { id: "first" }),
        yield* queue.offer(receipt, { id: "first" }),
        yield* failure(queue.offer({ to: 1 }), Schema.SchemaError),
        yield* Effect.flip(queue.take((_job, { attempts }) => Effect.fail(attempts))),
        yield* queue.take((job, metadata) => Effect.succeed([job.subject, metadata])),
        yield* Effect.timeoutOrElse(queue.take(Effect.succeed), { duration: 30, orElse: () => Effect.succeed("empty") })
      ]
    })
    const taken = ["Receipt of 1970", { id: "first", attempts: 2 }]
    const expected = ["first", "first", [true, "SchemaError"], 1, taken, "empty"]
    await threeWays(effect, expected, { seams, live: live() })
  })

  test(`each failing attempt on ${name} has a cassette that names its request, and replays`, options, async () => {
    const broken = shop((job, { attempts }) => Effect.andThen(mail(job), Effect.die(new Error(`attempt ${attempts}`))))
    const server = await start(broken, { seams, live: live() })
    const id = await (await server.request("/", { headers: { "x-request-id": "order-1" } })).text()
    await server.stored(2)
    const cassettes = await server.close()

    const payload = { to: "ada@example.com", at: "1970-01-01T00:00:00.000Z" }
    assert.deepEqual(
      cassettes.map(({ input, parent }) => [input, parent]),
      [1, 2].map((attempts) => [{ kind: "job", name: "receipts", value: { id, attempts, payload } }, "order-1"])
    )
    const replayed = await replay(broken, cassettes[1], { seams })
    assertVerdict(replayed, "reproduced")
    assert.equal(replayed.error.message, "attempt 2")
    assertVerdict(await replay(shop(mail), cassettes[1], { seams }), "mismatch")
    assertVerdict(await replay(program(Effect.void), cassettes[1], { seams }), "diverged")
  })

  test(`a request on ${name} replays beside its worker, which takes no job`, options, async () => {
    let handled = 0
    const app = shop(() => Effect.asVoid(Effect.sync(() => handled++)))
    const server = await start(app, { seams, live: live(), record: "always" })
    await (await server.request("/")).text()
    await server.stored(2)
    const request = (await server.close()).find(({ input }) => input.kind === "request")
    assert.deepEqual(
      callsOf(request, "queue").map(({ op }) => op),
      ["offer"]
    )
    assertVerdict(await replay(app, request, { seams }), "reproduced")
    assert.equal(handled, 1)
  })

  test(`closing the app interrupts a job on ${name}, and leaves no cassette`, options, async () => {
    let started = false
    const app = shop(() =>
      Effect.andThen(
        Effect.sync(() => (started = true)),
        Effect.sleep("1 hour")
      )
    )
    const server = await start(app, { seams, live: live() })
    await server.request("/")
    await until(() => started)
    assert.deepEqual(await server.close(), [])
  })

  test(`a payload that does not decode on ${name} is passed over, as it is without a seam`, options, async () => {
    const effect = Effect.gen(function* () {
      yield* (yield* receipts("receipts", Schema.String)).offer("stale")
      const queue = yield* receipts()
      yield* queue.offer(receipt)
      return yield* queue.take((job) => Effect.succeed(job.to))
    })
    await threeWays(effect, receipt.to, { seams, live: live() })
  })
}

test("a job that fails before its offer has returned still names its request", async () => {
  const ended = Deferred.makeUnsafe()
  const slowToReturn = Layer.effect(
    PersistedQueue.PersistedQueueStore,
    PersistedQueue.PersistedQueueStore.useSync((store) => ({
      ...store,
      offer: (job) => Effect.andThen(store.offer(job), Deferred.await(ended))
    }))
  )
  const live = PersistedQueue.layer.pipe(Layer.provide(slowToReturn), Layer.provide(PersistedQueue.layerStoreMemory))
  const broken = shop(() =>
    Effect.ensuring(Effect.die("at once"), Effect.forkDetach(Deferred.succeed(ended, undefined)))
  )
  const server = await start(broken, { seams: Seams.make(QueueSeam.make()), live })
  await server.request("/", { headers: { "x-request-id": "order-1" } })
  await server.stored()
  assert.equal((await server.close())[0].parent, "order-1")
})

test("an offer commits and rolls back with its transaction", needs("TEST_DATABASE_URL"), async () => {
  const effect = Effect.gen(function* () {
    const sql = yield* SqlClient.SqlClient
    const queue = yield* receipts()
    yield* sql.withTransaction(queue.offer(receipt, { id: "kept" }))
    yield* Effect.flip(sql.withTransaction(Effect.andThen(queue.offer(receipt, { id: "undone" }), Effect.fail("no"))))
    return (yield* sql`SELECT id FROM effect_queue`).map(({ id }) => id)
  })
  await threeWays(effect, ["kept"], { seams: Seams.make(SqlSeam.make(), QueueSeam.make()), live: postgres() })
})

/** An app that gives its task to `schedule` as it boots. */
const sweeper = (handler, schedule) =>
  Layer.provide(program(Effect.void), Layer.effectDiscard(Effect.flatMap(App.task("sweep", handler), schedule)))

test("a named run that fails has a cassette with its input, and only that run is replayed", async () => {
  const days = []
  const sweep = (day) =>
    Effect.flatMap(Clock.currentTimeMillis, (now) => (days.push(day.getTime()) % 2 ? Effect.void : Effect.fail(now)))
  const app = sweeper(sweep, (task) =>
    Effect.forkScoped(Effect.forEach([1, 2], (day) => Effect.delay(task(new Date(day)), 5)))
  )
  const server = await start(app)
  await server.stored()
  const [cassette, ...others] = await server.close()
  assert.deepEqual([cassette.input.kind, cassette.input.name, others], ["run", "sweep", []])
  days.push("replay")
  assertVerdict(await replay(app, cassette), "reproduced")
  assert.deepEqual(days, [1, 2, "replay", 2])
})

test("a boot that waits for a named run replays", async () => {
  const app = sweeper(
    () => Effect.delay(Effect.succeed(1), 1),
    (task) => task()
  )
  const server = await start(app, { record: "always" })
  await (await server.request("/")).text()
  await server.stored(2)
  for (const cassette of await server.close()) assertVerdict(await replay(app, cassette), "reproduced")
})

test("a named run inside a request is part of that request", async () => {
  const app = program(Effect.flatMap(App.task("sweep", mail), (task) => task(receipt)))
  const { cassette } = await record(app, { seams, live: Layer.merge(memory(), Mailer.layerMemory) })
  assert.deepEqual([cassette.input.kind, callsOf(cassette, "mail").length], ["request", 1])
  assertVerdict(await replay(app, cassette, { seams }), "reproduced")
})
