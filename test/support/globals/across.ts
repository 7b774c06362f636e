/** `record` prints a cassette for each case. `replay FILE` prints what is wrong with the replays of those in FILE. */
import { Result } from "effect"
import { Cassette, Replayer } from "effect-cassette"
import { readFileSync } from "node:fs"
import { record, replay } from "../harness.ts"
import { cryptography, plain } from "./cases.ts"

const cases = { ...cryptography, ...plain }
const [command, path] = process.argv.slice(2)
const results = []
if (command === "record") {
  for (const [name, { app, init }] of Object.entries(cases)) {
    results.push([name, (await record(app, { init: await init?.() })).file])
  }
} else {
  for (const [name, file] of JSON.parse(readFileSync(path, "utf8"))) {
    const { report } = await replay(cases[name].app, Result.getOrThrow(Cassette.parse(file)))
    results.push(report.verdict === "reproduced" ? "reproduced" : `${name}: ${Replayer.format(report)}`)
  }
}
console.log(JSON.stringify(results))
