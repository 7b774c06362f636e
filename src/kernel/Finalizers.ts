/** The finalizers that a live service adds to its caller's Scope are its own work, which no replay repeats. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"
import * as Run from "./Run.ts"

const closeUnrecorded = (scope: Scope.Closeable, exit: Exit.Exit<unknown, unknown>) =>
  Effect.withFiber((fiber) => {
    const closed = Run.unrecorded(() => Effect.runPromiseExitWith(fiber.context)(Scope.close(scope, exit)))
    Run.current()?.hold(closed)
    return Effect.flatten(Effect.promise(() => closed))
  })

/** It joins its parent with its first finalizer. Most calls add none, and the parent may live as long as the app. */
const childOf = (parent: Scope.Scope): Scope.Closeable => {
  const { state: empty, ...rest } = Scope.makeUnsafe(parent.strategy)
  let own: typeof empty | undefined
  const child = {
    ...rest,
    get state() {
      return own ?? (parent.state._tag === "Closed" ? parent.state : empty)
    },
    set state(state) {
      const isFirst = own === undefined
      own = state
      if (isFirst) Effect.runSync(Scope.addFinalizerExit(parent, (exit) => closeUnrecorded(child, exit)))
    }
  }
  return child
}

/** Its finalizers run when the caller's Scope closes, as they would have, but outside the run. */
export const unrecorded = <A, E, R>(live: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.withFiber((fiber) => {
    const scope = Context.getOrUndefined(fiber.context, Scope.Scope)
    return scope ? Scope.provide(live, childOf(scope)) : live
  })
