/** Cassettes in one table, on PostgreSQL, PGlite or SQLite. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import * as Stream from "effect/Stream"
import * as App from "../kernel/App.ts"
import * as Backend from "./Backend.ts"
import { CassetteStore, type Filter, type StoreError } from "./CassetteStore.ts"
import * as Key from "./Key.ts"
import * as Setting from "./Setting.ts"

interface Row {
  readonly name: string
  readonly recorded_at: string
  readonly size: number
  readonly label: string
}

const pageSize = 200

/** A route that matched nothing is the client's text. This much of it is valid in any encoding and fits an index. */
const indexed = (route: string) =>
  Backend.path(route)
    .slice(0, 200)
    .replace(/[^ -~]/g, "?")

/**
 * Keeps cassettes in the table `cassettes`, which it creates on first use.
 *
 * ```ts
 * SqlStore.layer().pipe(Layer.provide(PgClient.layer({ url })))
 * ```
 */
export const layer = (options: { readonly table?: string } = {}): Layer.Layer<CassetteStore, StoreError, SqlClient> =>
  Layer.effect(
    CassetteStore,
    Effect.gen(function* () {
      const sql = (yield* SqlClient).withoutTransforms()
      const name = yield* Setting.text(
        "CASSETTE_TABLE",
        options.table ?? "cassettes",
        /^[a-z_][a-z0-9_]{0,47}$/,
        "a lower-case name"
      )
      const table = sql(name)
      const isPg: boolean = sql.onDialectOrElse({ pg: () => true, orElse: () => false })
      const bytewise = sql.literal(isPg ? 'COLLATE "C"' : "")

      const create = sql.withTransaction(
        Effect.all([
          // PostgreSQL's IF NOT EXISTS fails when two instances run it at once.
          isPg ? sql`SELECT pg_advisory_xact_lock(hashtext(${name}))::text` : Effect.void,
          sql`CREATE TABLE IF NOT EXISTS ${table} (
            name text ${bytewise} PRIMARY KEY, recorded_at text ${bytewise},
            route text, status integer, size integer NOT NULL, label text, body text NOT NULL)`,
          sql`CREATE INDEX IF NOT EXISTS ${sql(`${name}_by_time`)} ON ${table} (recorded_at, name)`,
          sql`CREATE INDEX IF NOT EXISTS ${sql(`${name}_by_route`)} ON ${table} (route, recorded_at)`,
          sql`CREATE INDEX IF NOT EXISTS ${sql(`${name}_by_status`)} ON ${table} (status, recorded_at)`
        ])
      )
      /** The table is made only when a statement fails for want of it, so that a reader needs no right to create. */
      const run = <A>(statement: Effect.Effect<A, SqlError>): Effect.Effect<A, SqlError> =>
        App.inRun(
          undefined,
          statement.pipe(
            Effect.catchIf(
              (error) => /no such table|relation .* does not exist/.test(Backend.reason(error)),
              () => Effect.andThen(create, statement)
            ),
            Effect.updateContext<never, never>(Context.omit(sql.transactionService))
          )
        )

      const page = (filter: Filter, after: Row | undefined) => {
        const { since = 0, until = Infinity, status, route } = filter
        const prefix = Key.prefix(filter)
        const conditions = [
          sql`label IS NOT NULL`,
          // With an id, the time is left to the caller, or SQLite would walk the wrong index.
          prefix
            ? sql`name >= ${prefix} AND name < ${`${prefix}~`}`
            : sql`recorded_at >= ${Key.iso(since)} AND recorded_at < ${after ? `${after.recorded_at}~` : Key.iso(until)}`,
          status && sql`status BETWEEN ${status[0]} AND ${status[1]}`,
          route && sql`route = ${indexed(route)}`,
          after && sql`(recorded_at, name) < (${after.recorded_at}, ${after.name})`
        ]
        return sql<Row>`SELECT name, recorded_at, size, label FROM ${table}
          WHERE ${sql.and(conditions.filter((condition) => !!condition))}
          ORDER BY recorded_at DESC, name DESC LIMIT ${sql.literal(String(pageSize))}`
      }

      return Backend.make({
        name: "sql",
        write: (name, body, label) => {
          const row = {
            recorded_at: label ? Key.iso(Key.time(name)) : null,
            route: label ? indexed(label.route) : null,
            status: label?.status ?? null,
            size: Buffer.byteLength(body),
            // JSON escapes NUL and lone surrogates, which a text column cannot hold.
            label: label ? JSON.stringify(label) : null,
            body
          }
          const update = sql.csv(Object.keys(row).map((column) => `${column} = excluded.${column}`))
          const insert = sql`INSERT INTO ${table} ${sql.insert({ name, ...row })} ON CONFLICT (name) DO UPDATE SET ${update}`
          return Effect.as(run(insert), row.size)
        },
        read: (name) =>
          Effect.map(run(sql<{ body: string }>`SELECT body FROM ${table} WHERE name = ${name}`), ([row]) =>
            row ? new TextEncoder().encode(row.body) : undefined
          ),
        delete: (names) => run(sql`DELETE FROM ${table} WHERE ${sql.in("name", names)}`),
        scan: (filter) =>
          Stream.paginate(undefined as Row | undefined, (after) =>
            Effect.map(run(page(filter, after)), (rows) => [
              rows.map(({ name: key, size, label }) => ({
                key,
                listed: Effect.try(() => ({ ...JSON.parse(label), key, size }))
              })),
              Option.fromUndefinedOr(rows[pageSize - 1])
            ])
          )
      })
    })
  )
