import { diff } from "../../replayer/Diff.ts"
import * as Format from "../../replayer/Format.ts"
import * as Command from "../Command.ts"

export default Command.make({
  args: "ID-OR-FILE ID-OR-FILE",
  example: "cassette diff order-41 order-42",
  async run({ args, project }) {
    const differences = diff(await project.find(args[0]!), await project.find(args[1]!))
    const text = differences.map((found) => Format.difference(found, ["-", "+"])).join("\n\n")
    return { json: { differences }, text: text || "No differences.", exitCode: differences.length > 0 ? 1 : 0 }
  }
})
