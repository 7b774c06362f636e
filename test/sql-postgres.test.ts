import { PgClient } from "@effect/sql-pg"
import { eq } from "drizzle-orm"
import * as Drizzle from "drizzle-orm/effect-postgres"
import { integer, jsonb, pgTable, text, timestamp } from "drizzle-orm/pg-core"
import { Context, Deferred, Effect, Layer, Queue, Redacted } from "effect"
import { Seams } from "effect-cassette"
import { PgSeam } from "effect-cassette/pg"
import { SqlClient } from "effect/sql"
import assert from "node:assert/strict"
import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { connect, createServer } from "node:net"
import { test } from "node:test"
import { assertVerdict, program, replay, roundTrip, routes, start } from "./support/harness.ts"
import { needsPostgres, postgres, steps, threeWays, using } from "./support/sql/databases.ts"

const seams = Seams.make(PgSeam.make())
const payloadOf = (queue) => Effect.map(Queue.take(queue), ({ payload }) => payload)

test("LISTEN and NOTIFY inside a request", needsPostgres, async () => {
  const channel = randomUUID()
  const exchange = (word) =>
    Effect.fnUntraced(function* (sql) {
      const queue = yield* sql.listen(channel)
      yield* sql.notify(channel, word)
      yield* Effect.exit(
        sql.withTransaction(Effect.andThen(sql`SELECT pg_notify(${channel}, 'undone')`, Effect.fail(0)))
      )
      yield* sql.notify(channel, "last")
      return yield* steps(payloadOf(queue), payloadOf(queue), Effect.timeoutOption(Queue.take(queue), 5))
    }, Effect.scoped)
  const { result, cassette } = await threeWays(exchange("first"), { seams, live: postgres() })
  assert.deepEqual(result, ["first", "last", {}])
  assertVerdict(await replay(using(exchange("other")), cassette, { seams }), "diverged")
})

test("a listener from the boot hears a live NOTIFY, and waits through a replay", needsPostgres, async () => {
  const channel = randomUUID()
  const heard = []
  const first = Deferred.makeUnsafe()
  const listener = Effect.gen(function* () {
    const queue = yield* (yield* PgClient.PgClient).listen(channel)
    const hear = Effect.flatMap(payloadOf(queue), (payload) => Deferred.succeed(first, heard.push(payload)))
    yield* Effect.forkScoped(Effect.forever(hear))
  })
  const app = Layer.provide(
    program(PgClient.PgClient.use((sql) => sql.notify(channel, "hi"))),
    Layer.effectDiscard(listener)
  )
  const server = await start(app, { seams, live: postgres(), record: "always" })
  await server.request("/")
  await Effect.runPromise(Deferred.await(first))
  const [cassette] = await server.close()
  assertVerdict(await replay(app, cassette, { seams }), "reproduced")
  assert.deepEqual(heard, ["hi"])
})

test("json, text values, the pool's figures and a bad channel", needsPostgres, async () => {
  const { result } = await threeWays(
    (sql) =>
      steps(
        sql`SELECT ${sql.json({ a: [1] })} AS doc`,
        sql.withTransaction(sql.queryTextValues("SELECT $1::int, true", [7])),
        Effect.map(sql.poolStats, ({ max }) => max),
        sql.notify("x".repeat(100), "")
      ),
    { seams, live: postgres({ maxConnections: 3 }) }
  )
  assert.deepEqual([result[0], result[2], Object.keys(result[3][0])], [[{ doc: { a: [1] } }], 3, ["Fail"]])
  assert.match(JSON.stringify(result[1]), /"7","t"/)
})

test("a second PostgreSQL database has a key of its own", needsPostgres, async () => {
  const Replica = Context.Service("test/Replica")
  const live = Layer.merge(
    postgres({ applicationName: "main" }),
    Layer.provide(Layer.effect(Replica, PgClient.PgClient), postgres({ applicationName: "replica" }))
  )
  const name = (sql) => sql`SHOW application_name`.values
  const { result, calls } = await threeWays((sql) => steps(Replica.use(name), name(sql)), {
    seams: Seams.make(PgSeam.make(), PgSeam.make({ key: Replica })),
    live
  })
  assert.deepEqual([result.flat(2), calls[0].args.database], [["replica", "main"], "test/Replica"])
})

const users = pgTable("users", {
  id: integer().primaryKey(),
  email: text().unique(),
  passwordHash: text("password_hash"),
  joined: timestamp({ withTimezone: true }),
  prefs: jsonb()
})
const stored = "stored-hash-of-ada"
const withUsers = () => {
  const create = (sql) =>
    Effect.all([
      sql`CREATE TABLE users (id int PRIMARY KEY, email text UNIQUE, password_hash text, joined timestamptz, prefs jsonb)`,
      sql`INSERT INTO users VALUES (1, 'ada@shop.example', ${stored}, '2020-01-02T03:04:05Z', '{"theme": "dark"}')`
    ])
  return Layer.provideMerge(Layer.effectDiscard(SqlClient.SqlClient.use(create)), postgres())
}

