/** An app together with its seams: all that a replay needs. It builds no live layer and opens no socket. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Cassette from "../cassette/Cassette.ts"
import * as Document from "../cassette/Document.ts"
import * as Summary from "../cassette/Summary.ts"
import * as App from "../kernel/App.ts"
import type { Match } from "../kernel/Operation.ts"
import * as Run from "../kernel/Run.ts"
import * as Seam from "../kernel/Seam.ts"
import { Tape, Unrecorded } from "../kernel/Tape.ts"
import * as Assemble from "../recorder/Assemble.ts"
import type * as Seams from "../seams/Seams.ts"
import * as Engine from "./Engine.ts"
import * as Replay from "./Replay.ts"

export { diff } from "./Diff.ts"
export { report as format } from "./Format.ts"
export { live, type Options as LiveOptions } from "./Live.ts"
export type { Call, Replay } from "./Replay.ts"
export type { Difference, Report, Verdict } from "./Report.ts"
export { type Answer, type Options as UpdateOptions, type Question, update, type Updated } from "./Update.ts"
export { type Options as VerifyOptions, type Verified, verify } from "./Verify.ts"

export interface Options {
  readonly match?: Match | undefined
}

export interface Replayer extends Engine.Setup {
  /** Boots the app afresh and runs the cassette through it. It never fails: the verdict is a value. */
  replay(cassette: Cassette.Cassette): Effect.Effect<Replay.Replay>
}

/**
 * A requirement of `app` that no seam answers is a type error.
 *
 * ```ts
 * const offline = Replayer.make(Shop, seams)
 * const { report } = await Effect.runPromise(offline.replay(cassette))
 * ```
 */
export const make = <Services, E>(
  app: Layer.Layer<App.App, E, NoInfer<Seams.Provided<Services>>>,
  seams: Seams.Seams<Services>,
  options: Options = {}
): Replayer => {
  const setup: Engine.Setup = { app, seams: seams.all, match: options.match }
  return { ...setup, replay: (cassette) => Effect.promise(() => Run.unrecorded(Replay.run, setup, cassette)) }
}

/**
 * The replay layer, for those who compose by hand: every effect that is given it gets its answers from `cassette`.
 * It gives no verdict, but it dies on closing if a call had no answer, even one whose error was caught.
 *
 * ```ts
 * placeOrder(order).pipe(Effect.provide(Orders.layer), Effect.provide(Replayer.layer(seams, cassette)))
 * ```
 */
export const layer = <Services>(
  seams: Seams.Seams<Services>,
  cassette: Cassette.Cassette,
  options: Options = {}
): Layer.Layer<Seams.Provided<Services>, Document.Refused> =>
  Layer.effectContext(
    Effect.gen(function* () {
      const refusal = Document.incompleteness(cassette)
      if (refusal) return yield* refusal
      // Nothing here tells the boot from the run, so the boot's answers come at once.
      const boot = cassette.boot.filter((entry) => entry.seam !== "clock").map(({ order: _order, ...entry }) => entry)
      const tape = new Tape([...boot, ...Assemble.entriesOf(cassette)], Engine.tapeOptions(cassette, options.match))
      const services = yield* App.inRun(tape, Seam.buildAll(seams.all, undefined))
      yield* Effect.addFinalizer(() => {
        tape.end()
        const calls = tape.misses.map((miss) => Summary.call(miss.call))
        return calls.length === 0
          ? Effect.void
          : Effect.die(new Unrecorded({ message: `The cassette has no answer for ${calls.join(", ")}` }))
      })
      const hook: App.Hook = {
        fetch: (handler) => (request, env, context) => Run.within(tape, handler, request, env, context),
        task: (_task, handler) => handler
      }
      return services.pipe(Context.add(Run.Fallback, tape), Context.add(App.Hook, hook))
    })
  )
