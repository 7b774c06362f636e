/** One command line, from its words to its output. Nothing here loads Effect or the app: each command loads what it needs. */
import * as Arguments from "./Arguments.ts"
import { type Result, UsageError } from "./Command.ts"
import * as Output from "./Output.ts"

const run = async (words: Array<string>): Promise<Result> => {
  const parsed = await Arguments.parse(words)
  if ("text" in parsed) return parsed
  const { Project } = await import("./Project.ts")
  return parsed.command.run({ ...parsed, project: new Project(parsed.flags) })
}

/** Ours, a tagged one and the system's say enough in their message. Any other is a fault, and needs its stack. */
const explain = (error: unknown) => {
  if (!(error instanceof Error)) return String(error)
  const { code, path } = error as NodeJS.ErrnoException
  if (code === "ENOENT" && path) return `There is no file or folder ${path}.`
  const isExpected = error instanceof UsageError || "_tag" in error || "syscall" in error
  return (isExpected ? error.message : error.stack) || String(error)
}

/** Gives the exit code, once everything is written. */
export const execute = async (words: Array<string>): Promise<number> => {
  const result = await run(words).catch((error): Result => {
    const message = explain(error)
    Output.warn(message)
    return { json: { error: message }, text: "", exitCode: 2 }
  })
  Output.print(result, words.includes("--json"))
  await Output.flushed()
  return result.exitCode ?? 0
}
