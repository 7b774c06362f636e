/** What is wrong with a replay, whether or not the test noticed. */
import * as Duration from "effect/Duration"
import type { Cassette } from "../cassette/Cassette.ts"
import * as Summary from "../cassette/Summary.ts"
import * as Stock from "../kernel/Stock.ts"
import * as Redaction from "../redaction/Redaction.ts"
import * as CallDifferences from "../replayer/CallDifferences.ts"
import * as Format from "../replayer/Format.ts"
import { printable } from "../replayer/Printable.ts"
import * as Deck from "./Deck.ts"
import * as Entries from "./Entries.ts"
import { CassetteError } from "./Options.ts"
import * as Plan from "./Plan.ts"

export const fail = ({ file }: Plan.Plan, problems: ReadonlyArray<string>, options?: ErrorOptions): CassetteError =>
  new CassetteError(printable([`${file}:`, ...problems.slice(0, 20)].join("\n\n")), options)

const missingScopes = ({ options }: Plan.Plan, tape: Deck.Playing) => {
  const scopes = new Set(tape.entries.flatMap((entry) => Deck.scopeOf(options, entry) ?? []))
  return Array.from(new Set(tape.misses.flatMap(({ call }) => Deck.scopeOf(options, call) ?? [])))
    .filter((scope) => !scopes.has(scope))
    .map(
      (scope) => `Nothing is recorded for the scope "${scope}". The cassette has: ${[...scopes].join(", ") || "none"}.`
    )
}

const advice = {
  changed: "If the change is meant, run the test with CASSETTE_MODE=record, or append.",
  withheld:
    "It was not sent, because its recording is locked or CASSETTE_RERECORD does not select it. The clock and the " +
    "variables are live in this run. Ignore what differs with `match`, or unlock the cassette and record all of it."
}

export const misses = (plan: Plan.Plan, tape: Deck.Playing): Array<string> => {
  if (tape.refusal) return [tape.refusal]
  if (tape.misses.length === 0) return []
  const differences = CallDifferences.find(tape, tape.entries, true).filter(({ kind }) => kind !== "unplayed")
  const told = Redaction.conceal(plan.old!, { differences, warnings: missingScopes(plan, tape) })
  return [
    ...told.warnings,
    ...told.differences.map((found) => Format.difference(found)),
    plan.blocked ?? advice[plan.mode === "append" ? "withheld" : "changed"]
  ]
}

export const noCalls = ({ file }: Plan.Plan): string =>
  printable(
    `${file}: No call was recorded. If the test makes any, its replays will make them too. A client that saves ` +
      "`fetch` must be created after effect-cassette/testing is imported."
  )

export const unplayed = ({ replaced }: Plan.Plan, tape: Deck.Playing): Cassette["ledger"] =>
  tape.unplayed().filter((entry) => Entries.isTraffic(entry) && !replaced.has(tape.originals.get(entry)!))

const outOfOrder = (tape: Deck.Playing) => {
  const places = new Map(tape.entries.map((entry, index) => [entry, index]))
  const played = Array.from(new Set(tape.played.map(({ entry }) => entry).filter(Entries.isTraffic)))
  const at = played.findIndex((entry, index) => index > 0 && places.get(entry)! < places.get(played[index - 1]!)!)
  return at < 0
    ? []
    : [`${Summary.call(played[at - 1]!)} was made before ${Summary.call(played[at]!)}, but recorded after it.`]
}

export const strictness = (plan: Plan.Plan, tape: Deck.Playing): Array<string> => [
  ...(plan.options.allPlayed ? unplayed(plan, tape) : []).map(
    (entry) => `A recorded call was never made: ${Summary.call(entry)}`
  ),
  ...(plan.options.inOrder ? outOfOrder(tape) : [])
]

export const staleness = (plan: Plan.Plan, old: Cassette): void => {
  const { staleAfter } = plan.options
  const policy = Plan.stalePolicy(plan)
  if (staleAfter === undefined || policy === "ignore") return
  const stale = Entries.stale(old, Duration.toMillis(staleAfter), Stock.wallTime()).filter(
    (entry) => !plan.replaced.has(entry)
  )
  if (stale.length === 0) return
  const error = fail(plan, [
    "These recordings are stale. Record them again with CASSETTE_RERECORD, or set CASSETTE_STALE=ignore.",
    ...stale.map((entry) => `${Entries.recordedAt(old, entry).slice(0, 10)}  ${Summary.call(entry)}`)
  ])
  if (policy === "enforce") throw error
  console.warn(error.message)
}
