import { Layer } from "effect"
import { App, FileStore, Recorder } from "effect-cassette"
import { Shop } from "./app.ts"
import { Live } from "./live.ts"
import { seams } from "./seams.ts"

export const server = await App.start(
  Shop.pipe(Layer.provide(Recorder.layer(seams, Live)), Layer.provide(FileStore.layer()))
)

export const address = { hostname: "127.0.0.1", port: Number(process.env.PORT ?? 3000) }

// Closing writes the cassettes that are still on their way.
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => void server.close().then(() => process.exit()))
