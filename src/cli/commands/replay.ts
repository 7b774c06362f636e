import * as Effect from "effect/Effect"
import * as Format from "../../replayer/Format.ts"
import * as Report from "../../replayer/Report.ts"
import * as Command from "../Command.ts"

export default Command.make({
  args: "ID-OR-FILE",
  flags: {},
  example: "cassette replay latest",
  async run({ args, project }) {
    const { replayer } = await project.config()
    const { report } = await Effect.runPromise(replayer.replay(await project.find(args[0]!)))
    return { json: report, text: Format.report(report), exitCode: Report.exitCodes[report.verdict] }
  }
})
