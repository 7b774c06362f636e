// Random concurrent programs over every seam. TEST_PROGRAMS=1000 runs the long version.
import { PgClient } from "@effect/sql-pg"
import { PgliteClient } from "@effect/sql-pglite"
import {
  Clock,
  Config,
  Effect,
  Fiber,
  Layer,
  Queue,
  Random,
  Redacted,
  Schedule,
  Schema,
  Semaphore,
  Stream
} from "effect"
import { CacheSeam, HttpSeam, Mailer, MailSeam, QueueSeam, Seams, SqlSeam } from "effect-cassette"
import { SecureRandom } from "effect/crypto"
import { FetchHttpClient, HttpClient } from "effect/http"
import { KeyValueStore, PersistedQueue } from "effect/persistence"
import { SqlClient } from "effect/sql"
import * as fc from "fast-check"
import assert from "node:assert/strict"
import { test } from "node:test"
import { assertVerdict, replay, routes, start } from "./support/harness.ts"
import { serve } from "./support/serve.ts"

const count = Number(process.env.TEST_PROGRAMS ?? 120)
const url = process.env.TEST_DATABASE_URL

const seams = Seams.make(SqlSeam.make(), HttpSeam.make(), CacheSeam.make(), QueueSeam.make(), MailSeam.make())
const live = Layer.mergeAll(
  url ? PgClient.layer({ url: Redacted.make(url) }) : PgliteClient.layer(),
  FetchHttpClient.layer,
  KeyValueStore.layerMemory,
  Layer.provide(PersistedQueue.layer, PersistedQueue.layerStoreMemory),
  Mailer.layerMemory
)

const pause = (millis) => new Promise((resolve) => setTimeout(resolve, millis))

/** Each of these is a call that a replay must not gain, lose or change unnoticed. */
const calls = {
  sql: (n) => SqlClient.SqlClient.use((sql) => sql`SELECT ${n}::int AS n, random() AS r`),
  rows: (n) =>
    SqlClient.SqlClient.use((sql) => Stream.runCollect(sql`SELECT generate_series(0, ${n}::int) AS n`.stream)),
  http: (n, { upstream }) => Effect.flatMap(HttpClient.get(`${upstream}/${n}`), (response) => response.text),
  fetch: (n, { upstream }) =>
    Effect.promise((signal) => fetch(`${upstream}/plain/${n}`, { signal }).then((response) => response.text())),
  get: (n) => KeyValueStore.KeyValueStore.use((store) => store.get(`k${n}`)),
  set: (n) => KeyValueStore.KeyValueStore.use((store) => Effect.asVoid(store.set(`k${n}`, "v"))),
  enqueue: (n) =>
    Effect.flatMap(PersistedQueue.make({ name: "jobs", schema: Schema.Int }), (queue) => Effect.asVoid(queue.offer(n))),
  mail: (n) => Mailer.Mailer.use((mailer) => mailer.send({ from: "a@shop.test", to: "b@shop.test", subject: `${n}` })),
  random: () => Random.next,
  ulid: () => SecureRandom.SecureRandom.use((random) => random.ulid)
}

const others = {
  now: () => Clock.currentTimeMillis,
  env: () => Config.withDefault(Config.String("UNSET_MODE"), "none"),
  sleep: (n) => Effect.sleep(n),
  yield: () => Effect.yieldNow,
  spin: (_, { trace }) =>
    Effect.forEach(Array(80).keys(), (i) => Effect.map(Effect.yieldNow, () => trace.push(i)), { discard: true }),
  promises: (n, { trace }) =>
    Effect.promise(() =>
      Promise.all([n, 1].map(async (millis) => (await pause(millis), trace.push([millis, Math.random(), Date.now()]))))
    )
}

