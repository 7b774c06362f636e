// Replays each cassette that is named, and prints the reports.
import { Effect, Result } from "effect"
import { Cassette, Replayer } from "effect-cassette"
import { readFileSync } from "node:fs"
import { app, seams } from "./scenarios.ts"

const reports = []
for (const file of process.argv.slice(2)) {
  const cassette = Result.getOrThrow(Cassette.parse(readFileSync(file)))
  reports.push(Replayer.format((await Effect.runPromise(Replayer.make(app, seams).replay(cassette))).report))
}
console.log(JSON.stringify(reports))
