// Copied into the package test's app. Hono 4 calls such a handler by a shorter path, which never sets `c.error`.
import { Effect, Layer } from "effect"
import { CassetteStore, Recorder, Seams } from "effect-cassette"
import { Hono } from "hono"
import assert from "node:assert/strict"

const kept = []
const put = (cassette) => Effect.sync(() => ({ key: String(kept.push(cassette)), size: 0 }))
const store = Layer.mock(CassetteStore, { name: "test", put })
const app = new Hono().get("/carts/:id", () => Promise.reject(new RangeError("no cart")))
const recorder = Recorder.runtime(Layer.empty, { seams: Seams.make(), live: Layer.empty, store })

await recorder.wrap(app.fetch)(new Request("http://localhost/carts/7"))
await recorder.dispose()
assert.deepEqual([kept[0].input.route, kept[0].outcome.error?.message], ["/carts/:id", "no cart"])
