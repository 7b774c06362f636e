/** A report as text. Recorded text stays text: it cannot send escape codes to a terminal. */
import * as Json from "../cassette/Json.ts"
import * as Summary from "../cassette/Summary.ts"
import type { Made } from "../kernel/Tape.ts"
import { printable } from "./Printable.ts"
import type { Difference, Report } from "./Report.ts"

type Shown = Omit<Difference, "kind"> & { readonly kind: string }

const maxShown = 20

export const indent = (text: string, by: string): string => text.replace(/^/gm, by)

/** SQL is shown whole and on one line, so that the two statements line up. */
const side = (label: string, json: Json.Json | undefined, { kind, path }: Shown) => {
  const isText = typeof json === "string" && (path === "$.sql" || kind === "error")
  const text = isText ? json.replace(/\s*\n\s*/g, " ").trim() : Summary.excerpt(Summary.value(json), 600)
  return `\n  ${label} ${indent(text, "            ").trimStart()}`
}

export const difference = (found: Shown, [before, after] = ["recorded:", "replayed:"]): string =>
  "expected" in found || "actual" in found
    ? found.message + side(before, found.expected, found) + side(after, found.actual, found)
    : found.message

/** A call, with the parameters of its SQL. */
export const call = (made: Made, cut: (text: string) => string = Summary.excerpt): string => {
  const params = Json.isObject(made.args) ? made.args["params"] : undefined
  return Summary.call(made) + (Json.isArray(params) && params.length > 0 ? `  ${cut(Summary.value(params))}` : "")
}

/** The error as this process threw it, so that its lines are one click away, and then its causes. */
export const stack = (error: Json.Json | undefined): string => {
  if (!Json.isObject(error) || error["$"] !== "error") return error === undefined ? "" : Summary.value(error)
  const frames = ((error["stack"] as string | undefined) ?? "").split("\n").filter((line) => /^\s+at /.test(line))
  const own = frames.filter((line) => !/node_modules|[( ](node|ext|native):|\(native\)/.test(line))
  const cause = Json.isObject(error["value"]) ? error["value"]["cause"] : undefined
  const causeText = Json.isObject(cause) && cause["$"] === "error" ? [`Caused by ${stack(cause)}`] : []
  return [Summary.error(error), ...(own.length > 0 ? own : frames), ...causeText].join("\n")
}

const headline = (report: Report): string => {
  const subject = [report.route, report.id !== undefined && `(${report.id})`].filter(Boolean).join(" ")
  const status = report.actual?.response ? ` → ${report.actual.response.status}` : ""
  return `${report.verdict}  ${subject}${status}`.trimEnd()
}

const hasStopped = ({ actual, verdict }: Report) =>
  Json.isObject(actual?.error) && actual.error["name"] === "Unrecorded" && verdict === "diverged"

/** The outcome of a run that stopped at a missing answer says nothing about the code. */
export const telling = (result: Report): ReadonlyArray<Difference> =>
  hasStopped(result)
    ? result.differences.filter(({ kind, call }) => call !== undefined || kind === "stuck" || kind === "boot")
    : result.differences

/** The verdict, each difference, the live error and the warnings. The verdict is the first word. */
export const report = (result: Report): string => {
  const { warnings, reason, actual } = result
  const differences = telling(result)
  const hidden = differences.length - maxShown
  const paragraphs = [
    reason,
    ...differences.slice(0, maxShown).map((found) => difference(found)),
    hidden > 0 && `…and ${hidden} more.`,
    hasStopped(result)
      ? "The run stopped at a call that has no answer. If the change is meant, `cassette update` can add one."
      : stack(actual?.error),
    ...warnings.map((warning) => `Note: ${warning}`)
  ]
  return printable([headline(result), ...paragraphs.flatMap((text) => (text ? indent(text, "  ") : []))].join("\n\n"))
}
