import { isAbsolute } from "node:path"
import { Refused } from "../../cassette/Document.ts"
import * as Redaction from "../../redaction/Redaction.ts"
import * as Replay from "../../replayer/Replay.ts"
import * as TestFile from "../../testing/TestFile.ts"
import * as Command from "../Command.ts"

export default Command.make({
  args: "ID-OR-FILE",
  flags: {
    dir: { value: "DIR", help: "Where the test and its cassette go (default: test/cassettes)" },
    name: { value: "NAME", help: "The name of the two files (default: the id)" },
    runner: { choices: ["bun", "node", "deno", "vitest"], help: "The test runner (default: bun)" },
    "expect-fixed": { help: "The test fails for as long as the bug reproduces" }
  },
  example: "cassette test latest --expect-fixed",
  async run({ args, flags: { dir, name, runner = "bun", "expect-fixed": expectFixed = false }, project }) {
    const { redact } = await project.config()
    const cassette = await project.find(args[0]!)
    const refusal = Replay.refusal(cassette)
    if (refusal) throw new Refused({ message: refusal })
    const secrets = Redaction.scan(cassette, redact, process.env)
    if (secrets.length > 0) {
      const error = "The cassette seems to hold secrets, so it was not copied. Run `cassette redact` on it first."
      const places = secrets.map((place) => `  ${Redaction.describe(place)}`)
      return { json: { error, secrets }, text: [error, ...places].join("\n"), exitCode: 1 }
    }
    const options = { dir: dir ?? (await project.corpus()), config: project.configFile!, name, runner, expectFixed }
    const files = await TestFile.write(cassette, options)
    const command = `${TestFile.runners[runner].command} ${isAbsolute(files.test) ? "" : "./"}${files.test}`
    return {
      json: { ...files, command },
      text: `Wrote ${files.test}, beside ${files.cassette}. Run it with:\n  ${command}`
    }
  }
})
