// Replays of the shop's checkout: warm, from a cold start, and a corpus of them.
import { ConfigProvider, Effect, Layer, Logger } from "effect"
import { App, FileStore, Recorder, Replayer } from "effect-cassette"
import { assertReplays } from "effect-cassette/testing"
import assert from "node:assert/strict"
import { readdirSync } from "node:fs"
import { join } from "node:path"
import { Shop } from "../examples/shop/app.ts"
import { Live } from "../examples/shop/live.ts"
import { seams } from "../examples/shop/seams.ts"
import { read } from "../src/stores/Corpus.ts"
import { current, run } from "../test/support/runtimes.ts"
import { serve } from "../test/support/serve.ts"
import { compare, print, quick, timed } from "./measure.ts"
import * as Peer from "./peer.ts"
import { environment, provider, routes } from "./shop.ts"

const count = quick ? 40 : 1000
const payments = await serve(provider)
const env = await environment("replays", payments.url)
const settings = Layer.merge(ConfigProvider.layer(ConfigProvider.fromEnvRecord(env)), Logger.layer([]))

const checkout = async (server) => {
  const response = await server.fetch(new Request("http://localhost/orders", routes.checkout))
  assert.equal(response.status, 201, await response.text())
}
const checkouts = async (server, times) => {
  for (let done = 0; done < times; done++) await checkout(server)
  return server.close()
}

const recorder = Recorder.layer(seams, Live, { record: [(finished) => finished.request !== undefined] })
const recorded = Shop.pipe(Layer.provide(recorder), Layer.provide(FileStore.layer()), Layer.provide(settings))
await checkouts(await App.start(recorded), count)
const files = readdirSync(env.CASSETTE_DIR).map((name) => join(env.CASSETTE_DIR, name))
assert.equal(files.length, count)
const file = files.toSorted().at(-1)!

const warm = async () => {
  const tape = await checkouts(await Peer.record(Layer.provideMerge(Live, settings), join(env.CASSETTE_DIR, "peer")), 2)
  const [offline, cassette] = [Replayer.make(Shop, seams), await read(file)]
  const ours = () => assertReplays(offline, cassette)
  const [a, b] = [ours, Peer.replayer(tape, env)].map((replay) => timed(replay, quick ? 100 : 500))
  for (let round = 0; round < 4; round++) await a().then(b)
  return compare("A warm replay of the checkout, against flight-recorder's", 0.5, quick ? 3 : 15, a, b)
}

const command = (...args: Array<string>) =>
  timed(async () => {
    const { code, stderr } = await run(current, args)
    assert.equal(code, 0, stderr)
  })
const cassette = (...args: Array<string>) =>
  command("src/cli/main.ts", ...args, "--config", "examples/shop/cassette.config.ts")

const cold = () =>
  compare(
    "cassette replay from a cold start, against importing the app",
    1.25,
    quick ? 2 : 15,
    cassette("replay", file),
    command("examples/shop/app.ts")
  )

/** Neither side counts the start of its process, which `cold` has. */
const corpus = () => {
  const offline = Replayer.make(Shop, seams)
  const verify = async () => {
    const { results } = await Effect.runPromise(Replayer.verify(offline, files))
    assert.equal(results.filter(({ verdict }) => verdict === "reproduced").length, count)
  }
  const live = async () => checkouts(await App.start(Shop.pipe(Layer.provide(Live), Layer.provide(settings))), count)
  return compare(
    `verify of ${count} checkouts, against running them live`,
    0.1,
    quick ? 1 : 5,
    timed(verify),
    timed(live)
  )
}

print([await warm(), await cold(), await corpus()])
