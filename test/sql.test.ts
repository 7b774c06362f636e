import { Context, Effect, Exit, Layer, Stream, String as Text } from "effect"
import { Replayer, Seams, SqlSeam } from "effect-cassette"
import { Reactivity } from "effect/reactivity"
import { SqlClient, Statement } from "effect/sql"
import assert from "node:assert/strict"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { test } from "node:test"
import { assertVerdict, record, replay } from "./support/harness.ts"
import { needsPostgres, postgres, sqlite, sqlSeams, steps, threeWays, using } from "./support/sql/databases.ts"

const assertReport = (replayed, verdict, pattern) => {
  assertVerdict(replayed, verdict)
  assert.match(Replayer.format(replayed.report), pattern)
}

test("a changed value, statement or transaction diverges, even if the app swallows the error", async () => {
  const one = (sql, value = 1) => Effect.ignoreCause(sql`SELECT ${value} AS n`)
  const original = (sql) => Effect.andThen(sql.withTransaction(one(sql)), one(sql, 2))
  const { cassette } = await threeWays(original, { live: sqlite() })
  const changes = [
    (sql) => Effect.andThen(sql.withTransaction(one(sql, "1")), one(sql, 2)),
    (sql) => Effect.andThen(sql.withTransaction(one(sql)), Effect.ignoreCause(sql`SELECT ${2} AS m`)),
    (sql) => Effect.andThen(sql.withTransaction(one(sql, 2)), one(sql)),
    (sql) => Effect.andThen(one(sql), one(sql, 2)),
    (sql) => steps(sql.withTransaction(Effect.andThen(one(sql), Effect.fail("no"))), one(sql, 2))
  ]
  for (const changed of changes) assertVerdict(await replay(using(changed), cassette, { seams: sqlSeams }), "diverged")
})

test("statements on several pooled connections match by their text and values alone", needsPostgres, async () => {
  const select = (sql, n) => sql`SELECT ${n}::int AS n, pg_backend_pid() AS pid FROM pg_sleep(0.01)`
  const all = (numbers) => (sql) => Effect.forEach(numbers, (n) => select(sql, n), { concurrency: "unbounded" })
  const warm = (sql) => Effect.scoped(Effect.all([sql.reserve, sql.reserve, sql.reserve, sql.reserve]))
  const live = Layer.provideMerge(Layer.effectDiscard(SqlClient.SqlClient.use(warm)), postgres())
  const seen = []
  const { cassette } = await record(using(all([0, 1, 2, 3]), seen), { seams: sqlSeams, live })
  assert.ok(new Set(seen[0].map(([{ pid }]) => pid)).size > 1)

  const subset = await replay(using(all([3, 1]), seen), cassette, { seams: sqlSeams })
  assert.deepEqual(seen[1], [seen[0][3], seen[0][1]])
  assertReport(subset, "diverged", /never made/)
})

test("a BEGIN on a locked database replays as the same retryable error, with no rollback", async (t) => {
  const folder = mkdtempSync(join(tmpdir(), "cassette-sql-"))
  t.after(() => rmSync(folder, { recursive: true }))
  const open = () => sqlite({ filename: join(folder, "locked.db") })
  const lock = Layer.effectDiscard(SqlClient.SqlClient.use((sql) => sql`BEGIN IMMEDIATE`))
  const { result, ops } = await threeWays(
    (sql) => Effect.provideService(sql.withTransaction(sql`SELECT 1`), SqlClient.BeginTransaction, "BEGIN IMMEDIATE"),
    { live: Layer.provide(open(), Layer.provide(lock, open())), reset: (sql) => sql`PRAGMA busy_timeout = 0` }
  )
  assert.deepEqual([result[0].Fail.tag, result[0].Fail.isRetryable, ops], ["LockTimeoutError", true, ["begin"]])
})

