import { Clock, Context, Deferred, Effect, Fiber, Schema, Stream } from "effect"
import { Reactivity } from "effect/reactivity"
import { SqlClient, SqlResolver } from "effect/sql"
import assert from "node:assert/strict"
import { after, describe, test } from "node:test"
import { needsPostgres, postgres, shared, sqlite, steps, threeWays } from "./support/sql/databases.ts"

const databases = {
  SQLite: shared(sqlite),
  PGlite: shared(async () => (await import("@effect/sql-pglite")).PgliteClient.layer()),
  PostgreSQL: shared(postgres)
}

const reset = Effect.fnUntraced(function* (sql) {
  yield* sql.onDialectOrElse({ sqlite: () => sql`PRAGMA foreign_keys = ON`, orElse: () => Effect.void })
  yield* sql`CREATE TABLE IF NOT EXISTS item (
    id integer PRIMARY KEY, name text UNIQUE, parent integer REFERENCES item DEFERRABLE INITIALLY DEFERRED
  )`
  yield* sql`DELETE FROM item`
  yield* sql`INSERT INTO item (id, name) VALUES (1, 'tea')`
})

const add = (sql, id, name = `item ${id}`) => sql`INSERT INTO item ${sql.insert({ id, name })}`
const ids = (sql) => Effect.map(sql`SELECT id FROM item ORDER BY id`, (rows) => rows.map(({ id }) => id))

