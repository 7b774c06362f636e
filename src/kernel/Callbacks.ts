/** Code of the app that an answer calls. A fiber or a promise finds its own async context again, and these do not. */
import * as Exit from "effect/Exit"
import { AsyncLocalStorage, AsyncResource } from "node:async_hooks"
import * as Run from "./Run.ts"

/** Keeps the caller's async context. A throw fails the run, and is uncaught only where it would have been. */
export const guarded = (
  run: Run.Run,
  callback: (...args: Array<any>) => unknown
): ((self: unknown, ...args: Array<unknown>) => void) => {
  const caller = new AsyncResource("effect-cassette")
  return (self, ...args) =>
    caller.runInAsyncScope(() => {
      try {
        callback.apply(self, args)
      } catch (error) {
        if (!run.closed) run.fail(error)
        // Not from here, which may be a turn that the answers of other runs share.
        if (!run.offline) process.nextTick(rethrow, error)
      }
    })
}

const rethrow = (error: unknown) => {
  throw error
}

/** For something that happens to a run, such as an abort. `listener` has the async context in which it happened. */
export const listen = <A>(
  run: Run.Run,
  call: Run.Call<A, never>,
  subscribe: (happened: (value: A) => void) => void,
  listener: (value: A) => void
): void => {
  let inContext = (task: () => void) => task()
  call.answer(
    (done) =>
      subscribe((value) => {
        inContext = AsyncLocalStorage.snapshot()
        done(Exit.succeed(value))
      }),
    (exit) => exit._tag === "Success" && inContext(() => Run.within(run, listener, exit.value))
  )
}
