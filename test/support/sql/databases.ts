import { PgClient } from "@effect/sql-pg"
import { Cause, Effect, Exit, Layer, Redacted, Scope } from "effect"
import { SqlClient, SqlError } from "effect/sql"
import { Seams, SqlSeam } from "effect-cassette"
import assert from "node:assert/strict"
import { randomUUID } from "node:crypto"
import { assertVerdict, program, record, replay } from "../harness.ts"

const { SqliteClient } = await import(process.versions.bun ? "@effect/sql-sqlite-bun" : "@effect/sql-sqlite-node")

const url = process.env.TEST_DATABASE_URL
export const needsPostgres = { skip: url ? false : "TEST_DATABASE_URL is not set" }

export const sqlite = (options) => SqliteClient.layer({ filename: ":memory:", ...options })

/** A client that works in a schema of its own, which is dropped afterwards. */
export const postgres = (options) => {
  const schema = `sql_${randomUUID().replaceAll("-", "")}`
  const sql = (text) => SqlClient.SqlClient.use((client) => Effect.orDie(client.unsafe(text)))
  return Layer.provideMerge(
    Layer.effectDiscard(
      Effect.acquireRelease(sql(`CREATE SCHEMA ${schema}`), () => sql(`DROP SCHEMA ${schema} CASCADE`))
    ),
    PgClient.layer({ url: Redacted.make(url), startupParameters: { search_path: schema }, ...options })
  )
}

/** A layer that is built on first use, and stays open until `close`. */
export const shared = (make) => {
  const scope = Scope.makeUnsafe()
  let built
  const build = async () => Effect.runPromise(Layer.buildWithScope(await make(), scope))
  return {
    layer: Layer.effectContext(Effect.promise(() => (built ??= build()))),
    close: () => Effect.runPromise(Scope.close(scope, Exit.void))
  }
}

/** All that an app can see of a value, without what differs by nature, such as a stack. */
const observable = (value) => {
  if (Exit.isExit(value)) return Exit.isSuccess(value) ? observable(value.value) : observable(value.cause)
  if (Cause.isCause(value)) return value.reasons.map((r) => ({ [r._tag]: observable(r.error ?? r.defect) }))
  if (SqlError.isSqlError(value)) {
    const { reason, message, isRetryable } = value
    assert.ok(value instanceof SqlError.SqlError && reason instanceof Reflect.get(SqlError, reason._tag))
    assert.equal(value.cause, reason)
    const { code, detail, message: said } = reason.cause ?? {}
    const { _tag: tag, operation, constraint } = reason
    return { tag, message, isRetryable, operation, constraint, code, detail, said }
  }
  if (value instanceof Error) return { error: value.message }
  if (value instanceof Date) return { date: value.getTime() }
  if (Array.isArray(value)) return value.map(observable)
  if (typeof value !== "object" || value === null || ArrayBuffer.isView(value)) return value
  return Object.fromEntries(Object.entries(value).map(([key, field]) => [key, observable(field)]))
}

/** An app that runs `use` with the client, and adds what came of it to `seen`. */
export const using = (use, seen = []) =>
  program(Effect.map(Effect.exit(SqlClient.SqlClient.use(use)), (exit) => void seen.push(observable(exit))))

/** Runs all the effects in turn, and gives how each ended. */
export const steps = (...effects) => Effect.all(effects.map((effect) => Effect.exit(effect)))

export const sqlSeams = Seams.make(SqlSeam.make())

/** Runs `use` on the stock client, in a recording and in its replay, and asserts that all three saw the same. */
export const threeWays = async (use, { live, seams = sqlSeams, reset = () => Effect.void }) => {
  const fresh = Layer.provideMerge(Layer.effectDiscard(SqlClient.SqlClient.use(reset)), live)
  const stock = observable(await Effect.runPromiseExit(Effect.provide(SqlClient.SqlClient.use(use), fresh)))
  const seen = []
  const { cassette } = await record(using(use, seen), { seams, live: fresh })
  const replayed = await replay(using(use, seen), cassette, { seams })
  assertVerdict(replayed, "reproduced")
  assert.deepEqual(replayed.report.warnings, [])
  assert.deepEqual({ recording: seen[0], replay: seen[1] }, { recording: stock, replay: stock })
  const calls = cassette.ledger.filter(({ seam }) => seam === "sql")
  return { result: stock, cassette, calls, ops: calls.map(({ op }) => op) }
}
