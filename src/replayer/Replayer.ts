/** An app together with its seams: all that a replay needs. It builds no live layer and opens no socket. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Body from "../cassette/Body.ts"
import type * as Cassette from "../cassette/Cassette.ts"
import * as Document from "../cassette/Document.ts"
import * as Summary from "../cassette/Summary.ts"
import * as Value from "../cassette/Value.ts"
import * as App from "../kernel/App.ts"
import * as Message from "../kernel/Message.ts"
import type { Match } from "../kernel/Operation.ts"
import * as Run from "../kernel/Run.ts"
import * as Seam from "../kernel/Seam.ts"
import { Tape, Unrecorded } from "../kernel/Tape.ts"
import * as Assemble from "../recorder/Assemble.ts"
import type * as Seams from "../seams/Seams.ts"
import * as Engine from "./Engine.ts"
import * as Report from "./Report.ts"
import * as Verdict from "./Verdict.ts"

export { report as format } from "./Format.ts"
export type { Difference, Report, Verdict } from "./Report.ts"

export interface Options {
  readonly match?: Match | undefined
}

export interface Replayer extends Engine.Setup {
  /** Boots the app afresh and runs the cassette through it. It never fails: the verdict is a value. */
  replay(cassette: Cassette.Cassette): Effect.Effect<Replay>
}

/** A call that the app made on replay. */
export interface Call {
  readonly seam: string
  readonly op: string
  readonly args: any
}

export interface Replay {
  readonly report: Report.Report
  readonly response: Response | undefined
  /** What the app threw. */
  readonly error: unknown
  /** The calls that were answered, in the order in which they were made. */
  readonly calls: ReadonlyArray<Call>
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
  return { ...setup, replay: (cassette) => Effect.promise(() => Run.unrecorded(replay, setup, cassette)) }
}

const replay = async (setup: Engine.Setup, cassette: Cassette.Cassette): Promise<Replay> => {
  const refusal =
    Document.incompleteness(cassette)?.message ??
    (cassette.input.kind === "test" ? "This is a test's cassette. Run its test to replay it." : undefined)
  if (refusal) return { report: Report.refused(refusal, cassette.id), response: undefined, error: undefined, calls: [] }
  const played = await Engine.play(setup, cassette)
  const { tape, outcome } = played
  let response: Response | undefined
  return {
    report: Verdict.judge(cassette, played),
    error: tape ? Assemble.errorOf(tape)?.error : played.bootError,
    get response() {
      return (response ??= outcome.response && toResponse(outcome.response))
    },
    get calls() {
      return (tape?.played ?? []).map(({ call }) => ({ seam: call.seam, op: call.op, args: Value.decode(call.args) }))
    }
  }
}

const toResponse = ({ status, headers, body }: Cassette.Response) =>
  new Response(Message.isBodiless(status) ? null : Body.decode(body), { status, headers: Message.toHeaders(headers) })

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
