/** Record a test's calls once, and replay them from then on. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as FetchHttpClient from "effect/http/FetchHttpClient"
import type { HttpClient } from "effect/http/HttpClient"
import * as Run from "../kernel/Run.ts"
import * as HttpSeam from "../seams/HttpSeam.ts"
import * as Seams from "../seams/Seams.ts"
import type { Options, World } from "./Options.ts"
import * as Session from "./Session.ts"

export { CassetteError, type Mode, type Options, type Provider } from "./Options.ts"
export type { Cassette, Counts } from "./Session.ts"

/** A title, a function that gives one, or the context that `node:test`, `Deno.test` or Vitest passes to a test. */
export type Name =
  | string
  | (() => string)
  | { readonly task: { readonly name: string; readonly fullName?: string } }
  | { readonly name: string; readonly fullName?: string }

const titleOf = (name: Name): string => {
  if (typeof name === "string") return name
  // Vitest's context can be a function too.
  const test = "task" in Object(name) ? (name as Extract<Name, { task: {} }>).task : name
  return typeof test === "function"
    ? test()
    : ((test as { fullName?: string })?.fullName ?? (test as { name: string })?.name)
}

export interface Cassettes<Services> {
  /** Runs `body` with its calls recorded or replayed. It fails on a call without an answer, even one that was caught. */
  readonly run: <A>(
    name: Name,
    body: (cassette: Session.Cassette) => A | PromiseLike<A>,
    options?: Options
  ) => Promise<A>
  /** The same for an Effect, which is given the services of the seams. A fault of the cassette is a defect. */
  readonly effect: <A, E, R>(
    name: Name,
    body: Effect.Effect<A, E, R> | ((cassette: Session.Cassette) => Effect.Effect<A, E, R>),
    options?: Options
  ) => Effect.Effect<A, E, Exclude<R, Seams.Provided<Services>>>
}

/**
 * Cassettes that share their options. With `seams` and `live`, they hold more than HTTP.
 *
 * ```ts
 * const cassettes = TestCassette.make({ seams, live: Live, allPlayed: true })
 * test("checkout", (t) => Effect.runPromise(cassettes.effect(t, checkout)))
 * ```
 */
export const make = <Services = HttpClient>(
  defaults: Options & (World<Services> | { readonly seams?: undefined; readonly live?: World<HttpClient>["live"] }) = {}
): Cassettes<Services> => {
  const start = <A>(name: Name, options: Options | undefined, outer: Context.Context<never>, body: Session.Body<A>) => {
    const { seams = Seams.make(HttpSeam.make()), live = FetchHttpClient.layer } = defaults
    const all = { seams, live, ...defaults, ...options } as Options & World<any>
    return Run.unrecorded(async () => Session.run(titleOf(name), all, outer, body))
  }
  return {
    run: (name, body, options) => start(name, options, Context.empty(), (cassette) => body(cassette)),
    effect: <A, E, R>(
      name: Name,
      body: Effect.Effect<A, E, R> | ((cassette: Session.Cassette) => Effect.Effect<A, E, R>),
      options?: Options
    ) =>
      Effect.contextWith((outer: Context.Context<never>) =>
        Effect.callback<A, E>((resume, signal) => {
          const ended = start(name, options, outer, async (cassette, services) => {
            const exit = await Effect.runPromiseExitWith(services)(Effect.isEffect(body) ? body : body(cassette), {
              signal
            })
            return Exit.isSuccess(exit) ? exit : Promise.reject(exit)
          }).then(resume, (error) => resume(Exit.isExit(error) ? (error as Exit.Exit<A, E>) : Effect.die(error)))
          return Effect.promise(() => ended)
        })
      )
  }
}

const http = make()

/**
 * Records the calls of `body` the first time, and replays them from then on.
 *
 * ```ts
 * test("the weather", (t) => TestCassette.run(t, async () => assert.ok((await fetch(url)).ok)))
 * ```
 */
export const run: Cassettes<HttpClient>["run"] = http.run

/**
 * The same for an Effect that needs `HttpClient`.
 *
 * ```ts
 * test("the weather", () => Effect.runPromise(TestCassette.effect("weather", HttpClient.get(url))))
 * ```
 */
export const effect: Cassettes<HttpClient>["effect"] = http.effect
