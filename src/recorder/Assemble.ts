/** Turns a closed ledger into a raw cassette. */
import * as Body from "../cassette/Body.ts"
import * as Cassette from "../cassette/Cassette.ts"
import type { Json } from "../cassette/Json.ts"
import * as Value from "../cassette/Value.ts"
import type { Ledger } from "../kernel/Ledger.ts"
import { round } from "../kernel/Line.ts"
import type * as Run from "../kernel/Run.ts"
import * as Stock from "../kernel/Stock.ts"
import * as Uploads from "../seams/http/Uploads.ts"
import { RequestBody } from "./Inbound.ts"

export interface Parts {
  readonly id: string
  readonly input: Cassette.Cassette["input"]
  readonly outcome: Cassette.Outcome
  readonly startedAt: number
  readonly duration: number
  readonly boot?: ReturnType<Ledger["contents"]> | undefined
  readonly release?: string | undefined
  readonly parent?: string | undefined
  readonly uploads?: "digest" | "content" | undefined
}

/** A run's result or error. It is never played back, so a part that cannot be read is no reason to give up. */
export const encodeResult = (value: unknown): Json => {
  try {
    return Value.encode(value)
  } catch {
    if (!(value instanceof Error)) return { $: "opaque", value: "unreadable" }
    const { name, message, stack } = value
    return Value.encode(Object.assign(new Error(message), { name, stack }))
  }
}

/** The error that the framework handled, or else the one that escaped. */
export const errorOf = (run: Run.Run): { readonly error: unknown } | undefined => {
  const error = run.framework?.error()
  return error === undefined ? run.failure : { error }
}

export const errorOutcome = (run: Run.Run): Cassette.Outcome => {
  const failure = errorOf(run)
  return failure ? { error: encodeResult(failure.error) } : {}
}

const isRequestBody = (entry: Cassette.Entry) => entry.seam === RequestBody.seam && entry.op === RequestBody.name

/** The entries of a run, with the request's body back among them. */
export const entriesOf = ({ input, ledger }: Cassette.Cassette): ReadonlyArray<Cassette.Entry> =>
  input.kind === "request" && input.body
    ? [{ seam: RequestBody.seam, op: RequestBody.name, stream: input.body, start: 0, ambient: true }, ...ledger]
    : ledger

export const cassette = (ledger: Ledger, parts: Parts): Cassette.Cassette => {
  const { input, boot, release, parent } = parts
  const { entries: raw, notes, omitted } = ledger.contents()
  const withhold = parts.uploads === "content" ? keepAll : Uploads.withhold
  const { entries, omitted: files } = withhold(raw, input.kind === "request" && input.headers["content-type"])
  const body = entries.find(isRequestBody)?.stream
  const traceparent = input.kind === "request" ? input.headers["traceparent"] : undefined
  const traceId = /^\w\w-([\da-f]{32})-/.exec(String(traceparent))?.[1] ?? ledger.span?.traceId
  const whole: Cassette.Cassette = {
    format: Cassette.format,
    id: parts.id,
    recordedAt: new Date(parts.startedAt).toISOString(),
    duration: round(parts.duration),
    runtime: Stock.runtime,
    ...(release && { release }),
    ...(traceId && { traceId }),
    ...(parent && { parent }),
    input: body && input.kind === "request" && !input.bodiless ? { ...input, body } : input,
    outcome: parts.outcome,
    ledger: entries.filter((entry) => !isRequestBody(entry)),
    boot: withhold(boot?.entries ?? []).entries,
    notes,
    omitted: [...omitted, ...files, ...(boot?.omitted.filter((omission) => omission.fatal) ?? []).map(ofBoot)],
    redactions: []
  }
  return ledger.wish === "omit" ? withheld(whole) : whole
}

const keepAll: typeof Uploads.withhold = (entries) => ({ entries, omitted: [] })

const ofBoot = (omission: Cassette.Omission) => ({ ...omission, what: `${omission.what}, at boot,` })

/** For a route that opted out: its method, route and status, and nothing else. */
const withheld = ({ traceId: _traceId, ...whole }: Cassette.Cassette): Cassette.Cassette => {
  const { input, outcome } = whole
  return {
    ...whole,
    input:
      input.kind === "request"
        ? { kind: input.kind, method: input.method, url: "", headers: {}, route: input.route ?? "" }
        : { kind: input.kind, name: input.name },
    outcome: {
      response: { status: outcome.response?.status ?? (outcome.error ? 500 : 200), headers: {}, body: Body.empty }
    },
    ledger: [],
    boot: [],
    notes: [],
    omitted: [{ what: "Everything", why: "the route opted out", fix: "Remove its `Recorder.omit()`.", fatal: true }]
  }
}
