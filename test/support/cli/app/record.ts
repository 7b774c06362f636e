import { Effect, Layer } from "effect"
import { App, FileStore, Recorder } from "effect-cassette"
import { setTimeout } from "node:timers/promises"
import { Inventory, jobs, Live, seams } from "./app.ts"

const record = async (release: string, requests: Array<Array<string>>) => {
  const recorder = Recorder.layer(seams, Live, { record: "always", release })
  const server = await App.start(Inventory.pipe(Layer.provide(recorder), Layer.provide(FileStore.layer())))
  if (release === "v1") await Effect.runPromiseExit(jobs[0]("input"))
  for (const [id, method, sku] of requests) {
    await setTimeout(3)
    const request = new Request(`http://localhost/stock/${sku}`, { method, headers: { "x-request-id": id } })
    await (await server.fetch(request)).text()
  }
  await server.close()
}

await record("v1", [["old", "GET", "broken"]])
await record("v2", [
  ["../a'b\"c`${x}` */ \\", "GET", "broken"],
  ["large", "GET", "large"],
  ["posted", "POST", "tea"],
  ["tea-1", "GET", "tea"]
])
