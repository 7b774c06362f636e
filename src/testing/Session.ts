/** One test with its cassette, from the plan to the saved file. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Layer from "effect/Layer"
import * as Scope from "effect/Scope"
import * as Run from "../kernel/Run.ts"
import * as Seam from "../kernel/Seam.ts"
import * as Telemetry from "../kernel/Telemetry.ts"
import * as Recorder from "../recorder/Recorder.ts"
import * as CallDifferences from "../replayer/CallDifferences.ts"
import * as Globals from "../seams/globals/Globals.ts"
import * as Exchange from "../seams/http/Exchange.ts"
import * as Seams from "../seams/Seams.ts"
import * as Checks from "./Checks.ts"
import * as Deck from "./Deck.ts"
import * as Entries from "./Entries.ts"
import type { Options, World } from "./Options.ts"
import * as Plan from "./Plan.ts"
import { save } from "./Save.ts"

/** Counts of the calls that leave the process: clock, random and env are not among them. */
export interface Counts {
  readonly played: number
  readonly unplayed: number
  readonly recorded: number
}

export interface Cassette {
  readonly file: string
  /** What `once` and the variables came to. */
  readonly mode: Plan.Plan["mode"]
  counts(): Counts
}

export type Body<A> = (cassette: Cassette, services: Context.Context<any>) => A | PromiseLike<A>

// For good, or a replayed test's background work would go live once the test is over.
const keepGlobals = () => {
  Globals.installForGood()
  Globals.fenceForGood()
}

// At import too, for a client that saves `fetch` at the top of a test file.
keepGlobals()

/** The verdict of the tape outranks the test's own error, which is most often only its symptom. */
const judged = async <A>(plan: Plan.Plan, tape: Deck.Playing, work: Promise<A>) => {
  const stuck = tape.play(work).then((found) => (found ? { stuck: found } : new Promise<never>(() => {})))
  // What a timer's callback throws would have been uncaught in a live test.
  const thrown = new Promise<{ cause: unknown }>(
    (resolve) => (tape.onFailure = () => resolve({ cause: tape.failure!.error }))
  )
  const ending = await Promise.race([
    work.then(
      (value) => ({ value }),
      (cause: unknown) => ({ cause })
    ),
    stuck,
    thrown
  ])
  const problems = Checks.misses(plan, tape)
  if ("stuck" in ending && problems.length === 0) problems.push(CallDifferences.stuck(ending.stuck, "test").message)
  if ("value" in ending) problems.push(...Checks.strictness(plan, tape))
  if (problems.length > 0) throw Checks.fail(plan, problems, "cause" in ending ? ending : undefined)
  if ("value" in ending) return ending.value
  throw (ending as { cause: unknown }).cause
}

export const run = async <A>(
  name: string,
  options: Options & World<any>,
  outer: Context.Context<never>,
  body: Body<A>
): Promise<A> => {
  const plan = await Plan.make(name, options)
  const { mode, old, file } = plan
  const recording = mode === "record" || mode === "append" ? new Deck.Recording(plan) : undefined
  const tape = mode === "replay" || mode === "append" ? new Deck.Playing(plan, old!, recording) : undefined
  if (tape) Checks.staleness(plan, old!)
  if (recording) Plan.checkProviders(plan)
  const counts = () => ({
    played: tape?.played.filter(({ entry }) => Entries.isTraffic(entry)).length ?? 0,
    unplayed: tape ? Checks.unplayed(plan, tape).length : 0,
    recorded: recording?.count ?? 0
  })

  const scope = Scope.makeUnsafe()
  const build = <X>(effect: Effect.Effect<X, unknown, Scope.Scope>) =>
    Effect.runPromiseWith(outer)(Scope.provide(effect, scope))
  try {
    const live = Context.merge(
      outer,
      await build(Recorder.buildLive(mode === "replay" ? (Layer.empty as Layer.Layer<any>) : options.live))
    )
    const test = tape ?? recording
    if (!test) return await body({ file, mode, counts }, live)

    keepGlobals()
    if (recording) Exchange.watchers.set(test, recording.responses)
    const { all } = options.crypto ? options.seams : Seams.without(options.seams, "crypto")
    const seams = all.map((seam) => (Entries.isLocal(seam.name) ? { ...seam, build: () => seam.build(live) } : seam))
    const work = Run.within(test, async () => {
      const services = await build(Seam.buildAll(seams, recording && live))
      return body({ file, mode, counts }, Telemetry.isolate(Context.merge(live, services)))
    })
    const guarded = recording ? Promise.race([recording.stopped, work]) : work
    const value = await (tape ? judged(plan, tape, guarded) : guarded)
    if (recording) {
      await recording.readAhead()
      recording.closed = true
      tape?.end()
      if (!tape || recording.count > 0 || plan.replaced.size > 0) await save(plan, recording, tape)
      if (!tape && recording.count === 0) console.warn(Checks.noCalls(plan))
    }
    return value
  } finally {
    if (recording) recording.closed = true
    tape?.end()
    await Effect.runPromise(Scope.close(scope, Exit.void))
  }
}
