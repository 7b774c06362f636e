import * as Effect from "effect/Effect"
import { existsSync } from "node:fs"
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises"
import { tmpdir } from "node:os"
import { dirname, join } from "node:path"
import * as Page from "../../viewer/Page.ts"
import * as Command from "../Command.ts"
import * as Output from "../Output.ts"

export default Command.make({
  args: "ID-OR-FILE",
  flags: {
    out: { value: "FILE", help: "The page to write (default: a new temporary file)" },
    force: { help: "Replace the --out file if it exists" },
    replay: { help: "Replay the cassette first, and show the verdict and the differences" }
  },
  example: "cassette view latest --replay",
  async run({ args, flags: { out, force, replay }, project }) {
    if (out && !force && existsSync(out)) throw new Command.UsageError(`${out} exists. Pass --force to replace it.`)
    const cassette = await project.find(args[0]!)
    const replayer = replay ? (await project.config()).replayer : undefined
    const replayed = replayer && (await Output.withAppMuted(() => Effect.runPromise(replayer.replay(cassette))))
    const page = Page.render(cassette, replayed?.report)
    const file = out ?? join(await mkdtemp(join(tmpdir(), "cassette-")), "view.html")
    await mkdir(dirname(file), { recursive: true })
    // A file that is only overwritten would keep its old mode.
    await rm(file, { force: true })
    await writeFile(file, page, { mode: 0o600, flag: "wx" })
    return { json: { file, verdict: replayed?.report.verdict }, text: file }
  }
})
