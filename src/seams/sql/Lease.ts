/**
 * A live resource, such as a transaction, held open on a fiber of its own. The driver does its work there, unrecorded,
 * while the app's fiber makes one call to open it and one to close it, and so takes the same steps on replay.
 */
import * as Cause from "effect/Cause"
import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type * as Fiber from "effect/Fiber"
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
  #holder: Fiber.Fiber<unknown, unknown> | undefined
  #opened: Exit.Exit<void, SqlError> | undefined
  readonly #awaitingOpen: Array<Run.Deliver<void, SqlError>> = []
  #outcome: Outcome | undefined
  #resumeHolder: ((outcome: Outcome) => void) | undefined

  /** `context` is that of the opening call, even if the resource is acquired only later. */
  constructor(context: Context.Context<never>, bracket: Bracket<A>) {
    this.#context = context
    this.#bracket = bracket
  }

  /** The live resource. A replay that may go live acquires it only when a new call needs it. */
  get live(): Effect.Effect<A, SqlError> {
    const acquired = Effect.callback<void, SqlError>((resume) => this.#acquire(resume))
    return Effect.map(acquired, () => this.resource!)
  }

  open(op: Operation, args: object): Effect.Effect<void, SqlError> {
    return Perform.callback(op, args, (done) => this.#acquire(done))
  }

  /** Fails only with what went wrong in closing, never with `outcome`. */
  close(op: Operation, args: object, outcome: Outcome): Effect.Effect<void, SqlError> {
    const closed = Perform.callback<object, void, SqlError>(op, args, (done) => {
      const holder = this.#holder
      if (holder === undefined) return done(Exit.void)
      const isOpen = this.resource !== undefined
      holder.addObserver((exit) => done(isOpen ? ownFailure(exit, outcome) : Exit.void))
      return isOpen ? this.#end(outcome) : holder.interruptUnsafe()
    })
    return Effect.onExitPrimitive(closed, (exit) => {
      if (exit._tag === "Failure") exit.cause.reasons.forEach(relink)
      // Where the tape answered instead, what was opened live must not stay open, or commit in part.
      if (this.#holder && !this.#outcome) this.#end(Exit.interrupt())
      return undefined
    })
  }

  #acquire(done: Run.Deliver<void, SqlError>) {
    if (this.#opened) return done(this.#opened)
    if (this.#awaitingOpen.push(done) > 1) return
    const held = this.#bracket((resource) =>
      Effect.callback((resume) => {
        this.resource = resource
        this.#resumeHolder = resume
        if (this.#outcome) resume(this.#outcome)
        this.#announce(Exit.void)
      })
    )
    this.#holder = Run.unrecorded(Effect.runForkWith(this.#context), held)
    this.#holder.addObserver((exit) => this.#announce(exit as Exit.Exit<void, SqlError>))
  }

  #announce(opened: Exit.Exit<void, SqlError>) {
    if (this.#opened) return
    this.#opened = opened
    for (const done of this.#awaitingOpen) done(opened)
  }

  #end(outcome: Outcome) {
    this.#outcome = outcome
    this.#resumeHolder?.(outcome)
  }
}

/** A `SqlError`'s `cause` is its `reason`, but a replayed defect has a copy for each. */
const relink = (failure: Cause.Reason<unknown>) => {
  if (Cause.isDieReason(failure) && isSqlError(failure.defect)) {
    Object.assign(failure.defect, { cause: failure.defect.reason })
  }
}

/** After a failed `outcome`, a driver reports its own trouble as a further defect, and makes defects of the rest. */
const ownFailure = (exit: Outcome, outcome: Outcome): Exit.Exit<void, SqlError> => {
  if (exit._tag === "Success" || outcome._tag === "Success") return Exit.asVoid(exit as Exit.Exit<unknown, SqlError>)
  const known = outcome.cause.reasons.map((it) => (it._tag === "Fail" ? it.error : it._tag === "Die" && it.defect))
  const own = exit.cause.reasons.filter(Cause.isDieReason).find(({ defect }) => !known.includes(defect))
  return own ? Exit.die(own.defect) : Exit.void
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