for (const [name, database] of Object.entries(databases)) {
  describe(`the SQL contract on ${name}`, () => {
    after(database.close)
    const options = name === "PostgreSQL" ? needsPostgres : {}
    const check = (title, use, expect) =>
      test(title, options, async () => {
        const outcome = await threeWays(use, { live: database.layer, reset })
        expect(outcome.result, outcome)
      })

    check(
      "every way to run a statement",
      (sql) => {
        const select = sql`SELECT id, name FROM item WHERE id = ${1}`
        const { raw, values, valuesUnprepared, unprepared, withoutTransform } = select
        return steps(select, unprepared, withoutTransform, values, valuesUnprepared, raw, add(sql, 2).raw)
      },
      (result) => {
        const rows = [{ id: 1, name: "tea" }]
        assert.deepEqual(result.slice(0, 5), [rows, rows, rows, [[1, "tea"]], [[1, "tea"]]])
      }
    )

    check(
      "the helpers compile to the same text with no driver loaded",
      (sql) =>
        Effect.all([
          sql`INSERT INTO ${sql("item")} ${sql.insert([2, 3].map((id) => ({ id }))).returning("id")}`,
          sql`UPDATE item SET ${sql.update({ id: 2, name: "b" }, ["id"])} WHERE ${sql.in("item.id", [2])}`,
          sql`SELECT id AS ${sql('a"b')} FROM item WHERE id IN ${sql.in([])} OR ${sql.and([sql`id > ${2}`, "1 = 1"])}`,
          sql.onDialectOrElse({
            pg: () =>
              sql`UPDATE item SET name = v.name FROM ${sql
                .updateValues([{ name: "c" }], "v")
                .returning(sql`${"r"}::text AS r`)}`.pipe(Effect.exit),
            orElse: () => Effect.void
          }),
          Effect.succeed(sql.driver)
        ]),
      (result) => assert.deepEqual(result[2], [{ 'a"b': 3 }])
    )

    check(
      "a batch, and one that fails",
      (sql) =>
        steps(
          sql.batch([add(sql, 2), sql`SELECT max(id) AS id FROM item`]),
          sql.batch([add(sql, 3), add(sql, 1)]),
          ids(sql)
        ),
      ([batch, , left]) => {
        assert.deepEqual(batch, [[], [{ id: 2 }]])
        assert.deepEqual(left, name === "PostgreSQL" ? [1, 2] : [1, 2, 3])
      }
    )

    check(
      "streams: whole, cut short, failing, and in a transaction",
      (sql) => {
        const count = sql`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000) SELECT i FROM n`
        return steps(
          Stream.runCount(count.stream),
          Stream.runCollect(Stream.take(count.stream, 2)),
          Stream.runCollect(sql`SELECT nothing FROM item`.stream),
          sql.withTransaction(Effect.andThen(add(sql, 2), Stream.runCount(sql`SELECT id FROM item`.stream)))
        )
      },
      ([whole, cut, , inside]) => {
        // The SQLite drivers have no streams, and die.
        if (name === "SQLite") assert.match(JSON.stringify(whole), /not implemented/)
        else assert.deepEqual([whole, cut, inside], [3000, [{ i: 1 }, { i: 2 }], 2])
      }
    )

    check(
      "a 64-bit integer, a timestamp, bytes, NULL and the odd numbers keep their types",
      (sql) =>
        sql.onDialectOrElse({
          pg: () => sql`SELECT ${9007199254740993n}::int8 AS big, ${new Uint8Array([0, 255])}::bytea AS bytes,
            NULL AS nothing, ${Infinity}::float8 AS far, ${NaN}::float8 AS nan, ${new Date(86_400_000)}::timestamptz AS at,
            'infinity'::timestamptz AS never, ARRAY[1, NULL] AS list, '{"$": "date", "a": [1]}'::jsonb AS doc`,
          orElse: () =>
            sql`SELECT ${9007199254740993n} AS big, ${new Uint8Array([0, 255])} AS bytes, NULL AS absent, 9e999 AS far`.pipe(
              Effect.provideService(SqlClient.SafeIntegers, true)
            )
        }),
      ([row]) => {
        assert.deepEqual([row.big, [...row.bytes], row.far], [9007199254740993n, [0, 255], Infinity])
        if (name !== "SQLite") assert.deepEqual([row.at, row.nan, row.list], [{ date: 86_400_000 }, NaN, [1, null]])
      }
    )

    check(
      "errors keep their class, code and detail",
      (sql) => steps(add(sql, 2, "tea"), sql`SELEC`, sql`SELECT ${new Date(NaN)}`),
      ([[{ Fail: duplicate }]]) => {
        assert.deepEqual([duplicate.tag, duplicate.isRetryable], ["UniqueViolation", false])
        if (name === "SQLite") return
        assert.deepEqual([duplicate.code, duplicate.detail], ["23505", "Key (name)=(tea) already exists."])
      }
    )

    check(
      "a query that binds the current time",
      (sql) => Effect.flatMap(Clock.currentTimeMillis, (now) => sql`SELECT id FROM item WHERE ${String(now)} <> ''`),
      (rows) => assert.deepEqual(rows, [{ id: 1 }])
    )

    check(
      "a reserved connection",
      (sql) =>
        Effect.flatMap(sql.reserve, (connection) =>
          Effect.forEach(["BEGIN", "DELETE FROM item", "ROLLBACK"], (text) => connection.execute(text, []))
        ).pipe(Effect.scoped, Effect.andThen(ids(sql))),
      (left, { ops }) => assert.deepEqual([left, ops[0], ops[4]], [[1], "reserve", "release"])
    )

    check(
      "a transaction commits, and rolls back on an error or a defect",
      (sql) =>
        steps(
          sql.withTransaction(Effect.as(add(sql, 2), "done")),
          sql.withTransaction(Effect.andThen(add(sql, 3), Effect.fail("no"))),
          sql.withTransaction(Effect.andThen(add(sql, 4), Effect.die(new Error("bug")))),
          ids(sql)
        ),
      (result) => assert.deepEqual(result, ["done", [{ Fail: "no" }], [{ Die: { error: "bug" } }], [1, 2]])
    )

    check(
      "savepoints, one after another and at once",
      (sql) =>
        Effect.all(
          [2, 1, 3].map((id) => Effect.exit(sql.withTransaction(sql.withTransaction(add(sql, id))))),
          {
            concurrency: 3
          }
        ).pipe(sql.withTransaction, Effect.andThen(ids(sql))),
      (left) => assert.deepEqual(left, [1, 2, 3])
    )

    check(
      "a savepoint that cannot be opened, and one that cannot be released",
      (sql) => {
        const broken = Effect.ignore(add(sql, 1))
        return steps(
          sql.withTransaction(Effect.andThen(broken, sql.withTransaction(add(sql, 2)))),
          sql.withTransaction(sql.withTransaction(sql`RELEASE SAVEPOINT effect_sql_1`)),
          sql.withTransaction(
            sql.withTransaction(Effect.andThen(sql`RELEASE SAVEPOINT effect_sql_1`, Effect.fail("no")))
          )
        )
      },
      ([opened, released, undone]) => {
        if (name !== "SQLite") assert.equal(opened[0].Fail.code, "25P02")
        assert.match(released[0].Die.said, /savepoint/)
        assert.deepEqual(undone[0], { Die: "no" })
        assert.match(undone[1].Die.said, /savepoint/)
      }
    )

    check(
      "a COMMIT that fails, and one of an aborted transaction",
      (sql) =>
        steps(
          sql.withTransaction(sql`INSERT INTO item (id, parent) VALUES (2, 99)`),
          sql.withTransaction(Effect.andThen(add(sql, 3), Effect.ignore(add(sql, 1)))),
          ids(sql)
        ),
      ([deferred, aborted, left]) => {
        assert.equal(deferred[0].Fail.tag, "ConstraintError")
        if (name === "PostgreSQL") assert.match(aborted[0].Fail.message, /COMMIT rolled back/)
        assert.deepEqual(left, name === "SQLite" ? [1, 3] : [1])
      }
    )

    check(
      "a BEGIN that fails gets no rollback",
      (sql) => Effect.provideService(sql.withTransaction(add(sql, 2)), SqlClient.BeginTransaction, "BEGIN NEVER"),
      (result, { ops }) => assert.deepEqual([Object.keys(result[0]), ops], [["Fail"], ["begin"]])
    )

    check(
      "afterCommit and invalidations wait for the outermost commit, and run outside it",
      Effect.fnUntraced(function* (sql) {
        const log = []
        const later = (word) => sql.afterCommit(Effect.orDie(Effect.map(ids(sql), (all) => void log.push([word, all]))))
        const reactivity = yield* Reactivity.Reactivity
        reactivity.registerUnsafe(["item"], () => log.push("invalidated"))
        yield* later("at once")
        yield* steps(
          later("outer"),
          sql.withTransaction(later("inner")),
          sql.withTransaction(Effect.andThen(later("undone"), Effect.fail("no"))),
          Reactivity.mutation(add(sql, 2), ["item"]),
          Effect.sync(() => log.push("last"))
        ).pipe(sql.withTransaction)
        yield* Effect.exit(sql.withTransaction(Effect.andThen(later("rolled back"), Effect.fail("no"))))
        return log
      }, Effect.provide(Reactivity.layer)),
      (log) => assert.deepEqual(log, [["at once", [1]], "last", ["outer", [1, 2]], ["inner", [1, 2]], "invalidated"])
    )

    check(
      "a fiber that outlives its transaction fails, unless it left the transaction",
      Effect.fnUntraced(function* (sql) {
        const over = yield* Deferred.make()
        const late = (effect) => Effect.forkDetach(Effect.andThen(Deferred.await(over), effect))
        const fibers = yield* Effect.all([
          late(ids(sql)),
          late(sql.withTransaction(ids(sql))),
          late(sql.afterCommit(Effect.void)),
          Effect.updateContext(late(sql.withTransaction(ids(sql))), Context.omit(sql.transactionService))
        ]).pipe(sql.withTransaction)
        yield* Deferred.succeed(over, undefined)
        return yield* Fiber.awaitAll(fibers)
      }),
      (result) => {
        for (const exit of result.slice(0, 3)) assert.match(JSON.stringify(exit), /already ended/)
        assert.deepEqual(result[3], [1])
      }
    )

    check(
      "an interruption in the middle of a transaction rolls it back",
      Effect.fnUntraced(function* (sql) {
        const written = yield* Deferred.make()
        const work = steps(add(sql, 2), Deferred.succeed(written, undefined), Effect.never)
        const fiber = yield* Effect.forkChild(sql.withTransaction(sql.withTransaction(work)))
        yield* Deferred.await(written)
        yield* Fiber.interrupt(fiber)
        return yield* ids(sql)
      }),
      (left, { ops }) => assert.deepEqual([left, ops.slice(3, 5)], [[1], ["rollbackSavepoint", "rollback"]])
    )

    check(
      "a timeout while a savepoint waits for its turn leaves the transaction usable",
      (sql) =>
        Effect.gen(function* () {
          const [inside, leave] = [yield* Deferred.make(), yield* Deferred.make()]
          const first = yield* Effect.forkChild(
            sql.withTransaction(steps(add(sql, 2), Deferred.succeed(inside, undefined), Deferred.await(leave)))
          )
          yield* Deferred.await(inside)
          yield* steps(
            Effect.timeout(sql.withTransaction(add(sql, 3)), 5),
            Deferred.succeed(leave, undefined),
            Fiber.join(first)
          )
          yield* sql.withTransaction(add(sql, 4))
        }).pipe(sql.withTransaction, Effect.andThen(ids(sql))),
      (left) => assert.deepEqual(left, [1, 2, 4])
    )

    check(
      "SqlResolver keeps a transaction's look-ups out of other batches",
      (sql) => {
        const batches = []
        const resolver = SqlResolver.void({
          Request: Schema.Number,
          execute: (keys) => Effect.sync(() => batches.push([...keys]))
        })
        const find = (id) => Effect.updateContext(SqlResolver.request(id, resolver), Context.omit(SqlClient.SqlClient))
        const outside = Effect.updateContext(find(3), Context.omit(sql.transactionService))
        return Effect.as(sql.withTransaction(Effect.all([find(1), find(2), outside], { concurrency: 3 })), batches)
      },
      (batches) => assert.deepEqual(batches, [[1, 2], [3]])
    )
  })
}
