/** One replay, and what a test may want to look at afterwards. */
import * as Body from "../cassette/Body.ts"
import type * as Cassette from "../cassette/Cassette.ts"
import * as Document from "../cassette/Document.ts"
import * as Value from "../cassette/Value.ts"
import * as Head from "../kernel/Head.ts"
import type { Made } from "../kernel/Tape.ts"
import * as Assemble from "../recorder/Assemble.ts"
import * as Engine from "./Engine.ts"
import * as Report from "./Report.ts"
import * as Verdict from "./Verdict.ts"

/** A call that the app made on replay. */
export interface Call {
  readonly seam: string
  readonly op: string
  readonly args: any
}

export interface Replay {
  readonly report: Report.Report
  readonly response: Response | undefined
  /** What the app threw. */
  readonly error: unknown
  /** The calls that were answered, in the order in which they were made. */
  readonly calls: ReadonlyArray<Call>
}

/** `sent` is the app's own response, where the report has concealed some of it. */
export const make = (
  report: Report.Report,
  error?: unknown,
  calls: ReadonlyArray<Made> = [],
  sent: Cassette.Response | undefined = report.actual?.response
): Replay => {
  let response: Response | undefined
  // Most replays are only judged, so these two are decoded when they are asked for.
  return {
    report,
    error,
    get response() {
      return (response ??= sent && toResponse(sent))
    },
    get calls() {
      return calls.map(({ seam, op, args }) => ({ seam, op, args: Value.decode(args) }))
    }
  }
}

const toResponse = ({ status, headers, body }: Cassette.Response) =>
  new Response(Head.isBodiless(status) ? null : Body.decode(body), { status, headers: Head.toHeaders(headers) })

/** Why a readable cassette cannot be run through an app, if it cannot. */
export const refusal = (cassette: Cassette.Cassette): string | undefined =>
  Document.incompleteness(cassette)?.message ??
  (cassette.input.kind === "test" ? "This is a test's cassette. Run its test to replay it." : undefined)

export const run = (setup: Engine.Setup, cassette: Cassette.Cassette): Promise<Replay> =>
  // What the app throws is an outcome. This is for an edit such as a URL that no request can have.
  judged(setup, cassette).catch((error) =>
    make(Report.refused(`The cassette cannot be played: ${String(error)}`, cassette.id))
  )

const judged = async (setup: Engine.Setup, cassette: Cassette.Cassette) => {
  const reason = refusal(cassette)
  if (reason) return make(Report.refused(reason, cassette.id))
  const played = await Engine.play(setup, cassette)
  const { tape } = played
  const error = tape ? Assemble.errorOf(tape)?.error : played.bootError
  return make(
    Verdict.judge(cassette, played),
    error,
    tape?.played.map(({ call }) => call),
    played.outcome.response
  )
}
