// Never run: docs.test.ts compiles it. Each mistake is beside the line that shows it to be the only one.
import { Effect, Layer } from "effect"
import { App, CacheSeam, FileStore, HonoApp, HttpSeam, Recorder, Replayer, Seams } from "effect-cassette"
import { FetchHttpClient, HttpClient } from "effect/http"
import { KeyValueStore } from "effect/persistence"
import { Hono } from "hono"

const both = Seams.make(HttpSeam.make(), CacheSeam.make())
const httpOnly = Seams.make(HttpSeam.make())
const live = Layer.merge(FetchHttpClient.layer, KeyValueStore.layerMemory)
const store = FileStore.layer()
const app = HonoApp.layer(Effect.as(Effect.all([HttpClient.HttpClient, KeyValueStore.KeyValueStore]), new Hono()))

Replayer.make(app, both)
// @ts-expect-error No seam answers KeyValueStore.
Replayer.make(app, httpOnly)

await App.start(app.pipe(Layer.provide(Recorder.layer(both, live)), Layer.provide(store)))
// @ts-expect-error The live layer has KeyValueStore, but without a seam it does not reach the app.
await App.start(app.pipe(Layer.provide(Recorder.layer(httpOnly, live)), Layer.provide(store)))

Recorder.runtime(app, { seams: both, live, store })
// @ts-expect-error No seam answers KeyValueStore.
Recorder.runtime(app, { seams: httpOnly, live, store })
// @ts-expect-error The live layer lacks a service that a seam wraps.
Recorder.runtime(app, { seams: both, live: FetchHttpClient.layer, store })

/** As much of Deno as the examples use. */
declare global {
  const Deno: {
    serve(...args: [App.Fetch] | [ServeOptions, App.Fetch]): { shutdown(): Promise<void> }
    addSignalListener(signal: "SIGINT" | "SIGTERM", listener: () => void): void
    exit(): never
  }
}

interface ServeOptions {
  readonly hostname?: string
  readonly port?: number
  onListen?(address: { readonly port: number }): void
}
