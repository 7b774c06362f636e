/** What went wrong in production. A cassette remembers it through every update, so that a test can tell if it is back. */
import type { Cassette, Outcome } from "../cassette/Cassette.ts"
import * as Json from "../cassette/Json.ts"
import * as Summary from "../cassette/Summary.ts"
import type { Report } from "./Report.ts"

const noteName = "before the first update"

/** Such as `500 TypeError`. The message is left out: it changes with the runtime, and with a variable's name. */
const failureOf = (outcome: Outcome): string | null => {
  const [status, { error }] = [Summary.status({ outcome }), outcome]
  // An error behind a 4xx is how a framework says no.
  if (status < 500 && (error === undefined || status >= 400)) return null
  const name = Json.isObject(error) ? (error["_tag"] ?? error["name"]) : undefined
  return typeof name === "string" ? `${status} ${name}` : `${status}`
}

/** An error that names its own status, as `HTTPException` does, or a tagged one that the app turns into another 5xx than 500. */
const isMeant = ({ error, response }: Outcome) => {
  const fields = Json.isObject(error) ? error["value"] : undefined
  if (!response || !Json.isObject(fields)) return false
  return fields["status"] === response.status || (response.status > 500 && "_tag" in fields)
}

/** The error that makes `outcome` a failure, unless the app plainly meant it. */
export const crash = (outcome: Outcome): string | undefined =>
  outcome.error === undefined || failureOf(outcome) === null || isMeant(outcome)
    ? undefined
    : Summary.excerpt(Summary.error(outcome.error))

const remembered = ({ notes }: Cassette) => notes.find(({ kind, name }) => kind === "annotation" && name === noteName)

/** The notes for an update of `cassette`. */
export const remember = (cassette: Cassette): Cassette["notes"] =>
  remembered(cassette)
    ? cassette.notes
    : [
        ...cassette.notes,
        { kind: "annotation", at: cassette.duration, name: noteName, value: failureOf(cassette.outcome) }
      ]

/** Why `report` does not show that the cassette's bug is fixed, if it does not. */
export const whyNotFixed = (cassette: Cassette, { verdict, actual }: Report, file?: string): string | undefined => {
  if (actual === null) return "The cassette cannot be replayed."
  const note = remembered(cassette)
  const [before, now] = [note ? note.value : failureOf(cassette.outcome), failureOf(actual)]
  if (verdict === "reproduced") {
    if (!note || (now !== null && now === before)) return "The bug still reproduces."
    const error = crash(actual)
    return error === undefined ? undefined : `It still fails, with another error: ${error}`
  }
  if (note) {
    return now !== null && now === before ? "The bug is back." : "The code no longer does what was pinned as the fix."
  }
  // Every call was answered by production and the failure is gone, so there is nothing that the user has to accept.
  if (verdict === "mismatch" && before !== null && now === null) return undefined
  return `The code has changed. If this is the fix, accept it with \`cassette update ${file ?? "FILE"}\`.`
}
