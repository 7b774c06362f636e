/** The recording layers, and what a handler can tell them. */
import * as Context from "effect/Context"
import * as SecureRandom from "effect/crypto/SecureRandom"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as App from "../kernel/App.ts"
import * as Run from "../kernel/Run.ts"
import * as Seam from "../kernel/Seam.ts"
import type * as Seams from "../seams/Seams.ts"
import type { CassetteStore } from "../stores/CassetteStore.ts"
import { Keeper } from "./Keeper.ts"
import * as Requests from "./Requests.ts"
import * as Sampling from "./Sampling.ts"
import * as Settings from "./Settings.ts"
import * as Tasks from "./Tasks.ts"
import * as Writer from "./Writer.ts"

export { type Finished, type Options, type Policy, SettingError } from "./Settings.ts"
export { metrics } from "./Writer.ts"

/** Builds the live layer outside any run, so that migrations and connections are never recorded. */
export const buildLive = Effect.fnUntraced(function* <Services, E, R>(live: Layer.Layer<Services, E, R>) {
  // Fresh, or a layer that the app shares with it would be memoised on the raw services and go unrecorded.
  const fresh = Layer.fresh(Layer.provideMerge(live, SecureRandom.layerWebCrypto))
  return yield* App.inRun(
    undefined,
    Effect.flatMap(Effect.scope, (scope) => Layer.buildWithScope(fresh, scope))
  )
})

/**
 * The services of `live`, each behind its seam. A run that fails leaves a cassette in the store.
 *
 * ```ts
 * await App.start(Shop.pipe(Layer.provide(Recorder.layer(seams, Live)), Layer.provide(FileStore.layer())))
 * ```
 */
export const layer = <Services, E, R>(
  seams: Seams.Seams<Services>,
  live: Layer.Layer<NoInfer<Services>, E, R>,
  options: Settings.Options = {}
): Layer.Layer<Seams.Provided<Services>, E | Settings.SettingError, R | CassetteStore> =>
  Layer.effectContext(
    Effect.gen(function* () {
      const settings = yield* App.inRun(undefined, Settings.resolve(options))
      const services = yield* buildLive(live)
      if (settings.record[0] === "never") return services

      const boot = Run.enclosing()
      if (!(boot instanceof App.Boot && boot.startable)) {
        return yield* Effect.die(new Error("Recorder.layer must be built by App.start or Recorder.runtime."))
      }
      const writer = yield* App.inRun(undefined, Writer.make(settings))
      const sampling = Run.quietly(() => Sampling.make(settings))
      const keeper = new Keeper(settings, sampling, writer, boot)
      const recording = { settings, sampling, keeper, boot }
      boot.open(settings)

      const recorded = yield* Seam.buildAll(seams.all, Context.merge(yield* Effect.context<R>(), services))
      yield* Effect.addFinalizer(() =>
        App.inRun(
          undefined,
          Effect.andThen(
            Effect.sync(() => keeper.close()),
            writer.flush
          )
        )
      )
      return Context.add(Context.merge(services, recorded), App.Hook, {
        fetch: (handler) => Requests.wrap(recording, handler),
        task: (task, handler) => Tasks.wrap(recording, task, handler)
      })
    })
  )

/** Keeps the current run, whatever its result. */
export const keep = (): void => {
  const run = Run.current()
  if (run) run.wish ??= "keep"
}

/** Opts the current run out: if it is kept, its cassette holds only the method, the route and the status. */
export const omit = (): void => {
  const run = Run.current()
  if (run) run.wish = "omit"
}

/** Adds context for whoever reads the cassette. It is shown, and never compared. */
export const annotate = (name: string, value: unknown): void => Run.current()?.note("annotation", name, value)

/** Keeps the current run open until `work` has settled, and counts its rejection as the run's failure. */
export const waitUntil = (work: PromiseLike<unknown>): void => Run.current()?.hold(work)
