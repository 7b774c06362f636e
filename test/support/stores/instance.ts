// An app under endless load, which records every request into a shared store: instance.ts STORE PLACE NAME
import { Layer, Logger } from "effect"
import { App, Recorder, Seams } from "effect-cassette"
import { app } from "./app.ts"
import { stores } from "./layers.ts"

const [kind, place, name] = process.argv.slice(2)
const pending = new Map()
const onStored = ({ id }) => {
  console.log(id)
  pending.get(id)()
  pending.delete(id)
}
const server = await App.start(
  app.pipe(
    Layer.provide(Recorder.layer(Seams.make(), Layer.empty, { record: "always", onStored, flushMs: 20_000 })),
    Layer.provide(await stores[kind].open(JSON.parse(place))),
    Layer.provide(Logger.layer([Logger.make(({ logLevel, message }) => logLevel !== "Info" && console.error(message))]))
  )
)

let count = 0
const running = { isOpen: true }
process.stdin.on("end", () => (running.isOpen = false)).resume()
// Each client sends its next request when the last one is stored, so that a write is always under way.
const client = async () => {
  while (running.isOpen) {
    const id = `${name}-${count++}`
    const stored = new Promise((resolve) => pending.set(id, resolve))
    await (await server.fetch(new Request("http://localhost/", { headers: { "x-request-id": id } }))).text()
    await stored
    await new Promise(setImmediate)
  }
}
await Promise.all([client(), client(), client(), client()])
await server.close()
process.exit()
