/** The one replay engine: boot the app from the boot's tape, dispatch the input, and see what happens. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Cassette from "../cassette/Cassette.ts"
import * as App from "../kernel/App.ts"
import * as Ledger from "../kernel/Ledger.ts"
import type { Match } from "../kernel/Operation.ts"
import type * as Run from "../kernel/Run.ts"
import * as Seam from "../kernel/Seam.ts"
import * as Tape from "../kernel/Tape.ts"
import * as Assemble from "../recorder/Assemble.ts"
import * as Redaction from "../redaction/Redaction.ts"
import * as Dispatch from "./Dispatch.ts"

export interface Setup {
  readonly app: Layer.Layer<App.App, unknown, any>
  readonly seams: ReadonlyArray<Seam.Any>
  readonly match?: Match | undefined
  /** Gets the chance to answer a call that the cassette cannot. */
  readonly fallback?: (part: "boot" | "ledger", tape: Tape.Tape, miss: Tape.Miss) => Run.Call<any, any> | undefined
}

export interface Played {
  readonly boot: Tape.Tape
  /** The misses that count against the boot. A background worker's do not. */
  readonly bootMisses: ReadonlyArray<Tape.Miss>
  /** Absent when the app did not boot. */
  readonly tape?: Tape.Tape
  readonly bootError?: unknown
  readonly stuck?: Tape.Stuck | undefined
  /** The app registered no handler for the recorded job or run. */
  readonly unhandled?: boolean
  readonly outcome: Cassette.Outcome
}

export const tapeOptions = (cassette: Cassette.Cassette, match: Match | undefined): Tape.Options => ({
  id: cassette.id,
  recordedAt: cassette.recordedAt,
  match,
  withoutSecrets: Redaction.withoutSecrets(cassette),
  // Work that no seam sees can take about as long as the whole run did.
  patience: Math.min(10_000, Math.max(1000, cassette.duration * 2))
})

/** The recording ended while the run's work went on. */
const wasCutShort = ({ omitted, outcome }: Cassette.Cassette) =>
  outcome.response?.partial !== undefined || omitted.some(({ what }) => what === Ledger.tail)

/** The app on its seams, and how to send it a recorded input once it is built. */
export interface Assembled {
  readonly layer: Layer.Layer<App.App, unknown>
  /** Gives nothing when the app has no handler for the recorded job or run. */
  readonly dispatch: (
    app: App.Started<App.App>,
    cassette: Cassette.Cassette,
    run: Run.Run,
    toRequest: (input: Cassette.RequestInput) => Request
  ) => Dispatch.Dispatched | undefined
}

export const assemble = (setup: Setup, live?: Context.Context<any>): Assembled => {
  const handlers = new Map<string, Dispatch.Handler>()
  const hook: App.Hook = {
    replaying: true,
    fetch: (handler) => handler,
    task: ({ kind, name }, handler) => {
      handlers.set(`${kind} ${name}`, handler)
      // The app's own schedule stands still: only the recorded run takes place.
      return () => Effect.never
    }
  }
  const services = Effect.map(Seam.buildAll(setup.seams, live), Context.add(App.Hook, hook))
  return {
    layer: Layer.provide(setup.app, Layer.effectContext(services)) as Layer.Layer<App.App, unknown>,
    dispatch(app, cassette, run, toRequest) {
      const { input } = cassette
      if (input.kind === "request") {
        return Dispatch.request(Context.get(app.context, App.App).fetch, toRequest(input), run, cassette)
      }
      const handler = handlers.get(`${input.kind} ${input.name}`)
      return handler && Dispatch.task(handler, input, run)
    }
  }
}

export const play = async (setup: Setup, cassette: Cassette.Cassette): Promise<Played> => {
  const options = tapeOptions(cassette, setup.match)
  const boot: Tape.Tape = new Tape.Tape(cassette.boot, {
    ...options,
    missesWait: true,
    fallback: (_op, _args, miss) => setup.fallback?.("boot", boot, miss)
  })
  const tape: Tape.Tape = new Tape.Tape(Assemble.entriesOf(cassette), {
    ...options,
    boot,
    resultAt: cassette.duration,
    fallback: (_op, _args, miss) => setup.fallback?.("ledger", tape, miss)
  })
  const { layer, dispatch } = assemble(setup)
  const building = App.build(layer, boot)

  try {
    let bootMisses: Played["bootMisses"] = []
    const booted = building.finally(() => (bootMisses = boot.misses.filter((miss) => miss.felt)))
    const stuck = await boot.play(booted)
    if (stuck) return { boot, bootMisses: boot.misses, stuck, outcome: {} }
    const started = await booted.catch((bootError: unknown) => ({ bootError }))
    if ("bootError" in started) return { boot, bootMisses: boot.misses, bootError: started.bootError, outcome: {} }

    const dispatched = dispatch(started, cassette, tape, (input) => Dispatch.toRequest(input, tape))
    if (!dispatched) return { boot, bootMisses, unhandled: true, outcome: {} }
    return {
      boot,
      bootMisses,
      tape,
      stuck: await tape.play(dispatched.done, wasCutShort(cassette)),
      outcome: dispatched.outcome()
    }
  } finally {
    tape.end()
    boot.end()
    await boot.play(building.close())
    tape.sequencer.stop()
    boot.sequencer.stop()
  }
}
