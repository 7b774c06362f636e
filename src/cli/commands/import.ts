import { existsSync } from "node:fs"
import { readFile } from "node:fs/promises"
import { parse } from "node:path"
import * as Summary from "../../cassette/Summary.ts"
import * as Import from "../../formats/Import.ts"
import * as Corpus from "../../stores/Corpus.ts"
import * as Command from "../Command.ts"
import * as Layout from "../Layout.ts"
import * as Output from "../Output.ts"

export default Command.make({
  args: "FILE",
  flags: {
    out: { value: "FILE", help: "The cassette to write, from HAR or a cassette of VCR, vcrpy or php-vcr (required)" },
    force: { help: "Replace the --out file if it exists" }
  },
  example: "cassette import session.har --out test/cassettes/session.cassette.json",
  async run({ args: [source], flags: { out, force }, project }) {
    if (out === undefined) throw new Command.UsageError("Name the cassette to write with --out FILE.")
    if (!force && existsSync(out)) throw new Command.UsageError(`${out} exists. Pass --force to replace it.`)
    const { redact } = await project.settings()
    const cassette = Import.read(await readFile(source!), parse(source!).name, redact)
    await Corpus.write(out, cassette)
    const { ledger, omitted } = cassette
    for (const omission of omitted) Output.warn(Summary.omission(omission))
    return {
      json: { file: out, imported: ledger.length, omitted },
      text: `Imported ${Layout.count(ledger.length, "call")} to ${out}`
    }
  }
})
