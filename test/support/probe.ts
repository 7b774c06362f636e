import { Context, Effect, Layer } from "effect"
import { Seam, Seams } from "effect-cassette"

/** A service that answers with whatever the test's `answer` gives, behind a seam. */
export const Probe = Context.Service("test/Probe")

export const seams = Seams.make(
  Seam.make("probe", Probe, (live) => ({
    ask: (question) => Seam.effect({ seam: "probe", name: "ask" }, question, () => live.ask(question))
  }))
)

export const ask = (question) => Probe.use((probe) => probe.ask(question))

export const answering = (answer = (question) => question) => ({
  seams,
  live: Layer.succeed(Probe, {
    ask: (question) => Effect.tryPromise({ try: async () => answer(question), catch: (error) => error })
  })
})