test("each of several databases has its own answers and its own transactions", async () => {
  const Reports = Context.Service("test/Reports")
  const seams = Seams.make(SqlSeam.make(), SqlSeam.make({ key: Reports, name: "reports" }))
  const named = (name) =>
    Layer.provideMerge(
      Layer.effectDiscard(
        SqlClient.SqlClient.use((sql) => sql.unsafe(`CREATE TABLE note AS SELECT '${name}' AS text`))
      ),
      sqlite()
    )
  const live = Layer.merge(named("main"), Layer.provide(Layer.effect(Reports, SqlClient.SqlClient), named("reports")))
  const notes = (sql) => Effect.map(sql`SELECT text FROM note`.values, (rows) => rows.flat())
  const add = (sql) => sql`INSERT INTO note VALUES ('added')`
  const both = (sql, reports) =>
    steps(
      sql.withTransaction(Effect.all([add(sql), reports.withTransaction(add(reports)), Effect.fail("no")])),
      notes(sql),
      notes(reports)
    )

  const { result, calls, cassette } = await threeWays((sql) => Reports.use((it) => both(sql, it)), { seams, live })
  assert.deepEqual(result.slice(1), [["main"], ["reports", "added"]])
  assert.deepEqual(
    calls.filter(({ args }) => args.database === "reports").map(({ op }) => op),
    ["begin", "execute", "commit", "values"]
  )
  const swapped = using((sql) => Reports.use((reports) => both(reports, sql)))
  assertVerdict(await replay(swapped, cassette, { seams }), "diverged")
})

test("rows are stored before their transform, and a replay without the transform is refused", async () => {
  const transforms = { transformQueryNames: Text.camelToSnake, transformResultNames: Text.snakeToCamel }
  const use = (sql) => steps(sql`SELECT 1 AS ${sql("userId")}`, sql.withoutTransforms()`SELECT 2 AS user_id`)
  const seams = Seams.make(SqlSeam.make(transforms))
  const { result, calls, cassette } = await threeWays(use, { seams, live: sqlite(transforms) })
  assert.deepEqual([result, calls[0].value], [[[{ userId: 1 }], [{ user_id: 2 }]], [{ user_id: 1 }]])
  assertReport(await replay(using(use), cassette, { seams: sqlSeams }), "refused", /had transformQueryNames and/)
})

test("another dialect replays with its driver's compiler, and is refused without it", async () => {
  const compiler = Statement.makeCompiler({
    dialect: "mysql",
    placeholder: () => "?",
    onIdentifier: (it) => `\`${it}\``
  })
  const client = SqlClient.SqlClient.use(({ reserve }) =>
    SqlClient.make({ driver: "other", acquirer: reserve, compiler, spanAttributes: [] })
  )
  const live = Layer.provide(Layer.effect(SqlClient.SqlClient, client), [sqlite(), Reactivity.layer])
  const use = (sql) => sql`SELECT ${1} AS ${sql("n")}`
  const { calls, cassette } = await threeWays(use, { seams: Seams.make(SqlSeam.make({ compiler })), live })
  assert.equal(calls[0].args.sql, "SELECT ? AS `n`")
  assertReport(await replay(using(use), cassette, { seams: sqlSeams }), "refused", /spoke mysql/)
})

test("a stream is read no further than the app reads it, and reading further diverges", needsPostgres, async () => {
  const take = (count) => (sql) =>
    Stream.runCount(Stream.take(sql`SELECT generate_series(1, 2000000000) AS n`.stream, count))
  const { cassette } = await record(using(take(3)), { seams: sqlSeams, live: postgres() })
  assertVerdict(await replay(using(take(3)), cassette, { seams: sqlSeams }), "reproduced")
  assertVerdict(await replay(using(take(1e6)), cassette, { seams: sqlSeams }), "diverged")
})

test("a row past the limit reaches the app whole, and its cassette is refused", async () => {
  const seen = []
  const app = using((sql) => Effect.map(sql`SELECT hex(zeroblob(2000000)) AS big`, ([{ big }]) => big.length), seen)
  const { cassette } = await record(app, { seams: sqlSeams, live: sqlite() })
  assert.deepEqual(seen, [4_000_000])
  assertReport(await replay(app, cassette, { seams: sqlSeams }), "refused", /maxEffectBytes/)
})

test("an update reads live inside a recorded transaction and savepoint, and leaves none open", async () => {
  const nested = (body) => using((sql) => sql.withTransaction(sql.withTransaction(body(sql))))
  const { cassette } = await record(
    nested((sql) => sql`SELECT 1`),
    { seams: sqlSeams, live: sqlite() }
  )
  const fixed = nested((sql) => Effect.andThen(sql`SELECT 1`, sql`SELECT 2 AS two`))
  const update = Effect.gen(function* () {
    const live = Layer.succeedContext(yield* Layer.build(sqlite()))
    const { added } = yield* Replayer.update(Replayer.make(fixed, sqlSeams), cassette, { live })
    const begun = yield* Effect.exit(
      Effect.provide(
        SqlClient.SqlClient.use((sql) => sql`BEGIN`),
        live
      )
    )
    assert.deepEqual([added.map(({ value }) => value), Exit.isSuccess(begun)], [[[{ two: 2 }]], true])
  })
  await Effect.runPromise(Effect.scoped(update))
})
