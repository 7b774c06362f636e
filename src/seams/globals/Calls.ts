/** Records a function of the runtime, whether it returns, gives a promise or calls back. */
import * as Cause from "effect/Cause"
import * as Exit from "effect/Exit"
import * as Callbacks from "../../kernel/Callbacks.ts"
import type { Operation } from "../../kernel/Operation.ts"
import * as Perform from "../../kernel/Perform.ts"
import type { Handler } from "./Patch.ts"

/** An operation on the function's own list of arguments. Only what `describe` picks from it is stored. */
export type Described = Operation<Array<any>> & Required<Pick<Operation<Array<any>>, "describe">>

export const promised =
  (op: Described): Handler =>
  (_run, args, live) =>
    Perform.promise(op, args, live)

/** Synchronous, unless the last argument is a Node-style callback. */
export const returned =
  (op: Described): Handler =>
  (run, all, live) => {
    const callback = all.at(-1)
    if (typeof callback !== "function") return run.read(op, all, live)
    const args = all.slice(0, -1)
    const callBack = Callbacks.guarded(run, callback)
    let hasReturned = false
    let thrown: Cause.Cause<unknown> | undefined
    run.begin(op, args).answer(
      (done) => {
        try {
          live([...args, (error: unknown, value: unknown) => done(error ? Exit.fail(error) : Exit.succeed(value))])
        } catch (error) {
          done(Exit.die(error))
        }
      },
      (exit) => {
        if (exit._tag === "Success") callBack(undefined, null, exit.value)
        // Bad arguments are thrown, not passed to the callback.
        else if (!hasReturned && Cause.hasDies(exit.cause)) thrown = exit.cause
        else if (!Cause.hasInterruptsOnly(exit.cause)) callBack(undefined, Cause.squash(exit.cause))
      }
    )
    hasReturned = true
    if (thrown) throw Cause.squash(thrown)
  }
