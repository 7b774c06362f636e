/** One kind of side effect: services that make their calls through the current run. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Scheduler from "effect/Scheduler"
import type * as Scope from "effect/Scope"
import * as Run from "./Run.ts"

export interface Seam<in out Services> {
  readonly name: string
  /** Builds the services around the live ones. A replay has none. */
  readonly build: (
    live: Context.Context<Services> | undefined
  ) => Effect.Effect<Context.Context<Services>, never, Scope.Scope>
}

export type Any = Seam<any> | Seam<never>

export type Services<S> = S extends Seam<infer Services> ? Services : never

/**
 * A seam for one service. `wrap` runs for recording and for replay, where `live` must not be touched:
 * use it only inside the function that is passed to `Seam.effect` and its like.
 *
 * ```ts
 * const flags = Seam.make("flags", Flags, (live) => ({
 *   isOn: (name) => Seam.effect({ seam: "flags", name: "isOn" }, name, () => live.isOn(name))
 * }))
 * ```
 */
export const make = <I, S>(
  name: string,
  key: Context.Key<I, S>,
  wrap: (live: S, offline: boolean) => NoInfer<S> | Effect.Effect<NoInfer<S>, never, Scope.Scope>
): Seam<I> => ({
  name,
  build: (live) =>
    Effect.suspend(() => {
      const service = wrap(live ? Context.getUnsafe(live, key) : absent(name), live === undefined)
      return Effect.map(
        Effect.isEffect(service) ? (service as Effect.Effect<S, never, Scope.Scope>) : Effect.succeed(service),
        (built) => Context.make(key, built)
      )
    })
})

/** Stands for a live service in a replay. */
export const absent = <S>(name: string): S =>
  new Proxy(() => {}, {
    get() {
      throw new Error(`The seam "${name}" was called outside the run that is being replayed, and has no live service.`)
    }
  }) as S

/** The services of all the seams, and the scheduler that keeps their answers in order. */
export const buildAll = Effect.fnUntraced(function* (
  seams: ReadonlyArray<Any>,
  live: Context.Context<any> | undefined
): Effect.fn.Return<Context.Context<any>, never, Scope.Scope> {
  const services = new Map<string, unknown>([[Scheduler.Scheduler.key, Run.scheduler]])
  for (const seam of seams) {
    for (const [key, service] of (yield* (seam as Seam<any>).build(live)).mapUnsafe) services.set(key, service)
  }
  return Context.makeUnsafe(services)
})
