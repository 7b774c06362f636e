/** The one replay engine: boot the app from the boot's tape, dispatch the input, and see what happens. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Cassette from "../cassette/Cassette.ts"
import * as App from "../kernel/App.ts"
import * as Ledger from "../kernel/Ledger.ts"
import type { Match } from "../kernel/Operation.ts"
import * as Seam from "../kernel/Seam.ts"
import * as Tape from "../kernel/Tape.ts"
import * as Assemble from "../recorder/Assemble.ts"
import * as Redaction from "../redaction/Redaction.ts"
import * as Dispatch from "./Dispatch.ts"

export interface Setup {
  readonly app: Layer.Layer<App.App, unknown, any>
  readonly seams: ReadonlyArray<Seam.Any>
  readonly match?: Match | undefined
  /** The live services, for a `fallback` that asks them. */
  readonly live?: Context.Context<any> | undefined
  readonly fallback?: ((part: "boot" | "ledger") => Tape.Options["fallback"]) | undefined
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
  startedAt: Date.parse(cassette.recordedAt),
  match,
  withoutSecrets: Redaction.withoutSecrets(cassette),
  // Work that no seam sees can take about as long as the whole run did.
  patience: Math.min(10_000, Math.max(1000, cassette.duration * 2))
})

/** The recording ended while the run's work went on. */
const wasCutShort = ({ omitted, outcome }: Cassette.Cassette) =>
  outcome.response?.partial !== undefined || omitted.some(({ what }) => what === Ledger.tail)

export const play = async (setup: Setup, cassette: Cassette.Cassette): Promise<Played> => {
  const options = tapeOptions(cassette, setup.match)
  const boot = new Tape.Tape(cassette.boot, { ...options, missesWait: true, fallback: setup.fallback?.("boot") })
  const tape = new Tape.Tape(Assemble.entriesOf(cassette), { ...options, boot, fallback: setup.fallback?.("ledger") })

  const handlers = new Map<string, Dispatch.Handler>()
  const hook: App.Hook = {
    fetch: (handler) => handler,
    task: ({ kind, name }, handler) => {
      handlers.set(`${kind} ${name}`, handler)
      // The app's own schedule stands still: only the recorded run takes place.
      return () => Effect.never
    }
  }
  const services = Effect.map(Seam.buildAll(setup.seams, setup.live), Context.add(App.Hook, hook))
  const building = App.build(
    Layer.provide(setup.app, Layer.effectContext(services)) as Layer.Layer<App.App, unknown>,
    boot
  )

  try {
    let bootMisses: Played["bootMisses"] = []
    const booted = building.finally(() => (bootMisses = boot.misses.filter((miss) => miss.felt)))
    const stuck = await boot.play(booted)
    if (stuck) return { boot, bootMisses: boot.misses, stuck, outcome: {} }
    const started = await booted.catch((bootError: unknown) => ({ bootError }))
    if ("bootError" in started) return { boot, bootMisses: boot.misses, bootError: started.bootError, outcome: {} }

    const { input } = cassette
    const handler = input.kind === "request" ? undefined : handlers.get(`${input.kind} ${input.name}`)
    const dispatched =
      input.kind === "request"
        ? Dispatch.request(Context.get(started.context, App.App).fetch, Dispatch.toRequest(input, tape), tape, cassette)
        : handler && Dispatch.task(handler, input, tape)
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
