/** Judges what a replay did against what was recorded. */
import type { Cassette, Outcome } from "../cassette/Cassette.ts"
import * as Json from "../cassette/Json.ts"
import * as Summary from "../cassette/Summary.ts"
import * as Stock from "../kernel/Stock.ts"
import * as Assemble from "../recorder/Assemble.ts"
import * as Hints from "../redaction/Hints.ts"
import * as Redaction from "../redaction/Redaction.ts"
import * as CallDifferences from "./CallDifferences.ts"
import type { Played } from "./Engine.ts"
import * as OutcomeDifferences from "./OutcomeDifferences.ts"
import { type Difference, refused, type Report } from "./Report.ts"

const distinct = (texts: Array<string>) => [...new Set(texts)]

const bootDifferences = (played: Played, cassette: Cassette): Array<Difference> => {
  const messages = distinct(
    played.bootMisses.map(({ call }) => `The boot made a call that is not in the cassette: ${Summary.call(call)}`)
  )
  if (messages.length === 0 && "bootError" in played) {
    messages.push(`The app did not boot: ${Summary.error(Assemble.encodeResult(played.bootError))}`)
  }
  if (played.unhandled) messages.push(`The app has no handler for the ${Summary.route(cassette)}.`)
  return messages.map((message) => ({ kind: "boot", message }))
}

const isFromOtherRuntime = ({ runtime }: Cassette) => runtime.split(" ")[0] !== Stock.runtime.split(" ")[0]

const inexact = (tape: Played["tape"]) => tape?.played.filter(({ exact }) => !exact).map(({ call }) => call) ?? []

const standInHints = (cassette: Cassette, tape: Played["tape"], differences: ReadonlyArray<Difference>) =>
  Hints.near(cassette, {
    played: new Set(cassette.ledger.flatMap((entry, index) => (tape?.matcher.isTaken(entry) ? index : []))),
    texts: differences
      .slice(0, 20)
      .flatMap(({ message, expected, actual }) => [message, expected, actual])
      .map((side) => (typeof side === "string" ? side : Summary.value(side))),
    entries: differences.flatMap(({ entry }) => entry ?? []),
    didNotBoot: differences.some(({ kind }) => kind === "boot"),
    rejectedInput: differences.some(
      ({ kind, expected, actual }) =>
        kind === "status" && expected !== undefined && [400, 401, 403, 422].includes(actual as number)
    )
  })

const warningsOf = (
  { tape, boot }: Played,
  cassette: Cassette,
  differences: ReadonlyArray<Difference>
): Array<string> => {
  const warnings = cassette.omitted.map(({ what, why }) => `${what} is not in the cassette, because ${why}.`)
  const has = (kind: Difference["kind"]) => differences.some((difference) => difference.kind === kind)
  if (has("new")) {
    const isOtherApi = isFromOtherRuntime(cassette) && tape?.misses[0]?.call.seam === "crypto"
    warnings.push(isOtherApi ? CallDifferences.otherCryptography(cassette.runtime) : CallDifferences.warmCache)
  }
  if (has("error") && isFromOtherRuntime(cassette)) {
    warnings.push(`This was recorded on ${cassette.runtime}, which may word its own errors differently.`)
  }
  if (tape?.sequencer.overtaking && differences.length === 0)
    warnings.push("The calls were made in another order than recorded.")
  const dropped = tape ? boot.unplayed().filter((entry) => !boot.matcher.isTaken(entry)) : []
  for (const call of distinct(dropped.map(Summary.call))) {
    warnings.push(`The recorded boot made a call that this one did not: ${Summary.excerpt(call)}`)
  }
  for (const call of distinct(inexact(tape).map(Summary.call))) {
    warnings.push(`A secret argument differs from its stand-in, and was not compared: ${Summary.excerpt(call)}`)
  }
  warnings.push(...Summary.uncompared(tape?.played.map(({ entry }) => entry) ?? []))
  if (differences.length > 0) warnings.push(...standInHints(cassette, tape, differences))
  const supplied = cassette.ledger.filter((entry) => entry.source !== undefined).length
  if (supplied > 0) warnings.push(`${supplied} of the answers were not recorded in production.`)
  return warnings
}

/** `sent` names the app's own secrets, which its outcome may quote without a name. */
const compareOutcomes = (cassette: Cassette, outcome: Outcome, sent: ReadonlyArray<Json.Json>) => {
  if (Json.equals(cassette.outcome, outcome)) return { results: [], uncompared: [] }
  const blank = Redaction.withoutSecrets(cassette)
  for (const args of sent) blank?.(args, true)
  const options: OutcomeDifferences.Options = {
    // A parser that quoted a secret words its error differently for the stand-in.
    acrossRuntimes: isFromOtherRuntime(cassette) || cassette.redactions.some(({ rule }) => rule === "json-error"),
    withoutSecrets: blank && ((json) => blank(json, true))
  }
  const results = OutcomeDifferences.find(cassette.outcome, outcome, options)
  return { results, uncompared: OutcomeDifferences.uncompared(cassette.outcome, outcome, options, results) }
}

const unmatched = (tape: Played["tape"]) => inexact(tape).concat(tape?.misses.map(({ call }) => call) ?? [])

export const judge = (cassette: Cassette, played: Played): Report => {
  const { boot, tape, stuck, outcome } = played
  const refusal = tape?.refusal ?? boot.refusal
  if (refusal) return refused(refusal, cassette.id)

  const calls = bootDifferences(played, cassette).concat(
    tape ? CallDifferences.find(tape, cassette.ledger) : [],
    stuck ? CallDifferences.stuck(stuck, tape ? "replay" : "boot") : []
  )
  const sent = [...unmatched(boot), ...unmatched(tape)].map(({ args }) => args ?? null)
  const { results = [], uncompared = [] } = tape ? compareOutcomes(cassette, outcome, sent) : {}
  const differences = calls.concat(results)
  const report: Report = {
    verdict: calls.length > 0 ? "diverged" : results.length > 0 ? "mismatch" : "reproduced",
    id: cassette.id,
    route: Summary.route(cassette),
    expected: cassette.outcome,
    actual: outcome,
    differences,
    warnings: warningsOf(played, cassette, differences).concat(Hints.uncompared(uncompared))
  }
  return Redaction.conceal(cassette, report, sent)
}
