import * as Export from "../../formats/Export.ts"
import * as Command from "../Command.ts"
import { version } from "../Version.ts"

export default Command.make({
  args: "ID-OR-FILE",
  example: "cassette export latest > failure.har",
  async run({ args, flags, project }) {
    const har = Export.toHar(await project.find(args[0]!), version())
    return { json: har, text: "json" in flags ? "" : JSON.stringify(har, undefined, 2) }
  }
})
