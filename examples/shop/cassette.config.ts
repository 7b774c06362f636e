import { Effect, Layer } from "effect"
import { defineConfig, FileStore, Replayer } from "effect-cassette"
import { Shop } from "./app.ts"
import { seams } from "./seams.ts"

export default defineConfig({
  replayer: Replayer.make(Shop, seams),
  store: FileStore.layer(),
  // Only `--live` needs the drivers, so only it loads them.
  live: Layer.unwrap(Effect.promise(async () => (await import("./live.ts")).Live))
})
