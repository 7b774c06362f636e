import "effect-cassette/preload"
import { defineConfig } from "effect-cassette"
import { app } from "./app.ts"
import { recorder } from "./recorder.ts"

export default defineConfig({ replayer: recorder.replayer(app.fetch) })
