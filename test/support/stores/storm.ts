// Fails 50,000 requests while the store is stalled, and prints what came of it. It needs the global `gc`.
import { Effect, Layer, Logger, Metric } from "effect"
import { App, CassetteStore, Recorder, Seams } from "effect-cassette"
import { routes } from "../harness.ts"

const app = routes((hono) =>
  hono.post("/:n", async (c) => {
    const n = Number(c.req.param("n"))
    await c.req.text()
    if (n === 25_000) throw new Error("rare")
    if (n % 2 === 0) throw new Error(`timeout after ${n} ms`)
    // No two of these have the same shape.
    throw new Error(`no user ${String(n).replace(/\d/g, (digit) => "abcdefghij"[digit])}`)
  })
)

const stored = []
const stall = Promise.withResolvers()
const put = ({ outcome }) =>
  Effect.promise(() => stall.promise.then(() => ({ key: String(stored.push(outcome.error.message)), size: 1 })))
const server = await App.start(
  app.pipe(
    Layer.provide(Recorder.layer(Seams.make(), Layer.empty, { flushMs: 20_000 })),
    Layer.provide([Layer.mock(CassetteStore, { name: "stalled", put }), Logger.layer([])])
  )
)

const heap = []
let failed = 0
for (let n = 1; n <= 50_000; n++) {
  const response = await server.fetch(new Request(`http://localhost/${n}`, { method: "POST", body: `body ${n}` }))
  if (response.status === 500 && (await response.text()) === "failed") failed++
  if (n % 100 === 0) await new Promise(setImmediate)
  if (n % 10_000 === 0) heap.push((globalThis.gc(), process.memoryUsage().heapUsed))
}
stall.resolve()
await server.close()
const { count: dropped } = Effect.runSync(Metric.value(Recorder.metrics.dropped))
console.log(JSON.stringify({ failed, heap, stored, dropped }))
