// The heap of a recorded shop after a million requests that succeed, against its heap after the first hundred thousand.
import { ConfigProvider, Layer } from "effect"
import { App, FileStore, Recorder } from "effect-cassette"
import { setFlagsFromString } from "node:v8"
import { runInNewContext } from "node:vm"
import { Shop } from "../examples/shop/app.ts"
import { Live } from "../examples/shop/live.ts"
import { seams } from "../examples/shop/seams.ts"
import { serve } from "../test/support/serve.ts"
import { load } from "./load.ts"
import { print, quick, row } from "./measure.ts"
import { environment, provider, routes } from "./shop.ts"

setFlagsFromString("--expose-gc")
const collect = process.versions.bun ? () => Bun.gc(true) : runInNewContext("gc")

const settings = ConfigProvider.fromEnvRecord(await environment("memory", (await serve(provider)).url))
const recorded = Layer.provide(Recorder.layer(seams, Live), FileStore.layer())
const app = await App.start(Shop.pipe(Layer.provide(recorded), Layer.provide(ConfigProvider.layer(settings))))
const { port } = await serve(app.fetch)

const step = quick ? 10_000 : 100_000
const heaps: Array<number> = []
while (heaps.length < 10) {
  await load(port, routes["empty route"], step / 2)
  await load(port, routes["one SELECT"], step / 2)
  collect()
  heaps.push(process.memoryUsage().heapUsed / 2 ** 20)
}
const detail = `${heaps[9].toFixed(1)} MiB against ${heaps[0].toFixed(1)} MiB`
print([row(`heap after ${10 * step} requests, against ${step}`, 1.05, [heaps[9] / heaps[0]], detail)])
