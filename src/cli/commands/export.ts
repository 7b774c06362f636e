import { readFile } from "node:fs/promises"
import * as Export from "../../formats/Export.ts"
import * as Command from "../Command.ts"

export default Command.make({
  args: "ID-OR-FILE",
  example: "cassette export latest > failure.har",
  async run({ args, project }) {
    const { version } = JSON.parse(await readFile(new URL("../../../package.json", import.meta.url), "utf8"))
    const har = Export.toHar(await project.find(args[0]!), version)
    return { json: har, text: process.argv.includes("--json") ? "" : JSON.stringify(har, undefined, 2) }
  }
})
