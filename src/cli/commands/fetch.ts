import * as Effect from "effect/Effect"
import { join } from "node:path"
import * as Corpus from "../../stores/Corpus.ts"
import * as Cache from "../../stores/Cache.ts"
import * as Key from "../../stores/Key.ts"
import * as Command from "../Command.ts"

export default Command.make({
  args: "ID",
  flags: { out: { value: "FILE", help: "Where to write it (default: the local cache)" } },
  example: "cassette fetch req-42 --date 2027-01-31",
  async run({ args, flags: { out }, project }) {
    const { cassette, source, location } = await project.locate(args[0]!, { fresh: true })
    const file = out ?? (source === "file" ? location : join(await Effect.runPromise(Cache.dir), Key.name(location)))
    if (file !== location || source !== "file") await Corpus.write(file, cassette)
    return { json: { id: cassette.id, source, key: location, file }, text: file }
  }
})
