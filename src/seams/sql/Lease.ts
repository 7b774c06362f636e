/**
 * A live resource, such as a transaction, held open on a fiber of its own. The driver does its work there, unrecorded,
 * while the app's fiber makes one call to open it and one to close it, and so takes the same steps on replay.
 */
import * as Cause from "effect/Cause"
import type * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import type * as Scope from "effect/Scope"
import { isSqlError, type SqlError } from "effect/sql/SqlError"
import type { Operation } from "../../kernel/Operation.ts"
import * as Perform from "../../kernel/Perform.ts"
import * as Run from "../../kernel/Run.ts"

type Outcome = Exit.Exit<unknown, unknown>

/** Acquires the resource, runs `use`, and releases the resource according to how that ended. */
export type Bracket<A> = (use: (resource: A) => Effect.Effect<unknown, unknown>) => Effect.Effect<unknown, unknown>

export class Lease<A> {
  /** Absent when the tape answered the opening call. */
  resource: A | undefined

  readonly #context: Context.Context<never>
  readonly #bracket: Bracket<A>
  readonly #opened = Deferred.makeUnsafe<A, unknown>()
  readonly #outcome = Deferred.makeUnsafe<unknown, unknown>()
  #holder: Fiber.Fiber<unknown, unknown> | undefined

  /** `context` is that of the opening call, even if the resource is acquired only later. */
  constructor(context: Context.Context<never>, bracket: Bracket<A>) {
    this.#context = context
    this.#bracket = bracket
  }

  /** The live resource. A replay that may go live acquires it only when a new call needs it. */
  get live(): Effect.Effect<A, SqlError> {
    return Effect.suspend(() => {
      if (this.#holder === undefined) {
        const held = this.#bracket((resource) => {
          Deferred.doneUnsafe(this.#opened, Exit.succeed((this.resource = resource)))
          return Deferred.await(this.#outcome)
        })
        this.#holder = Run.unrecorded(Effect.runForkWith(this.#context), held)
        this.#holder.addObserver((exit) => Deferred.doneUnsafe(this.#opened, exit as Exit.Exit<never, unknown>))
      }
      return Deferred.await(this.#opened) as Effect.Effect<A, SqlError>
    })
  }

  open(op: Operation, args: object): Effect.Effect<void, SqlError> {
    return Perform.effect(op, args, () => Effect.asVoid(this.live))
  }

  /** Fails only with what went wrong in closing, never with `outcome`. */
  close(op: Operation, args: object, outcome: Outcome): Effect.Effect<void, SqlError> {
    const closed = Perform.effect(op, args, () => {
      if (this.#holder === undefined) return Effect.void
      if (this.resource === undefined) return Fiber.interrupt(this.#holder)
      Deferred.doneUnsafe(this.#outcome, outcome)
      return Effect.flatMap(Fiber.await(this.#holder), (exit) => ownFailure(exit, outcome))
    })
    return Effect.onExitPrimitive(closed, (exit) => {
      if (exit._tag === "Failure") exit.cause.reasons.forEach(relink)
      // Where the tape answered instead, what was opened live must not stay open, or commit in part.
      if (this.#holder && !Deferred.isDoneUnsafe(this.#outcome)) {
        Run.unrecorded(() => Deferred.doneUnsafe(this.#outcome, Exit.interrupt()))
      }
      return undefined
    })
  }
}

/** A `SqlError`'s `cause` is its `reason`, but a replayed defect has a copy for each. */
const relink = (failure: Cause.Reason<unknown>) => {
  if (Cause.isDieReason(failure) && isSqlError(failure.defect)) {
    Object.assign(failure.defect, { cause: failure.defect.reason })
  }
}

/** After a failed `outcome`, a driver reports its own trouble as a further defect, and makes defects of the rest. */
const ownFailure = (exit: Outcome, outcome: Outcome): Effect.Effect<void, SqlError> => {
  if (exit._tag === "Success" || outcome._tag === "Success") return Exit.asVoid(exit as Exit.Exit<unknown, SqlError>)
  const known = outcome.cause.reasons.map((it) => (it._tag === "Fail" ? it.error : it._tag === "Die" && it.defect))
  const own = exit.cause.reasons.filter(Cause.isDieReason).find(({ defect }) => !known.includes(defect))
  return own ? Effect.die(own.defect) : Effect.void
}

/** A lease that ends with the current scope. */
export const scoped = <A>(
  [open, close]: readonly [Operation, Operation],
  args: object,
  acquire: () => Effect.Effect<A, SqlError, Scope.Scope>
): Effect.Effect<Lease<A>, SqlError, Scope.Scope> =>
  Effect.uninterruptibleMask((restore) =>
    Effect.withFiber(({ context }) => {
      const lease = new Lease<A>(context, (use) => Effect.scoped(Effect.flatMap(acquire(), use)))
      const release = (outcome: Outcome) => Effect.orDie(lease.close(close, args, outcome))
      return restore(lease.open(open, args)).pipe(
        Effect.onInterrupt(() => release(Exit.interrupt())),
        Effect.andThen(Effect.addFinalizer(release)),
        Effect.as(lease)
      )
    })
  )
