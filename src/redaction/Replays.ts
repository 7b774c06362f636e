/** A replay meets secrets that the cassette has replaced: those in the app's source, and those that it derives. */
import { Buffer } from "node:buffer"
import type { Cassette, Outcome, Redaction } from "../cassette/Cassette.ts"
import type { Json } from "../cassette/Json.ts"
import { masked } from "./Replacements.ts"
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

const blanking = (redactions: ReadonlyArray<Redaction>, isReplay: boolean) => {
  const isHanded = handedBy(redactions)
  const shapes = new Set(
    redactions.flatMap(({ by, rule, mark }) => (by === "shape" && !(isReplay && isHanded.mark(mark)) ? rule : []))
  )
  const claim = (value: string, { by, rule, as }: Rules.Reason) => {
    if (isReplay && isHanded.value(value)) return undefined
    if (by !== "shape") return value !== "" || as ? "*" : undefined
    return rule === "card-number" ? masked + value.slice(-4) : masked
  }
  return new Walk(
    Rules.policyOf(redactions, (shape) => shapes.has(shape)),
    { claim }
  )
}

/**
 * Blanks what is not compared: what the cassette holds as secret by name or by shape. A replay was handed stand-ins,
 * and each has to come back in its place, so with `isReplay` those stay. Any other run has secrets of its own.
 */
export const withoutSecrets = ({ redactions }: Cassette): ((json: Json, isReplay?: boolean) => Json) | undefined => {
  if (redactions.length === 0) return undefined
  const walks: Array<Walk> = []
  return (json, isReplay = false) => (walks[Number(isReplay)] ??= blanking(redactions, isReplay)).value(json)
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

/** Masks the real secrets in a report. What the cassette holds, be it a stand-in or an allowed value, stays. */
export const conceal = <Report extends Quotes>(cassette: Cassette, report: Report): Report => {
  const { redactions } = cassette
  const { differences, warnings, actual } = report
  const isAsRecorded = differences.length === 0 && warnings.length === 0
  if (isAsRecorded && !redactions.some(({ at }) => at.startsWith("outcome"))) return report

  const marks = new Set(redactions.map(({ mark }) => mark))
  let stored: string | undefined
  const isStored = (value: string) =>
    marks.has(StandIn.mark(value)) || (stored ??= JSON.stringify(cassette)).includes(value)
  const claim = (value: string) => (value === "*" || value.startsWith(masked) || isStored(value) ? undefined : masked)
  const own = Rules.policyOf(redactions)
  const policy = { ...defaults, name: (name: string) => own.name(name) ?? defaults.name(name), path: own.path }
  const walk = new Walk(policy, { claim })
  const hide = (json: unknown) => walk.value(typeof json === "string" ? json.replace(cutKey, masked) : (json as Json))
  const hideFields = (holder: object) =>
    Object.fromEntries(Object.entries(holder).map(([key, json]) => [key, hide(json)]))
  return {
    ...report,
    differences: differences.map(hideFields),
    warnings: warnings.map(hide),
    ...(actual && { actual: hideFields(actual) })
  }
}
