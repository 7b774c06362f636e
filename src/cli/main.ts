#!/usr/bin/env node
/** The `cassette` command. Nothing here loads Effect or the app: each command loads what it needs. */
import * as Arguments from "./Arguments.ts"
import { type Result, UsageError } from "./Command.ts"
import * as Output from "./Output.ts"

const words = process.argv.slice(2)
const asJson = words.includes("--json")

const run = async (): Promise<Result> => {
  const parsed = await Arguments.parse(words)
  if ("help" in parsed) return { json: parsed, text: parsed.help }
  const { Project } = await import("./Project.ts")
  return parsed.command.run({ ...parsed, project: new Project(parsed.flags) })
}

/** Ours, a tagged one and the system's say enough in their message. Any other is a fault, and needs its stack. */
const explain = (error: unknown) => {
  if (!(error instanceof Error)) return String(error)
  const isExpected = error instanceof UsageError || "_tag" in error || "syscall" in error
  return (isExpected ? error.message : error.stack) || String(error)
}

Output.divertApp()
// Work that the app does not await is rejected when its call has no answer. The report must still come out.
process.on("unhandledRejection", (error) => console.error("Unhandled rejection:", error))
try {
  const result = await run()
  Output.print(result, asJson)
  await Output.exit(result.exitCode ?? 0)
} catch (error) {
  const message = explain(error)
  Output.warn(message)
  Output.print({ json: { error: message }, text: "" }, asJson)
  await Output.exit(2)
}
