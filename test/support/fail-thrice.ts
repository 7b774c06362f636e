import { Layer } from "effect"
import { App, FileStore, Recorder, Seams } from "effect-cassette"
import assert from "node:assert/strict"
import { routes } from "./harness.ts"

const failing = routes((app) => app.get("/:size", (c) => c.text("a ".repeat(c.req.param("size") / 2), 500)))
const recorder = Recorder.layer(Seams.make(), Layer.empty, { maxBodyBytes: 2 ** 25, flushMs: 60_000 })
await using server = await App.start(failing.pipe(Layer.provide(recorder), Layer.provide(FileStore.layer())))

for (const [id, size] of Object.entries({ first: 2, large: 2 ** 24, last: 2 })) {
  const response = await server.fetch(new Request(`http://localhost/${size}`, { headers: { "x-request-id": id } }))
  assert.deepEqual([response.status, (await response.text()).length], [500, size])
}
