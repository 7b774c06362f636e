/** A replay meets secrets that the cassette has replaced: those in the app's source, and those that it derives. */
import { Buffer } from "node:buffer"
import type { Cassette, Outcome, Redaction } from "../cassette/Cassette.ts"
import type { Json } from "../cassette/Json.ts"
import { Dictionary } from "./Dictionary.ts"
import { reachOf } from "./Replacements.ts"
import * as Rules from "./Rules.ts"
import * as Shapes from "./Shapes.ts"
import * as StandIn from "./StandIn.ts"
import { Walk } from "./Walk.ts"

/** Where a value comes from the app, and not from its input or an answer. */
const fromApp = /^(?:(?:boot|ledger)\[\d+\]\.(?:args|op)|outcome|notes)\b/

/** Whether a value is a stand-in that the cassette hands to the app, as it is or as the text of its bytes. */
const handedBy = (redactions: ReadonlyArray<Redaction>) => {
  // The places are listed in the order of the run, so the first says where a secret came from.
  const firsts = new Map(redactions.map(({ mark }, index) => [mark, index] as const).toReversed())
  const isHanded = (...marks: Array<string | undefined>) => {
    const first = redactions[Math.min(...marks.map((mark) => firsts.get(mark) ?? Infinity))]
    // Many secrets share one mask, so it does not tell which of them it is.
    return first !== undefined && first.as !== "mask" && first.as !== "drop" && !fromApp.test(first.at)
  }
  return {
    mark: isHanded,
    value: (value: string) => {
      const bytes = (["hex", "base64"] as const).map((encoding) => Buffer.from(value, encoding).toString("latin1"))
      return isHanded(...[value, ...bytes].map(StandIn.mark))
    }
  }
}

/** Tells the stand-ins of a cassette, and the other text that it holds, from what it lacks. */
const contentsOf = (cassette: Cassette) => {
  const marks = new Set(cassette.redactions.map(({ mark }) => mark))
  let stored: string | undefined
  return {
    isStandIn: (value: string) => marks.has(StandIn.mark(value)),
    holds: (value: string) => (stored ??= JSON.stringify(cassette)).includes(JSON.stringify(value).slice(1, -1))
  }
}

const blanking = (cassette: Cassette, isReplay: boolean) => {
  const { redactions } = cassette
  const isHanded = handedBy(redactions)
  const shapes = new Set(
    redactions.flatMap(({ by, rule, mark }) => (by === "shape" && !(isReplay && isHanded.mark(mark)) ? rule : []))
  )
  const claim = (value: string, { by, rule, as }: Rules.Reason) => {
    if (isReplay && isHanded.value(value)) return undefined
    if (by !== "shape") return value !== "" || as ? "*" : undefined
    return rule === "card-number" ? StandIn.masked + value.slice(-4) : StandIn.masked
  }
  const policy = Rules.policyOf(redactions, (shape) => shapes.has(shape))
  const isAppMade = ({ at, mark }: Redaction) => mark !== undefined && fromApp.test(at) && !isHanded.mark(mark)
  if (!isReplay || !redactions.some(isAppMade)) return (json: Json) => new Walk(policy, { claim }).args(json)

  // The recording has a stand-in wherever the app repeated a secret of its own, so a replay's are looked for too.
  const [own, { isStandIn, holds }] = [new Dictionary(), contentsOf(cassette)]
  const learning = new Walk(policy, {
    claim(value, reason) {
      if (own.known.has(value) || isHanded.value(value) || !(isStandIn(value) || !holds(value))) return undefined
      const reach = reachOf(value, reason)
      own.add({ value, standIn: value, replacement: "*", reason }, typeof reach === "number" ? "whole" : reach)
      return undefined
    }
  })
  learning.cassette(cassette)
  const walk = new Walk(policy, { claim, search: own.search })
  return (json: Json) => (learning.args(json), walk.args(json))
}

/**
 * Blanks what is not compared: what the cassette holds as secret by name or by shape. A replay was handed stand-ins,
 * and each has to come back in its place, so with `isReplay` those stay, and a secret that has been blanked once is
 * blanked wherever it turns up later. Any other run has secrets of its own.
 */
export const withoutSecrets = (cassette: Cassette): ((json: Json, isReplay?: boolean) => Json) | undefined => {
  if (cassette.redactions.length === 0) return undefined
  const blanks: Array<(json: Json) => Json> = []
  return (json, isReplay = false) => (blanks[Number(isReplay)] ??= blanking(cassette, isReplay))(json)
}

/** The parts of a report that quote what the app did. */
interface Quotes {
  readonly differences: ReadonlyArray<object>
  readonly warnings: ReadonlyArray<string>
  readonly actual?: Outcome | null | undefined
}

/** A key that an excerpt has cut too short to be known by its shape. */
const cutKey = new RegExp(`(?<![A-Za-z\\d])(?:${Shapes.keyPrefix.source})[\\w-]{1,15}(?=…)`, "g")

const defaults = Rules.policy({})

/**
 * Masks the real secrets in a report, also those that only the arguments in `sent` give a name. What the cassette
 * holds, be it a stand-in or an allowed value, stays.
 */
export const conceal = <Report extends Quotes>(
  cassette: Cassette,
  report: Report,
  sent: ReadonlyArray<Json> = []
): Report => {
  const { redactions } = cassette
  const { differences, warnings, actual } = report
  const isAsRecorded = differences.length === 0 && warnings.length === 0
  if (isAsRecorded && !redactions.some(({ at }) => at.startsWith("outcome"))) return report

  const [real, { isStandIn, holds }] = [new Dictionary(), contentsOf(cassette)]
  const claim = (value: string, reason: Rules.Reason) => {
    if (real.known.has(value)) return StandIn.masked
    // A parser can quote only what the cassette gave it.
    if (value === "*" || value.startsWith(StandIn.masked) || reason.rule === "json-error") return undefined
    if (isStandIn(value) || holds(value)) return undefined
    real.add({ value, standIn: "x".repeat(value.length), replacement: StandIn.masked, reason }, reachOf(value, reason))
    return StandIn.masked
  }
  const own = Rules.policyOf(redactions)
  const policy = { ...defaults, name: (name: string) => own.name(name) ?? defaults.name(name), path: own.path }
  const learning = new Walk(policy, { claim })
  for (const json of [...sent, ...warnings, ...differences, actual ?? null]) learning.args(json as Json)
  const walk = new Walk(policy, { claim, search: real.search })
  const hide = (json: unknown) =>
    walk.value(typeof json === "string" ? json.replace(cutKey, StandIn.masked) : (json as Json))
  const hideFields = (holder: object) =>
    Object.fromEntries(Object.entries(holder).map(([key, json]) => [key, hide(json)]))
  return {
    ...report,
    differences: differences.map(hideFields),
    warnings: warnings.map(hide),
    ...(actual && { actual: hideFields(actual) })
  }
}

/** `conceal`, for one message: a new call may hold a key from the source or from the live settings. */
export const concealText = (cassette: Cassette, text: string): string =>
  conceal(cassette, { differences: [], warnings: [text] }).warnings[0]!
