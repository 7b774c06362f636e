/** `PgClient`: all that `SqlSeam` records, and what only PostgreSQL has. */
import * as PgClient from "@effect/sql-pg/PgClient"
import type { Notification } from "@effect/sql-pg/PgConnection"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Queue from "effect/Queue"
import { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import * as Statement from "effect/sql/Statement"
import type { Operation } from "../kernel/Operation.ts"
import * as Perform from "../kernel/Perform.ts"
import * as Seam from "../kernel/Seam.ts"
import * as Calls from "./sql/Calls.ts"
import * as Client from "./sql/Client.ts"
import type { Transforms } from "./sql/Driver.ts"
import * as Lease from "./sql/Lease.ts"
import * as Transactions from "./sql/Transactions.ts"

type Pg = PgClient.PgClient & SqlClient

export interface Options<I> extends Transforms {
  /** The service of a further database. By default: both `PgClient` and `SqlClient`. */
  readonly key?: Context.Key<I, Pg> | undefined
  /** What cassettes call that database. By default: the name of its key. */
  readonly name?: string | undefined
}

const TextValues = Calls.positional("textValues")
const PoolStats: Operation = { ...Calls.query("poolStats"), role: "lookup" }
const Notify = Calls.command("notify")
const Subscription = [Calls.command("listen"), Calls.command("unlisten")] as const
const Notifications: Operation = { ...Calls.query("notifications"), role: "event" }

const jsonSegment = Statement.custom<PgClient.PgCustom>("PgJson")

const extend = (client: SqlClient, live: Pg, config: PgClient.PgClientConfig, origin: Calls.Origin): Pg =>
  Object.assign(client, {
    [PgClient.TypeId]: PgClient.TypeId,
    config,
    json: (value: unknown) => Statement.fragment([jsonSegment(value)]),
    poolStats: Perform.effect(PoolStats, origin, () => live.poolStats),
    notify: (channel: string, payload: string) =>
      Perform.effect(Notify, { ...origin, channel, payload }, () => live.notify(channel, payload)),
    queryTextValues: (sql: string, params: ReadonlyArray<unknown> = []) =>
      Effect.withFiber(({ context }) => {
        const level = Transactions.current(client, context)
        return Perform.effect(TextValues, { sql, params, ...origin, ...(level && { transaction: level.depth }) }, () =>
          Transactions.join(level, live.queryTextValues(sql, params))
        )
      }),
    listen: Effect.fnUntraced(function* (channel: string) {
      const args = { ...origin, channel }
      const lease = yield* Lease.scoped(Subscription, args, () => live.listen(channel))
      const queue = yield* Effect.acquireRelease(Queue.unbounded<Notification, SqlError>(), Queue.shutdown)
      yield* Perform.effect(Notifications, args, () => Effect.flatMap(lease.live, Queue.takeAll)).pipe(
        Effect.flatMap((notifications) => Queue.offerAll(queue, notifications)),
        Effect.forever,
        Effect.catchCause((cause) => Queue.failCause(queue, cause)),
        Effect.forkScoped({ startImmediately: true })
      )
      return queue
    })
  }) as Pg

/**
 * In place of `SqlSeam`, for an app that uses `PgClient` itself or through Drizzle.
 *
 * ```ts
 * const seams = Seams.make(PgSeam.make(), HttpSeam.make())
 * ```
 */
export const make = <I = PgClient.PgClient | SqlClient>(options: Options<I> = {}): Seam.Seam<I> => ({
  name: "sql",
  build: Effect.fnUntraced(function* (services) {
    const { key, name: _name, ...transforms } = options
    const live = services && Context.getUnsafe(services, (key ?? PgClient.PgClient) as Context.Key<any, Pg>)
    if (!key && services && Context.getUnsafe(services, SqlClient) !== live) {
      throw new TypeError(
        "The live PgClient and SqlClient are different clients. " +
          "Use SqlSeam.make() beside PgSeam.make({ key: PgClient.PgClient })."
      )
    }
    const origin = Calls.origin(options)
    const compiler = PgClient.makeCompiler(options.transformQueryNames, options.transformJson)
    const client = yield* Client.make(live, { ...transforms, compiler }, origin)
    const pg = extend(client, live ?? Seam.absent("sql"), live?.config ?? transforms, origin)
    return key
      ? Context.make(key, pg)
      : (Context.make(PgClient.PgClient, pg).pipe(Context.add(SqlClient, pg)) as Context.Context<any>)
  })
})
