/** How the calls of a replay differ from the recorded ones. */
import type { Entry } from "../cassette/Cassette.ts"
import * as Json from "../cassette/Json.ts"
import * as Summary from "../cassette/Summary.ts"
import type { Miss, Stuck, Tape } from "../kernel/Tape.ts"
import type { Difference } from "./Report.ts"

/** Finding the nearest recording reads them all, so it is done for the first few misses only. */
const maxExplained = 20

export const warmCache =
  "If the code has not changed, the likely cause is an in-process cache that was warm in production and is empty here. Put it behind a seam."

export const otherCryptography = (runtime: string): string =>
  `This was recorded on ${runtime}, where a library may pick another crypto API. Replay it there, or make the library use one API everywhere.`

const sharedStart = (a: string, b: string) => {
  let length = 0
  while (length < a.length && a[length] === b[length]) length++
  return length
}

const sqlOf = (args: Json.Json | undefined) =>
  Json.isObject(args) && typeof args["sql"] === "string" ? args["sql"] : undefined

/** Two statements with another verb or table are two calls, not one that changed. */
const subject = (args: Json.Json | undefined) =>
  /^\W*(\w+)(?:\s+into|.*?\sfrom)?\s+([\w."`]+)/is
    .exec(sqlOf(args) ?? "")
    ?.slice(1)
    .join(" ")
    .toLowerCase()

/** The recorded call that `miss` is most like, with the places where they differ. */
export const nearest = (
  tape: Tape,
  miss: Miss,
  isCandidate: (entry: Entry) => boolean
): { readonly entry: Entry; readonly changes: Array<Json.Change> } | undefined => {
  const identity = (args: Json.Json | undefined) => tape.matcher.identity(miss.operation, args, false)
  const [actual, label, about] = [identity(miss.call.args), Summary.call(miss.call), subject(miss.call.args)]
  return tape.matcher
    .entriesOf(miss.operation)
    .filter((entry) => isCandidate(entry) && subject(entry.args) === about)
    .map((entry) => ({
      entry,
      changes: Array.from(Json.changes(identity(entry.args), actual)),
      likeness: sharedStart(Summary.call(entry), label)
    }))
    .filter(({ changes }) => changes.length > 0)
    .toSorted((a, b) => b.likeness - a.likeness || a.changes.length - b.changes.length)
    .at(0)
}

/** `nearestOfAll` also compares a miss with recordings that were played, or that may be left out. */
export const find = (tape: Tape, ledger: ReadonlyArray<Entry>, nearestOfAll = false): Array<Difference> => {
  const unplayed = new Set(tape.unplayed())
  if (unplayed.size === 0 && tape.misses.length === 0) return []
  const indexes = new Map(ledger.map((entry, index) => [entry, index]))
  const locate = (entry: Entry) => (indexes.has(entry) ? { entry: indexes.get(entry)! } : {})
  const seen = new Set<string>()

  const explain = (miss: Miss): Array<Difference> => {
    const call = Summary.call(miss.call)
    const key = `${miss.why} ${miss.call.seam}.${miss.call.op} ${Json.canonical(miss.call.args)}`
    if (seen.has(key)) return []
    seen.add(key)
    if (miss.why === "overread" || miss.call.seam === "request") {
      return [{ kind: "new", call, message: `The app read more than the recording did: ${call}` }]
    }
    if (miss.why === "exhausted") {
      return [
        {
          kind: "exhausted",
          call,
          message: `A call was made once too often. Its recording is exhausted, each answer already used: ${call}`
        }
      ]
    }
    const isCandidate = (entry: Entry) => nearestOfAll || unplayed.has(entry)
    const near = seen.size <= maxExplained ? nearest(tape, miss, isCandidate) : undefined
    if (!near) {
      return [{ kind: "new", call, message: `A call that is not in the cassette: ${call}` }]
    }
    unplayed.delete(near.entry)
    return near.changes.slice(0, 5).map(({ path, expected, actual }) => ({
      kind: "changed",
      call,
      ...locate(near.entry),
      path: Json.formatPath(path),
      message: `A call changed at ${Json.formatPath(path)}: ${path[0] === "sql" ? call.split(" ")[0] : Summary.excerpt(Summary.call(near.entry))}`,
      expected,
      actual
    }))
  }

  return [
    ...tape.misses.flatMap(explain),
    ...Array.from(unplayed, (entry): Difference => {
      const call = Summary.call(entry)
      const how = tape.abandoned.has(entry) ? "was cut off before its answer" : "was never made"
      return { kind: "unplayed", call, ...locate(entry), message: `A recorded call ${how}: ${call}` }
    })
  ]
}

export const stuck = ({ spinning, waitingFor }: Stuck, what: string): Difference => {
  const calls = Array.from(new Set(waitingFor.map(Summary.call)))
  const reason = spinning
    ? "A fiber kept yielding without making a call."
    : calls.length > 0
      ? `It was waiting for ${calls.slice(0, 5).join(", and for ")}`
      : "It was waiting for something that no seam answers."
  return { kind: "stuck", message: `The ${what} could not finish. ${reason}` }
}
