/** How two cassettes differ: in their input, in their calls and answers, and in their outcome. Times are left out. */
import * as Body from "../cassette/Body.ts"
import type { Cassette, Entry, Feed } from "../cassette/Cassette.ts"
import * as Json from "../cassette/Json.ts"
import * as Summary from "../cassette/Summary.ts"
import * as Redaction from "../redaction/Redaction.ts"
import * as OutcomeDifferences from "./OutcomeDifferences.ts"
import type { Difference } from "./Report.ts"

export type Change = Omit<Difference, "kind"> & { readonly kind: Difference["kind"] | "input" | "answer" }

const maxPaths = 10

/** With bodies as the JSON that they hold, so that a path can point into them, and without stand-ins. */
const opened = (json: unknown, secretVariables: ReadonlySet<string>): Json.Json =>
  JSON.parse(JSON.stringify([json]), (_key, value) => {
    if (value?.$ === "secret" && (value.origin !== "env" || secretVariables.has(value.name))) return "*"
    return Body.is(value) && "text" in value ? (Json.tryParseExact(value.text) ?? value.text) : value
  })[0]

const dataOf = (feed: Feed | undefined) => feed?.data
const inputOf = ({ input }: Cassette) => (input.kind === "request" ? { ...input, body: dataOf(input.body) } : input)
const answerOf = ({ value, error, defect, interrupted, stream }: Entry) => ({
  value,
  error,
  defect,
  interrupted,
  body: dataOf(stream)
})
const callsOf = ({ boot, ledger }: Cassette) =>
  [...boot, ...ledger].filter((entry) => !entry.ambient || entry.seam === "env")

/**
 * In each change, `expected` is from `a` and `actual` is from `b`.
 *
 * ```ts
 * for (const { message } of Replayer.diff(worked, failed)) console.log(message)
 * ```
 */
export const diff = (a: Cassette, b: Cassette): Array<Change> => {
  // Each cassette has stand-ins of its own, and each machine its own stack.
  const blanks = [Redaction.withoutSecrets(a), Redaction.withoutSecrets(b)]
  const withoutSecrets = (json: Json.Json) =>
    blanks.reduce<Json.Json>((rest, blank) => (blank ? blank(rest) : rest), json)
  const rules = new Set([...a.redactions, ...b.redactions].map(({ rule }) => rule))
  const plain = (json: unknown) => withoutSecrets(opened(json, rules))
  const compare = (kind: Change["kind"], what: string, before: unknown, after: unknown) =>
    Json.changes(plain(before), plain(after))
      .filter(({ path }) => path.at(-1) !== "stack")
      .take(maxPaths)
      .map(({ path, ...values }): Change => {
        return { kind, path: Json.formatPath(path), message: what.replace("@", () => Json.formatPath(path)), ...values }
      })
      .toArray()

  // Equal calls pair up first, then those that read the same, such as one statement with other parameters.
  const pairs = new Map<Entry, Entry>()
  const unpaired = new Set(callsOf(b))
  for (const keyOf of [({ seam, op, args }: Entry) => Json.canonical([seam, op, plain(args)]), Summary.call]) {
    const waiting = Map.groupBy(unpaired, (entry) => keyOf(entry))
    for (const entry of callsOf(a)) {
      const other = pairs.has(entry) ? undefined : waiting.get(keyOf(entry))?.shift()
      if (other && unpaired.delete(other)) pairs.set(entry, other)
    }
  }
  const calls = callsOf(a).flatMap((entry): Array<Change> => {
    const [call, other] = [Summary.call(entry), pairs.get(entry)]
    if (!other) return [{ kind: "unplayed", call, message: `Only the first makes the call ${call}` }]
    return [
      ...compare("changed", `A call differs at @: ${call}`, entry.args, other.args),
      ...compare("answer", `An answer differs at @: ${call}`, answerOf(entry), answerOf(other))
    ]
  })
  return [
    ...compare("input", "The input differs at @", inputOf(a), inputOf(b)),
    ...calls,
    ...Array.from(unpaired, Summary.call).map((call): Change => ({
      kind: "new",
      call,
      message: `Only the second makes the call ${call}`
    })),
    ...OutcomeDifferences.find(a.outcome, b.outcome, { acrossRuntimes: true, withoutSecrets })
  ]
}
