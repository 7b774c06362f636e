/** A stock `SqlClient` on a connection that makes its calls through the current run. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Reactivity from "effect/reactivity/Reactivity"
import type * as Scope from "effect/Scope"
import * as SqlClient from "effect/sql/SqlClient"
import type { Acquirer, Borrower, Connection } from "effect/sql/SqlConnection"
import type { SqlError } from "effect/sql/SqlError"
import * as Statement from "effect/sql/Statement"
import * as Stream from "effect/Stream"
import type { Operation } from "../../kernel/Operation.ts"
import * as Perform from "../../kernel/Perform.ts"
import * as Run from "../../kernel/Run.ts"
import * as Seam from "../../kernel/Seam.ts"
import * as Calls from "./Calls.ts"
import * as Driver from "./Driver.ts"
import * as Lease from "./Lease.ts"
import * as Transactions from "./Transactions.ts"

const Execute = Calls.query("execute")
const Raw = Calls.query("raw")
const Values = Calls.positional("values")
const Batch = Calls.query("batch")
const Rows = Calls.query("stream")
const Reservation = [Calls.command("reserve"), Calls.command("release")] as const

type Args = Record<string, unknown>

/** Where statements go, and what tells them apart from the same statements elsewhere. */
interface Route {
  readonly acquirer: Acquirer
  readonly borrower: Borrower
  readonly identity: object
  level(context: Context.Context<never>): Transactions.Level | undefined
}

/** Adds to `args` where the statement is sent, and how its integers are read. */
const place = (args: Args, route: Route, level: Transactions.Level | undefined, context: Context.Context<never>) => {
  Object.assign(args, route.identity)
  if (level) args["transaction"] = level.depth
  if (Context.get(context, SqlClient.SafeIntegers)) args["safeIntegers"] = true
  return args
}

const connect = (route: Route): Connection => {
  const send = <A>(op: Operation, args: Args, use: (live: Connection) => Effect.Effect<A, SqlError>) =>
    Effect.withFiber(({ context }) => {
      const level = route.level(context)
      const live = () => Transactions.join(level, route.borrower(use))
      return Run.current() ? Perform.effect(op, place(args, route, level, context), live) : live()
    })
  // Rows are recorded as the database sent them, before any transform.
  const rows =
    (method: "execute" | "executeUnprepared"): Connection["execute"] =>
    (sql, params, transform) => {
      const sent = send(Execute, { sql, params }, (live) => live[method](sql, params, undefined))
      return transform ? Effect.map(sent, transform) : sent
    }
  return {
    execute: rows("execute"),
    executeUnprepared: rows("executeUnprepared"),
    executeRaw: (sql, params) => send(Raw, { sql, params }, (live) => live.executeRaw(sql, params)),
    executeValues: (sql, params) => send(Values, { sql, params }, (live) => live.executeValues(sql, params)),
    executeValuesUnprepared: (sql, params) =>
      send(Values, { sql, params }, (live) => live.executeValuesUnprepared(sql, params)),
    executeBatch: (batch) =>
      send(
        Batch,
        { statements: batch.map(([sql, params]) => ({ sql, params })) },
        (live) =>
          live.executeBatch?.(batch) ?? Effect.forEach(batch, ([sql, params]) => live.execute(sql, params, undefined))
      ),
    executeStream: (sql, params, transform) => {
      const open = Effect.map(route.acquirer, (live) => live.executeStream(sql, params, undefined))
      const sent = Stream.unwrap(
        Effect.map(Effect.context(), (context) => {
          const level = route.level(context)
          return Perform.stream(Rows, place({ sql, params }, route, level, context), () =>
            Stream.unwrap(Transactions.join(level, open))
          )
        })
      )
      return transform ? Stream.mapArray(sent, (chunk) => transform(chunk) as typeof chunk) : sent
    }
  }
}

export const make = Effect.fnUntraced(function* (
  live: SqlClient.SqlClient | undefined,
  options: Driver.Options,
  origin: Calls.Origin
): Effect.fn.Return<SqlClient.SqlClient, never, Scope.Scope> {
  const driver = live ? Driver.fromLive(live, origin) : Driver.fromTape(options, origin)
  const connection: Connection = connect({
    ...driver,
    identity: origin,
    level: (context) => Transactions.current(client, context)
  })
  // The app's own `Reactivity.layer`, if it has one, is memoised to this instance, as it would be to a driver's.
  const memoMap = Context.getOrElse(yield* Effect.context(), Layer.CurrentMemoMap, Layer.makeMemoMapUnsafe)
  const reactivity = yield* Layer.buildWithMemoMap(Reactivity.layer, memoMap, yield* Effect.scope)
  const acquirer = Effect.succeed(connection)
  const borrower: Borrower = (use) => use(connection)
  const made = yield* Effect.provideContext(SqlClient.make({ ...driver, acquirer, borrower }), reactivity)
  // Transactions are never under `made`'s own key, so a statement takes the same steps inside one as outside, and
  // need not look there.
  const statements = Statement.make(acquirer, driver.compiler, driver.spanAttributes, driver.transformRows, borrower)
  const client = Object.assign(statements, made, { unsafe: statements.unsafe, safe: statements }) as SqlClient.SqlClient
  const stock: Transactions.Stock = live ?? {
    afterCommit: made.afterCommit,
    transactionService: Context.Service(`${made.transactionService.key}/replayed`),
    withTransaction: (body) => Seam.absent<Transactions.Stock>("sql").withTransaction(body)
  }

  const reserve = Effect.map(
    Lease.scoped(Reservation, origin, () => (live ?? Seam.absent<SqlClient.SqlClient>("sql")).reserve),
    (lease) =>
      connect({
        acquirer: lease.live,
        borrower: (use) => Effect.flatMap(lease.live, use),
        identity: { ...origin, reserved: true },
        level: () => undefined
      })
  )
  return Object.assign(client, Transactions.make(stock, origin, connection), { reserve })
})
