import { defineConfig, Replayer } from "effect-cassette"
import { Inventory, Live, seams } from "./app.ts"

// The command must exit all the same.
if (process.argv[1]?.endsWith("main.ts")) setInterval(() => {}, 1000)

export default defineConfig({ replayer: Replayer.make(Inventory, seams), live: Live, allowLive: false, release: "v2" })