const combinators = {
  all: (a, b) => Effect.all([a, b], { concurrency: 2 }),
  race: (a, b) => Effect.race(a, b),
  sequence: (a, b) => Effect.andThen(a, b),
  timeout: (a, b) => Effect.timeoutOrElse(a, { duration: 2, orElse: () => b }),
  retry: (a) =>
    Effect.ignore(
      Effect.retry(Effect.andThen(a, Effect.fail("again")), {
        schedule: Schedule.jittered(Schedule.spaced(1)),
        times: 1
      })
    ),
  fork: (a, b) => Effect.andThen(Effect.forkChild(a), b),
  interrupt: (a, b) => Effect.flatMap(Effect.forkChild(a), (fiber) => Effect.andThen(b, Fiber.interrupt(fiber))),
  finalizer: (a, b) => Effect.ensuring(a, Effect.ignore(b)),
  semaphore: (a, b) =>
    Effect.flatMap(Semaphore.make(1), (lock) => combinators.all(lock.withPermit(a), lock.withPermit(b))),
  queue: (a, b) =>
    Effect.flatMap(Queue.unbounded(), (queue) =>
      combinators.all(
        Effect.flatMap(a, (value) => Queue.offer(queue, value)),
        Effect.andThen(Queue.take(queue), b)
      )
    ),
  transaction: (_a, _b, world) => SqlClient.SqlClient.use((sql) => sql.withTransaction(build(["sql", 9], world)))
}

const build = ([name, a, b], world) => {
  const step =
    name in combinators
      ? combinators[name](build(a, world), build(b, world), world)
      : Effect.suspend(
          () => (
            name in calls && world.calls.push(name in { random: 1, ulid: 1 } ? name : `${name} ${a}`),
            { ...calls, ...others }[name](a, world)
          )
        )
  return Effect.tap(step, (value) => Effect.sync(() => world.trace.push([name, value])))
}

const leaf = fc.tuple(fc.constantFrom(...Object.keys({ ...calls, ...others })), fc.nat(2))
const programs = (depth) =>
  depth === 0
    ? leaf
    : fc.oneof(
        { arbitrary: leaf, weight: 1 },
        {
          arbitrary: fc.tuple(
            fc.constantFrom("all", "race", ...Object.keys(combinators)),
            programs(depth - 1),
            programs(depth - 1)
          ),
          weight: 4
        }
      )

/** The response says nothing of what happened, so only the kernel can notice a change. The test watches `worlds`. */
const appFor = (program, upstream, worlds) =>
  routes((app, run) =>
    app.get("/:n", async (c) => {
      const world = (worlds[c.req.param("n")] = { upstream, trace: [], calls: [] })
      await run(Effect.ignoreCause(build(program(c.req.param("n")), world)))
      return c.text("done")
    })
  )

const mutate = ([name, a, b], path, replacement) =>
  path.length === 0 || !(name in combinators)
    ? replacement
    : path[0]
      ? [name, mutate(a, path.slice(1), replacement), b]
      : [name, a, mutate(b, path.slice(1), replacement)]

test(
  `${count} concurrent programs replay exactly, and their mutants never pass for them`,
  { timeout: 600_000 },
  async () => {
    const sample = (arbitrary) => fc.sample(arbitrary, { seed: 2027, numRuns: count })
    const trees = await sample(programs(4))
    const mutations = await sample(fc.tuple(fc.array(fc.boolean(), { minLength: 1, maxLength: 4 }), programs(1)))
    const upstream = await serve(async () => (await pause(Math.random() * 3), new Response(String(Math.random()))))

    const recorded = {}
    const app = (program, worlds) => appFor(program, upstream.url, worlds)
    const server = await start(
      app((n) => trees[n], recorded),
      { seams, live, record: "always" }
    )
    try {
      const pending = trees.keys()
      const client = async () => {
        for (let next = pending.next(); !next.done; next = pending.next())
          await server.request(`/${next.value}`, { headers: { "x-request-id": `${next.value}` } })
      }
      await Promise.all([client(), client(), client()])
      await server.stored(count)
    } finally {
      await upstream.close()
    }

    let noticed = 0
    for (const cassette of await server.close()) {
      const n = cassette.id
      const [same, mutant] = [{}, {}]
      assertVerdict(
        await replay(
          app(() => trees[n], same),
          cassette,
          { seams }
        ),
        "reproduced"
      )
      assert.deepEqual([trees[n], same[n].trace], [trees[n], recorded[n].trace])

      const tree = mutate(trees[n], ...mutations[n])
      const { report } = await replay(
        app(() => tree, mutant),
        cassette,
        { seams }
      )
      if (mutant[n].calls.toSorted().join() === recorded[n].calls.toSorted().join()) continue
      assert.equal(report.verdict, "diverged", JSON.stringify({ recorded: trees[n], replayed: tree }))
      noticed++
    }
    assert.ok(noticed > count / 3, `only ${noticed} mutants changed their calls`)
  }
)
