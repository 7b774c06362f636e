/** Gives each job attempt and each named run a ledger. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import type * as Exit from "effect/Exit"
import type * as Cassette from "../cassette/Cassette.ts"
import * as Value from "../cassette/Value.ts"
import * as App from "../kernel/App.ts"
import { Ledger } from "../kernel/Ledger.ts"
import type * as Run from "../kernel/Run.ts"
import * as Assemble from "./Assemble.ts"
import type { Subject } from "./Keeper.ts"
import type { Recording } from "./Requests.ts"

/** Notes how a task ended on its run. An interruption is no failure. */
export const settle = (run: Run.Run, exit: Exit.Exit<unknown, unknown>): void => {
  if (exit._tag === "Failure" && !Cause.hasInterruptsOnly(exit.cause)) run.fail(Cause.squash(exit.cause))
}

export const valueOutcome = (exit: Exit.Exit<unknown, unknown>): Cassette.Outcome =>
  exit._tag === "Success" && exit.value !== undefined ? { value: Assemble.encodeResult(exit.value) } : {}

export const wrap =
  <I, A, E>(
    { sampling, keeper, boot, settings }: Recording,
    task: App.Task<I>,
    handler: (input: I) => Effect.Effect<A, E>
  ) =>
  (input: I): Effect.Effect<A, E> => {
    const choice = sampling.enter(undefined)
    if (choice === undefined) return App.inRun(undefined, handler(input))
    const ledger = new Ledger(boot, settings)
    const value = ledger.snapshot(() => input, Value.encodeAnswer)
    const { kind, name } = task

    const finish = (exit: Exit.Exit<A, E>, subject: Subject) => {
      const wasInterrupted = exit._tag === "Failure" && !ledger.failure
      if (wasInterrupted || keeper.decide(subject) !== "yes") return ledger.discard()
      const result = valueOutcome(exit)
      void keeper.keep(ledger, {
        id: ledger.id,
        input: { kind, name, ...(value !== undefined && { value: Value.encode(value) }) },
        // Asked for when the cassette is made: a quick job ends before its offer has returned.
        get parent() {
          return task.parent?.(input)
        },
        duration: subject.duration,
        outcome: () => ({ ...result, ...Assemble.errorOutcome(ledger) })
      })
    }
    return Effect.onExitPrimitive(App.inRun(ledger, handler(input)), (exit) => {
      settle(ledger, exit)
      const subject = {
        ledger,
        chosen: choice === "keep",
        status: ledger.failure ? 500 : 200,
        duration: ledger.elapsed(),
        route: () => `${kind} ${name}`
      }
      if (keeper.mayKeep(subject)) keeper.guard(() => finish(exit, subject))
      else ledger.discard()
      return undefined
    })
  }
