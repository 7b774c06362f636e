import * as Effect from "effect/Effect"
import * as Replayer from "../../replayer/Replayer.ts"
import * as Report from "../../replayer/Report.ts"
import * as Command from "../Command.ts"

const toHeader = (line: string) => {
  const [, name, value] = /^([\w-]+): *(.*)$/.exec(line) ?? []
  if (name === undefined) throw new Command.UsageError('--header must look like "Name: value".')
  return [name, value!] as const
}

/** Hono logs a handler's error, which the report prints too. So errors that are logged alone wait for the end. */
const withoutEcho = async (replay: Effect.Effect<Replayer.Replay, unknown>) => {
  const { error: log } = console
  const held: Array<Error> = []
  console.error = (...values) =>
    values.length === 1 && values[0] instanceof Error ? held.push(values[0]) : log(...values)
  const result = await Effect.runPromise(replay).finally(() => (console.error = log))
  for (const error of held) if (error !== result.error) log(error)
  return result
}

export default Command.make({
  args: "ID-OR-FILE",
  flags: {
    watch: { help: "Replay again whenever a file below this folder is saved" },
    live: { help: "Send the request through the real services (needs allowLive)" },
    force: { help: "With --live: allow a job, or a method other than GET, HEAD, OPTIONS and TRACE" },
    header: { value: "LINE", multiple: true, help: 'With --live: send "Name: value" instead of the recorded header' }
  },
  example: "cassette replay latest",
  async run({ args, flags: { watch, live, force, header = [] }, project }) {
    if (!live && (force || header.length > 0)) throw new Command.UsageError("--force and --header need --live.")
    if (watch && live) throw new Command.UsageError("--watch would go live on every save. Drop --watch or --live.")
    if (watch) return (await import("../Watch.ts")).watch()

    const { replayer, redact } = await project.config()
    const options = live && {
      live: await project.live(),
      force,
      redact,
      headers: Object.fromEntries(header.map(toHeader))
    }
    const replay = async (): Promise<Report.Report> => {
      const [cassette, release] = [await project.find(args[0]!), await project.release()]
      const { report } = await withoutEcho(
        options ? Replayer.live(replayer, cassette, options) : replayer.replay(cassette)
      )
      // When the code's release is unknown, the recording's matters only as the explanation of a difference.
      const isOther = release ? cassette.release !== release : report.differences.length > 0
      if (!cassette.release || !isOther) return report
      const warning = `This was recorded on release ${cassette.release}${release ? `, and the code is ${release}` : ""}.`
      return { ...report, warnings: [...report.warnings, warning] }
    }
    const report = await replay().catch((error) =>
      error?._tag === "Refused" ? Report.refused(error.message) : Promise.reject(error)
    )
    return { json: report, text: Replayer.format(report), exitCode: Report.exitCodes[report.verdict] }
  }
})
