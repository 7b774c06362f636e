/** A recorded request or job as an assertion. */
import * as Effect from "effect/Effect"
import { AssertionError } from "node:assert"
import { relative } from "node:path"
import { fileURLToPath } from "node:url"
import type { Cassette } from "../cassette/Cassette.ts"
import * as Bug from "../replayer/Bug.ts"
import * as Corpus from "../stores/Corpus.ts"
import { printable } from "../replayer/Printable.ts"
import * as Replayer from "../replayer/Replayer.ts"
import * as Report from "../replayer/Report.ts"

export interface AssertReplaysOptions extends Partial<Replayer.LiveOptions> {
  /** Fail for as long as the recorded bug is there, and whenever it comes back. */
  readonly expectFixed?: boolean | undefined
}

const quoted = (file: string) => relative(".", file).replace(/.*\s.*/s, '"$&"')

/**
 * Throws, with the report, unless the cassette is `reproduced`. It needs no server and no environment.
 *
 * ```ts
 * const { response, calls } = await assertReplays(offline, "test/cassettes/no-address.cassette.json")
 * ```
 */
export const assertReplays = async (
  replayer: Replayer.Replayer,
  source: string | URL | Cassette,
  { expectFixed, live, ...options }: AssertReplaysOptions = {}
): Promise<Replayer.Replay> => {
  if (typeof replayer?.replay !== "function") {
    throw new TypeError("assertReplays takes the result of Replayer.make(app, seams), not a layer.")
  }
  const file = source instanceof URL ? fileURLToPath(source) : typeof source === "string" ? source : undefined
  const failure = (report: Report.Report, why?: string) => {
    const lines = [why, Replayer.format(report), file && `The cassette is ${file}`]
    return new AssertionError({ message: printable(lines.filter(Boolean).join("\n\n")) })
  }
  const refuse = (error: Error) => Promise.reject(failure(Report.refused(error.message)))
  const cassette = file === undefined ? (source as Cassette) : await Corpus.read(file).catch(refuse)

  const replay = await Effect.runPromise(
    live ? Replayer.live(replayer, cassette, { live, ...options }) : replayer.replay(cassette)
  )
  const { report } = replay
  const why = expectFixed ? Bug.whyNotFixed(cassette, report, file && quoted(file)) : undefined
  if (expectFixed ? why : report.verdict !== "reproduced") throw failure(report, why)
  return replay
}
