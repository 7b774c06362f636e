/**
 * The live client runs each transaction and savepoint, and the app's body gets the context that it made, so that
 * whatever else is built on that client joins in. Only the app's own `afterCommit` callbacks are kept on this side.
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { Reactivity } from "effect/reactivity/Reactivity"
import * as SqlClient from "effect/sql/SqlClient"
import type { Connection } from "effect/sql/SqlConnection"
import type { SqlError } from "effect/sql/SqlError"
import * as Calls from "./Calls.ts"
import { Lease } from "./Lease.ts"

const transaction = { open: Calls.command("begin"), keep: Calls.command("commit"), undo: Calls.command("rollback") }
const savepoint = {
  open: Calls.command("savepoint"),
  keep: Calls.command("releaseSavepoint"),
  undo: Calls.command("rollbackSavepoint")
}

/** `SqlResolver` reads this to keep the batches of different transactions apart. */
const Innermost = Context.Service<unknown>("effect/sql/CurrentTransactionService")

/** A transaction, at depth 1, or a savepoint in it. */
export interface Level {
  readonly depth: number
  readonly parent: Level | undefined
  readonly lease: Lease<Context.Context<never>>
  readonly callbacks: Array<Effect.Effect<void>>
  ended: boolean
  /** The tape began it, so the app's context holds no live transaction. */
  replayed?: boolean
}

/** The part of a client that has to do with transactions. */
export type Stock = Pick<SqlClient.SqlClient, "withTransaction" | "afterCommit" | "transactionService">

const levels = new WeakMap<object, Level>()

export const current = (client: Stock, context: Context.Context<never>): Level | undefined => {
  const state = Context.getOrUndefined(context, client.transactionService)
  return state && levels.get(state)
}

/** Runs live work in `level`. */
export const join = <A, E, R>(
  level: Level | undefined,
  effect: Effect.Effect<A, E, R>
): Effect.Effect<A, E | SqlError, R> =>
  level?.replayed ? Effect.flatMap(level.lease.live, (context) => Effect.provideContext(effect, context)) : effect

const hasEnded = (level: Level | undefined): boolean => level !== undefined && (level.ended || hasEnded(level.parent))

/** `client` is the live one, or in a replay one that never begins a transaction. */
export const make = (client: Stock, origin: Calls.Origin, connection: Connection): Stock => {
  const key = client.transactionService

  const afterCommit = <R>(effect: Effect.Effect<void, never, R>) =>
    Effect.withFiber(({ context }) => {
      const level = current(client, context)
      if (level === undefined) return client.afterCommit(effect)
      if (hasEnded(level)) return Effect.die(new Error("SqlClient.afterCommit: the transaction has already ended"))
      level.callbacks.push(Effect.provideContext(effect, Context.omit(key)(context) as Context.Context<R>))
      return Effect.void
    })

  const enter = (level: Level, outer: Context.Context<never>) => {
    const context =
      level.lease.resource ?? outer.pipe(Context.add(key, [connection, level.depth - 1]), Context.add(Innermost, key))
    level.replayed = level.lease.resource === undefined
    levels.set(Context.getUnsafe(context, key), level)
    const reactivity = Context.getOrUndefined(outer, Reactivity)
    if (reactivity === undefined) return context
    const invalidate: Reactivity["invalidate"] = (keys) =>
      afterCommit(Effect.sync(() => reactivity.invalidateUnsafe(keys)))
    return Context.add(context, Reactivity, {
      ...reactivity,
      invalidate,
      mutation: (keys, effect) => Effect.tap(effect, invalidate(keys))
    })
  }

  const withTransaction = <R, E, A>(body: Effect.Effect<A, E, R>) =>
    Effect.uninterruptibleMask((restore) =>
      Effect.withFiber(({ context }) => {
        const parent = current(client, context)
        const lease = new Lease<Context.Context<never>>(context, (use) =>
          join(parent, client.withTransaction(Effect.flatMap(Effect.context(), use)))
        )
        const level: Level = { depth: (parent?.depth ?? 0) + 1, parent, lease, callbacks: [], ended: false }
        const { open, keep, undo } = parent ? savepoint : transaction
        const args = parent ? { ...origin, transaction: parent.depth } : origin
        const sql = parent ? undefined : Context.get(context, SqlClient.BeginTransaction)
        const close = (exit: Exit.Exit<unknown, unknown>) => {
          level.ended = true
          return lease.close(exit._tag === "Success" ? keep : undo, args, exit)
        }
        const inside = (_outer: Context.Context<R>) => enter(level, context) as Context.Context<R>
        const opened = Effect.onExitPrimitive(
          restore(lease.open(open, sql === undefined ? args : { ...args, sql })),
          (exit) => (Exit.hasInterrupts(exit) ? close(Exit.interrupt()) : undefined)
        )
        const closed = Effect.flatMap(opened, () =>
          Effect.onExitPrimitive(Effect.updateContext(restore(body), inside), close)
        )
        return Effect.onExitPrimitive(closed, (exit) =>
          exit._tag === "Success" && level.callbacks.length > 0
            ? Effect.forEach(level.callbacks, afterCommit, { discard: true })
            : undefined
        )
      })
    )

  return { withTransaction, afterCommit, transactionService: key }
}
