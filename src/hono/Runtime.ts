/** A drop-in for a module-level `ManagedRuntime`, for an app whose handlers are to stay as they are. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import * as Scope from "effect/Scope"
import * as App from "../kernel/App.ts"
import * as Run from "../kernel/Run.ts"
import * as Recorder from "../recorder/Recorder.ts"
import * as Replayer from "../replayer/Replayer.ts"
import type * as Seams from "../seams/Seams.ts"
import type { CassetteStore } from "../stores/CassetteStore.ts"
import * as HonoApp from "./HonoApp.ts"
import * as Witness from "./Witness.ts"

export interface RuntimeOptions<Services> extends Recorder.Options {
  readonly seams: Seams.Seams<Services>
  readonly live: Layer.Layer<NoInfer<Services>, unknown>
  readonly store: Layer.Layer<CassetteStore, unknown>
}

export interface Runtime<R> extends AsyncDisposable {
  runFork<A, E>(effect: Effect.Effect<A, E, R>, options?: Effect.RunOptions): Fiber.Fiber<A, E>
  runPromise<A, E>(effect: Effect.Effect<A, E, R>, options?: Effect.RunOptions): Promise<A>
  runPromiseExit<A, E>(effect: Effect.Effect<A, E, R>, options?: Effect.RunOptions): Promise<Exit.Exit<A, E>>
  runSync<A, E>(effect: Effect.Effect<A, E, R>): A
  runSyncExit<A, E>(effect: Effect.Effect<A, E, R>): Exit.Exit<A, E>
  /** Builds the layers now, instead of on first use. */
  context(): Promise<Context.Context<R>>
  dispose(): Promise<void>
  /** Records the requests that go through the result. */
  wrap(fetch: App.Fetch): App.Fetch
  /** For `cassette.config.ts` and for tests. */
  replayer(fetch: App.Fetch, options?: Replayer.Options): Replayer.Replayer
}

interface Booted<R> {
  readonly context: Context.Context<R>
  readonly onFiberStart: (fiber: Fiber.Fiber<unknown, unknown>) => void
  readonly hook: App.Hook | undefined
}

/**
 * Nothing is built until first use, so a replay can import the app's modules and reach no live service.
 *
 * ```ts
 * const runtime = Recorder.runtime(AppLayer, { seams, live: Live, store: FileStore.layer() })
 * export default { fetch: runtime.wrap(app.fetch) }
 * ```
 */
export const runtime = <R, E, Services>(
  layer: Layer.Layer<R, E, NoInfer<Seams.Provided<Services>>>,
  { seams, live, store, ...options }: RuntimeOptions<Services>
): Runtime<R> => {
  Witness.prepare()
  // Each replay boots a copy of the app, and a handler must find the copy that its run belongs to.
  const replays = new WeakMap<Run.Run, Booted<R>>()
  let production: Booted<R> | undefined
  let starting: Promise<App.Started<App.App>> | undefined

  const app = (fetch: App.Fetch) =>
    HonoApp.layer(
      Effect.gen(function* () {
        const booted: Booted<R> = {
          context: yield* App.services<R>(),
          onFiberStart: Fiber.runIn(yield* Scope.fork(yield* Effect.scope, "parallel")),
          hook: yield* App.Hook
        }
        const run = Run.current()
        if (run?.offline) replays.set(run, booted)
        else production = booted
        return { fetch }
      })
    ).pipe(Layer.provide(layer)) as Layer.Layer<App.App, E, Seams.Provided<Services>>

  const start = async () => {
    if (Run.current()?.offline) throw new Error("This runtime is not part of the replay. Use `runtime.replayer`.")
    const recorded = Layer.provide(Recorder.layer(seams, live, options), store)
    await (starting ??= App.boot(
      Layer.provide(
        app(() => Response.error()),
        recorded
      )
    ))
    return production!
  }
  const booted = () => {
    const run = Run.current()
    return run?.offline ? replays.get(run.boot) : production
  }

  const runner =
    <Result>(runWith: (context: Context.Context<R>) => (effect: any, options?: Effect.RunOptions) => Result) =>
    (effect: Effect.Effect<any, any, R>, given?: Effect.RunOptions): any => {
      const ready = booted()
      if (ready) return runWith(ready.context)(effect, { onFiberStart: ready.onFiberStart, ...given })
      const later = Effect.flatMap(Effect.promise(start), ({ context, onFiberStart }) =>
        Effect.withFiber((fiber) => (onFiberStart(fiber), Effect.provideContext(effect, context)))
      )
      return runWith(Context.empty() as Context.Context<R>)(later, given)
    }
  const dispose = async () => (await starting?.catch(() => undefined))?.close()

  return {
    runFork: runner(Effect.runForkWith),
    runPromise: runner(Effect.runPromiseWith),
    runPromiseExit: runner(Effect.runPromiseExitWith),
    runSync: runner(Effect.runSyncWith),
    runSyncExit: runner(Effect.runSyncExitWith),
    context: async () => (booted() ?? (await start())).context,
    dispose,
    [Symbol.asyncDispose]: dispose,
    wrap(fetch) {
      let hooked: App.Fetch | undefined
      const hook = (ready: Booted<R>) => (hooked ??= ready.hook?.fetch(fetch) ?? fetch)
      return (request, env, context) => {
        if (Run.current()?.offline) return fetch(request, env, context)
        return hooked ? hooked(request, env, context) : start().then((ready) => hook(ready)(request, env, context))
      }
    },
    replayer: (fetch, replayOptions) => Replayer.make(app(fetch), seams, replayOptions)
  }
}
