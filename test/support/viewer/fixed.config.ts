import { Effect } from "effect"
import { defineConfig, Replayer, Seams } from "effect-cassette"
import { program } from "../harness.ts"

export default defineConfig({ replayer: Replayer.make(program(Effect.succeed("fixed")), Seams.make()) })
