/** The calls that may not go live while a test replays some entries and records others. */
import type { Cassette, Entry } from "../cassette/Cassette.ts"
import * as Json from "../cassette/Json.ts"
import type { Made, Tape } from "../kernel/Tape.ts"
import * as Redaction from "../redaction/Redaction.ts"
import * as Entries from "./Entries.ts"

/** What a call is addressed to, whatever values it carries. */
const targetOf = (call: Made) => {
  const { method, sql } = Json.isObject(call.args) ? call.args : ({} as Json.JsonObject)
  const url = Entries.urlOf(call)
  return JSON.stringify([call.seam, call.op, method, sql, url?.host, url?.pathname])
}

/** Whether a call without an answer seems to be a locked one that has changed. */
export const isLocked = (tape: Tape, call: Made, isReplaced: (entry: Entry) => boolean): boolean => {
  if (!tape.entries.some((entry) => entry.locked)) return false
  const [target, host] = [targetOf(call), Entries.urlOf(call)?.host]
  const alike = tape.entries.filter((entry) => targetOf(entry) === target)
  const isOpen = (entry: Entry) => !tape.matcher.isTaken(entry)
  if (alike.length > 0) return alike.some(({ locked }) => locked) && !alike.filter(isOpen).some(isReplaced)
  const atHost = tape.entries.filter((entry) => host && Entries.urlOf(entry)?.host === host)
  return atHost.some(isOpen) && atHost.every(({ locked }) => locked)
}

/** Whether a call holds a stand-in from one that was replayed. Redaction finds it in any encoding, and leaves it as it is. */
export const holdsStandIn = (tape: Tape, call: Made, old: Cassette, rules: Redaction.Rules = {}): boolean => {
  const marks = new Set(old.redactions.flatMap(({ mark }) => mark ?? []))
  if (marks.size === 0) return false
  const ledger: Array<Entry> = [{ ...call, start: 0 }, ...tape.played.map(({ entry }) => entry)]
  const { secret = [], mask = [], hash = [], allow } = rules
  const { redactions } = Redaction.redact(
    { ...old, ledger, redactions: old.redactions.map((found) => ({ ...found, at: "" })) },
    { allow, secret: [...secret, ...mask, ...hash] }
  )
  const [sent, replayed] = [new Set<string>(), new Set<string>()]
  for (const { at, mark = "" } of redactions) {
    const index = /^ledger\[(\d+)/.exec(at)?.[1]
    // A random draw alone is no harm: the service has never seen its real value.
    if (index && marks.has(mark) && Entries.isTraffic(ledger[Number(index)]!))
      (index === "0" ? sent : replayed).add(mark)
  }
  return !sent.isDisjointFrom(replayed)
}
