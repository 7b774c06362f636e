import * as Effect from "effect/Effect"
import { existsSync } from "node:fs"
import { readFile } from "node:fs/promises"
import { createInterface } from "node:readline/promises"
import type { Entry } from "../../cassette/Cassette.ts"
import * as Json from "../../cassette/Json.ts"
import * as Summary from "../../cassette/Summary.ts"
import * as Answers from "../../replayer/Answers.ts"
import * as Bug from "../../replayer/Bug.ts"
import * as Corpus from "../../stores/Corpus.ts"
import * as Format from "../../replayer/Format.ts"
import * as Replayer from "../../replayer/Replayer.ts"
import * as TestFile from "../../testing/TestFile.ts"
import * as Command from "../Command.ts"
import * as Layout from "../Layout.ts"
import * as Output from "../Output.ts"
import { type Found, inFile } from "../Project.ts"
import * as Revision from "../Revision.ts"

const toAnswer = async (text: string): Promise<Replayer.Answer> => {
  if (text === "same") return text
  const value = Json.tryParse(text.startsWith("@") ? (await readFile(text.slice(1), "utf8")).trim() : text)
  if (value === undefined) throw new Command.UsageError(`An answer must be JSON, @FILE or same, and ${text} is not.`)
  return { value }
}

const toVariable = (text: string) => {
  if (text.indexOf("=") < 1) throw new Command.UsageError("--env must look like NAME=VALUE.")
  return text.split(/=(.*)/s, 2)
}

const prompt = async ({ call, message, similar }: Replayer.Question) => {
  if (!process.stdin.isTTY || !process.stderr.isTTY) return undefined
  Output.warn(`${message}\nType its answer, as in ${Answers.shapeOf(call)}${similar ? ", or same" : ""}:`)
  const lines = createInterface(process.stdin)
  const { value = "" } = await lines[Symbol.asyncIterator]().next()
  lines.close()
  return value.trim() ? toAnswer(value.trim()) : undefined
}

/** An id means the copy that `cassette test` made, where there is one. */
const copyOf = async ({ cassette, source }: Found, corpus: string) => {
  for (const file of source !== "file" && existsSync(corpus) ? await Corpus.files([corpus]) : []) {
    const copy = await Corpus.readEdited(file).catch(() => undefined)
    if (copy && TestFile.isCopy(copy, cassette)) return inFile(file, copy)
  }
  return undefined
}

const addition = (entry: Entry) => {
  const source = entry.seam === "env" && entry.value === null ? "unset" : entry.source
  return `+ ${Format.call(entry)}  (${[source, Answers.statusOf(entry)].filter(Boolean).join(", ")})`
}

const besides = (file: string, original: string) =>
  `Stored ${file}, which its id now means.\nThe one it was made from is unchanged: ${original}\n` +
  "No test was updated. For a test's copy, name its file."

export default Command.make({
  args: "ID-OR-FILE",
  flags: {
    answer: {
      value: "JSON",
      multiple: true,
      help: "The answer to the next new call that needs data: JSON, @FILE or same"
    },
    env: { value: "NAME=VALUE", multiple: true, help: "The value of a setting that production never read" },
    live: { help: "Ask the real services for new calls that only read (needs allowLive)" },
    force: { help: "With --live: also for new calls that may write, and pin a 401, 403, 429 or 5xx" },
    "dry-run": { help: "Show what would change, and write nothing" }
  },
  example: `cassette update latest --answer '[{ "country": "DE" }]'`,
  async run({ args, flags, project }) {
    if (flags.force && !flags.live) throw new Command.UsageError("--force needs --live.")
    const answers = await Promise.all((flags.answer ?? []).map(toAnswer))
    const written = !flags["dry-run"]
    const found = await project.locate(args[0]!, { edited: true })
    // Only its test can replay a test's cassette.
    if (found.cassette.input.kind === "test") {
      if (written) await Revision.write(project, found, found.location, found.cassette)
      return { json: { file: found.location, written }, text: `${written ? "Sealed" : "Would seal"} ${found.location}` }
    }
    const { replayer, redact } = await project.config()
    const options: Replayer.UpdateOptions = {
      answer: (question) => answers.shift() ?? prompt(question),
      env: Object.fromEntries((flags.env ?? []).map(toVariable)),
      live: flags.live ? await project.live() : undefined,
      force: flags.force,
      redact
    }
    const target = (await copyOf(found, await project.corpus())) ?? found
    const { cassette, before, added, dropped } = await Output.withAppMuted(() =>
      Effect.runPromise(Replayer.update(replayer, target.cassette, options))
    )
    if (answers.length > 0)
      throw new Command.UsageError(
        `No new call takes the last ${Layout.count(answers.length, "--answer")}. Nothing was written.`
      )
    const file = Revision.placeOf(target, before.verdict !== "reproduced")
    const original = file === target.location ? undefined : target.location
    if (written) await Revision.write(project, target, file, cassette)

    const outcome = Replayer.diff(target.cassette, { ...target.cassette, outcome: cassette.outcome })
    const changes = [
      [...dropped.map((entry) => `- ${Format.call(entry)}`), ...added.map(addition)].join("\n"),
      ...outcome.map((change) => Format.difference(change, ["-", "+"]))
    ].filter(Boolean)
    const head = `${written ? "updated" : "would update"}  ${Summary.route(cassette)} (${cassette.id}) → ${Summary.status(cassette)}`
    const body = changes.length > 0 ? changes : ["Today's code already reproduces it."]
    const stillFails = Bug.crash(cassette.outcome)
    return {
      json: { file, original, written, before: before.verdict, added, dropped, differences: outcome, stillFails },
      text: [
        head,
        ...body.map((text) => Format.indent(text, "  ")),
        stillFails && `The ${cassette.input.kind} still fails, and so will a test with --expect-fixed: ${stillFails}`,
        written && (original ? besides(file, original) : `Sealed ${file}`)
      ]
        .filter(Boolean)
        .join("\n\n")
    }
  }
})