test("Drizzle's queries, transactions and rollbacks", needsPostgres, async () => {
  const use = Effect.fnUntraced(function* () {
    const db = yield* Drizzle.makeWithDefaults()
    const { id, joined, prefs } = users
    const add = (tx, id) => tx.insert(users).values({ id, prefs: [id] })
    const undone = (tx) =>
      Effect.exit(tx.transaction((inner) => Effect.andThen(add(inner, 3), Effect.fail(inner.rollback()))))
    yield* db.transaction((tx) => Effect.andThen(add(tx, 2), undone(tx)), { isolationLevel: "serializable" })
    return yield* db.select({ id, joined, prefs }).from(users).orderBy(id)
  })
  const { result } = await threeWays(use, { seams, live: withUsers() })
  assert.deepEqual(result, [
    { id: 1, joined: { date: Date.parse("2020-01-02T03:04:05Z") }, prefs: { theme: "dark" } },
    { id: 2, joined: null, prefs: [2] }
  ])
})

test("a failure through Drizzle reproduces, without the secrets in its rows or its error", needsPostgres, async () => {
  const bound = "bound-hash-of-eve"
  const signUp = Effect.fnUntraced(function* ({ passwordHash }) {
    const db = yield* Drizzle.makeWithDefaults({ paramsInErrors: true })
    const [ada] = yield* db.select().from(users).where(eq(users.id, 1))
    yield* db.transaction((tx) => tx.insert(users).values({ id: 2, email: ada.email, passwordHash }))
  })
  const app = routes((hono, run) =>
    hono.post("/", async (c) => c.json(await run(signUp({ passwordHash: await c.req.text() }))))
  )
  const init = { method: "POST", body: bound }
  const { response, cassette, file } = await roundTrip(app, { seams, live: withUsers(), init })
  assert.equal(response.status, 500)
  assert.match(cassette.outcome.error.message, /Failed query: insert into "users".*\nparams: 2,ada@shop\.example,/)
  for (const secret of [stored, bound]) assert.ok(!file.includes(secret), secret)
})

/** A way to the database that the test can cut. */
const proxy = async (t) => {
  const url = new URL(process.env.TEST_DATABASE_URL)
  const target = { host: url.hostname, port: Number(url.port || 5432) }
  const sockets = []
  const server = createServer((near) => {
    const far = connect(target)
    for (const socket of [near, far]) sockets.push(socket.on("error", () => {}))
    near.pipe(far).pipe(near)
  })
  await once(server.listen(0, "127.0.0.1"), "listening")
  const cut = () => sockets.splice(0).forEach((socket) => socket.end())
  t.after(() => (sockets.forEach((socket) => socket.destroy()), server.close()))
  url.host = `127.0.0.1:${server.address().port}`
  return { url: Redacted.make(url.href), cut }
}

const reset = (sql) => sql`CREATE TABLE note (text text)`
const write = (sql) => sql`INSERT INTO note VALUES ('lost')`
const left = (sql) => sql`SELECT text FROM note`

test("a backend that is ended in a transaction or a savepoint", needsPostgres, async () => {
  const die = (sql) => Effect.andThen(write(sql), sql`SELECT pg_terminate_backend(pg_backend_pid()), pg_sleep(5)`)
  const { result } = await threeWays(
    (sql) =>
      steps(
        sql.withTransaction(die(sql)),
        sql.withTransaction(Effect.andThen(Effect.ignore(sql.withTransaction(die(sql))), write(sql))),
        sql.withTransaction(Effect.ignore(die(sql))),
        left(sql)
      ),
    { seams, live: postgres(), reset }
  )
  assert.deepEqual(
    result.slice(0, 3).map(([{ Fail }]) => Fail.code),
    ["57P01", "57P01", "57P01"]
  )
  assert.deepEqual(result[3], [])
})

test("a connection that is lost before the COMMIT", needsPostgres, async (t) => {
  const { url, cut } = await proxy(t)
  const { result, ops } = await threeWays(
    (sql) => steps(sql.withTransaction(Effect.andThen(write(sql), Effect.sync(cut))), left(sql)),
    { seams, live: postgres({ url, maxConnections: 1 }), reset }
  )
  assert.deepEqual([result[0][0].Fail.tag, result[1]], ["ConnectionError", []])
  assert.deepEqual(ops, ["begin", "execute", "commit", "execute"])
})
