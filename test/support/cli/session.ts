// Runs each command line that comes on stdin as `cassette` would, so that the app is loaded only once.
import { createInterface } from "node:readline"
import { execute } from "../../../src/cli/Execute.ts"
import * as Output from "../../../src/cli/Output.ts"

const writers = [process.stdout, process.stderr].map((stream) => stream.write.bind(stream))
Output.divertApp()
for await (const line of createInterface(process.stdin)) {
  const code = await execute(JSON.parse(line))
  // The command itself prints no control character.
  for (const write of writers) write(`\0${code}`)
}
process.exit()
