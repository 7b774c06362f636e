import * as Effect from "effect/Effect"
import { isDeepStrictEqual } from "node:util"
import * as Redaction from "../../redaction/Redaction.ts"
import * as Command from "../Command.ts"
import type { Found } from "../Project.ts"

export default Command.make({
  args: "ID-OR-FILE...",
  example: "cassette redact test/cassettes/no-address.cassette.json",
  async run({ args, project }) {
    const { redact } = await project.settings()
    const rewrite = async ({ cassette, location, replace }: Found) => {
      const safe = Redaction.redact(cassette, redact, process.env)
      const changed = !isDeepStrictEqual(safe, cassette)
      if (changed) await Effect.runPromise(replace(safe))
      const before = new Set(cassette.redactions)
      return { file: location, changed, replaced: safe.redactions.filter((place) => !before.has(place)) }
    }
    const json = []
    for (const reference of args) json.push(await project.withFound(reference, rewrite, { edited: true }))
    const lines = json.flatMap(({ file, changed, replaced }) => [
      `${changed ? "redacted" : "unchanged"}  ${file}`,
      ...replaced.map((place) => `  ${Redaction.describe(place)}`)
    ])
    return { json, text: lines.join("\n") }
  }
})
