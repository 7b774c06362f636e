import { Effect, Layer } from "effect"
import { defineConfig, Replayer } from "effect-cassette"
import { Poll, seams } from "./app.ts"

export default defineConfig({
  replayer: Replayer.make(Poll, seams),
  // With the deployment's DATABASE_URL, the commands read its cassettes.
  store: Layer.unwrap(Effect.promise(async () => (await import("./layers.ts")).Store))
})
