/** Sends a cassette's input through the real services. Only the outcome is compared: their answers have moved on. */
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import * as Body from "../cassette/Body.ts"
import type { Cassette, RequestInput } from "../cassette/Cassette.ts"
import * as Summary from "../cassette/Summary.ts"
import * as App from "../kernel/App.ts"
import { Ledger, unlimited } from "../kernel/Ledger.ts"
import * as Head from "../kernel/Head.ts"
import * as Run from "../kernel/Run.ts"
import * as Assemble from "../recorder/Assemble.ts"
import * as Recorder from "../recorder/Recorder.ts"
import * as Hints from "../redaction/Hints.ts"
import * as Redaction from "../redaction/Redaction.ts"
import * as Answers from "./Answers.ts"
import * as Engine from "./Engine.ts"
import * as OutcomeDifferences from "./OutcomeDifferences.ts"
import * as Replay from "./Replay.ts"
import * as Report from "./Report.ts"

export interface Options {
  readonly live: Layer.Layer<never, unknown>
  /** Needed for a job, and for any method but GET, HEAD, OPTIONS and TRACE. */
  readonly force?: boolean | undefined
  /** These replace the recorded ones, whose credentials are stand-ins. */
  readonly headers?: Readonly<Record<string, string>> | undefined
  /** For the report, which quotes what the real services said. */
  readonly redact?: Redaction.Rules | undefined
}

const lingerMs = 5000

const toRequest = ({ method, url, headers, body }: RequestInput, given: Options["headers"] = {}) => {
  const all = new Headers(Head.toHeaders(headers))
  for (const [name, value] of Object.entries(given)) all.set(name, value)
  return new Request(url, { method, headers: all, body: Body.is(body?.data) ? Body.decode(body.data) : null })
}

const send = async (app: Engine.Assembled, cassette: Cassette, options: Options) => {
  const started = await App.boot(app.layer)
  try {
    const ledger = new Ledger(undefined, unlimited)
    const dispatched = app.dispatch(started, cassette, ledger, (input) => toRequest(input, options.headers))
    const route = Summary.route(cassette)
    if (!dispatched) return Replay.make(Report.refused(`The app has no handler for the ${route}.`, cassette.id))
    await dispatched.done
    await new Promise<void>((closed) => void ledger.closeWhenIdle(lingerMs, closed))

    const { entries } = ledger.contents()
    const run = { ...cassette, ledger: entries, outcome: dispatched.outcome() }
    const { id, outcome: expected } = cassette
    const actual = Redaction.redact(run, options.redact ?? {}, process.env).outcome
    const comparison = { acrossRuntimes: true, withoutSecrets: Redaction.withoutSecrets(cassette) }
    const differences = OutcomeDifferences.find(expected, actual, comparison)
    const warnings = [
      "This went through the live services, so only the outcome was compared.",
      ...Hints.uncompared(OutcomeDifferences.uncompared(expected, actual, comparison, differences))
    ]
    const verdict = differences.length > 0 ? "mismatch" : "reproduced"
    const calls = entries.filter((entry) => !entry.ambient)
    return Replay.make(
      { verdict, id, route, expected, actual, differences, warnings },
      Assemble.errorOf(ledger)?.error,
      calls
    )
  } finally {
    await started.close()
  }
}

/**
 * Runs the cassette's request or job for real: it may charge cards and send mail. It fails if the app cannot start.
 *
 * ```ts
 * const { report } = yield* Replayer.live(offline, cassette, { live: Staging })
 * ```
 */
export const live = Effect.fnUntraced(function* (replayer: Engine.Setup, cassette: Cassette, options: Options) {
  const { input } = cassette
  const mayRun = options.force || (input.kind === "request" && Answers.isSafeMethod(input.method))
  const unforced = `${Summary.route(cassette)} may change real data. To run it live all the same, pass --force.`
  const reason = Replay.refusal(cassette) ?? (mayRun ? undefined : unforced)
  if (reason) return Replay.make(Report.refused(reason, cassette.id))
  const app = Engine.assemble(replayer, yield* Recorder.buildLive(options.live))
  return yield* Effect.tryPromise({ try: () => Run.unrecorded(send, app, cassette, options), catch: (error) => error })
}, Effect.scoped)
