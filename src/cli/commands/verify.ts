import * as Effect from "effect/Effect"
import { mkdir, writeFile } from "node:fs/promises"
import { dirname } from "node:path"
import * as Format from "../../replayer/Format.ts"
import { printable } from "../../replayer/Printable.ts"
import * as Report from "../../replayer/Report.ts"
import { type Checked, verify } from "../../replayer/Verify.ts"
import * as Command from "../Command.ts"
import * as Layout from "../Layout.ts"
import * as Output from "../Output.ts"

const toShard = (text: string) => {
  const [index = 0, of = 0] = /^(\d+)\/(\d+)$/.exec(text)?.slice(1).map(Number) ?? []
  if (index < 1 || index > of) throw new Command.UsageError("--shard must look like 2/5: the second of five parts.")
  return [index, of] as const
}

const onProgress = (done: number, total: number) =>
  Output.status(done === total ? "" : `${"█".repeat((done / total) * 30).padEnd(30, "░")} ${done}/${total}`)

const xml = (text: string) =>
  printable(text)
    .replace(/[\p{Cs}\uFFFE\uFFFF]/gu, "\uFFFD")
    .replace(/[<>&"]/g, (c) => `&#${c.charCodeAt(0)};`)

const junit = (results: ReadonlyArray<Checked>) => {
  const cases = results.map(({ file, report }) => {
    const failure = report ? `<failure message="${report.verdict}">${xml(Format.report(report))}</failure>` : ""
    return `    <testcase classname="cassette" name="${xml(file)}">${failure}</testcase>\n`
  })
  const counts = `tests="${results.length}" failures="${results.filter(({ report }) => report).length}"`
  const suite = `  <testsuite name="cassette verify" ${counts}>\n${cases.join("")}  </testsuite>`
  return `<?xml version="1.0" encoding="UTF-8"?>\n<testsuites ${counts}>\n${suite}\n</testsuites>\n`
}

export default Command.make({
  args: "[DIR...]",
  flags: {
    shard: { value: "I/N", help: "Only the Ith of N parts of the corpus" },
    "check-only": { help: "Only check that each file is sound and complete, without the app" },
    junit: { value: "FILE", help: "Also write the results as JUnit XML" }
  },
  example: "cassette verify test/cassettes --junit report.xml",
  async run({ args, flags, project }) {
    const shard = flags.shard ? toShard(flags.shard) : undefined
    const replayer = flags["check-only"] ? undefined : (await project.config()).replayer
    const paths = args.length > 0 ? args : [await project.corpus()]
    const { results, findings } = await Output.withAppMuted(() =>
      Effect.runPromise(verify(replayer, paths, { shard, onProgress }))
    )
    if (flags.junit) {
      await mkdir(dirname(flags.junit), { recursive: true })
      await writeFile(flags.junit, junit(results))
    }

    const byVerdict = Map.groupBy(results, ({ verdict }) => verdict)
    const counts = Object.fromEntries(Array.from(byVerdict, ([verdict, group]) => [verdict, group.length]))
    const paragraphs = findings.map(({ message, files }) => {
      const more = files.length > 3 ? ` and ${files.length - 3} more` : ""
      return `${message}\n  in ${Layout.count(files.length, "cassette")}: ${files.slice(0, 3).join(", ")}${more}`
    })
    const total = Object.entries(counts).map(([verdict, amount]) => `${amount} ${verdict}`)
    return {
      json: { total: results.length, counts, findings, results },
      text: [
        ...paragraphs,
        `${Layout.count(results.length, "cassette")}: ${total.join(", ") || "none in this shard"}`
      ].join("\n\n"),
      exitCode: Math.max(
        0,
        ...Array.from(byVerdict.keys(), (verdict) => (verdict === "checked" ? 0 : Report.exitCodes[verdict]))
      )
    }
  }
})
