import { Effect, Layer } from "effect"
import { App, Seams } from "effect-cassette"
import assert from "node:assert/strict"
import { assertVerdict, record, replay, routes } from "../harness.ts"

/** An app whose every request runs `effect`, and adds its result to `results` as it is. */
export const observed = (effect, results = []) =>
  routes((app, run) =>
    app.all("*", async (c) => {
      results.push(await run(effect).catch((error) => Promise.reject((results.push({ threw: error }), error))))
      return c.text("ok")
    })
  )

/** Runs `effect` live, recording and replaying, and asserts that it gives `expected` each time. */
export const threeWays = async (
  effect,
  expected,
  { seams = Seams.make(), live = Layer.empty, above = Layer.empty }
) => {
  const results = []
  const app = Layer.provide(observed(effect, results), above)
  const server = await App.start(Layer.provide(app, live))
  await server.fetch(new Request("http://localhost/"))
  await server.close()
  assert.deepEqual(results.pop(), expected, "live")

  const recorded = await record(app, { seams, live })
  assert.deepEqual(results.pop(), expected, "recording")

  assertVerdict(await replay(app, recorded.cassette, { seams }), "reproduced")
  assert.deepEqual(results.pop(), expected, "replaying")
  return recorded
}

/** What a caller can tell about the error that `effect` fails with. */
export const failure = (effect, Class, ...fields) =>
  Effect.map(Effect.flip(effect), (error) => [error instanceof Class, error._tag, ...fields.map((key) => error[key])])

export const callsOf = ({ ledger }, seam) => ledger.filter((entry) => entry.seam === seam && !entry.ambient)
