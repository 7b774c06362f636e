/** Joins what a test recorded with what its cassette keeps, and writes it. */
import * as Duration from "effect/Duration"
import type { Cassette, Entry } from "../cassette/Cassette.ts"
import * as Document from "../cassette/Document.ts"
import * as Stock from "../kernel/Stock.ts"
import * as Assemble from "../recorder/Assemble.ts"
import * as Redaction from "../redaction/Redaction.ts"
import type * as Deck from "./Deck.ts"
import * as Entries from "./Entries.ts"
import type { Plan } from "./Plan.ts"
import * as Shelf from "./Shelf.ts"

/** Each old entry stays in its place, or gives it to the one that replaces it. The other new ones follow. */
const merged = (plan: Plan, fresh: ReadonlyArray<Entry | undefined>, tape: Deck.Playing, lastOrder: number) => {
  const successors = new Map(tape.replacing.map((old, index) => [old, fresh[index]]))
  const kept = (entry: Entry): Entry => ({
    ...Entries.reordered(entry, (order) => tape.orders.get(order) ?? lastOrder + order),
    ...(Entries.isTraffic(entry) && { recordedAt: Entries.recordedAt(plan.old!, entry) })
  })
  return [
    ...Array.from(tape.originals.values(), (entry) => (plan.replaced.has(entry) ? successors.get(entry) : kept(entry))),
    ...fresh.filter((_entry, index) => tape.replacing[index] === undefined)
  ]
}

/** Adds what another process appended while this one was running. */
const withOthers = async ({ file, old }: Plan, own: Cassette): Promise<Cassette> => {
  const known = new Set([...old!.ledger, ...own.ledger].map(Entries.gist))
  const { ledger, redactions } = (await Shelf.read(file)) ?? own
  const others = ledger.filter((entry) => Entries.isTraffic(entry) && !known.has(Entries.gist(entry)))
  if (others.length === 0) return own
  const marks = new Set(own.redactions.map(({ mark }) => mark))
  return {
    ...own,
    ledger: [...own.ledger, ...others],
    redactions: [...own.redactions, ...redactions.filter(({ mark }) => !marks.has(mark))]
  }
}

/** When the traffic is the same as before, the old order, clock readings and random values still fit it. */
const withSmallDiff = ({ old }: Plan, next: Cassette): Cassette => {
  const gists = ({ ledger }: Cassette) => ledger.map(Entries.gist).join()
  if (!old || gists(old) !== gists(next)) return next
  return {
    ...next,
    ledger: old.ledger.map(({ recordedAt: _recordedAt, ...entry }) => entry),
    redactions: old.redactions
  }
}

export const save = async (plan: Plan, recording: Deck.Recording, tape: Deck.Playing | undefined): Promise<void> => {
  const { name, old, options } = plan
  const { beforeRecord = (entry) => entry, staleAfter, uploads } = options
  const input = { kind: "test", name } as const
  const raw = Assemble.cassette(recording, {
    id: name,
    input,
    outcome: {},
    startedAt: Stock.wallTime() - recording.elapsed(),
    duration: 0,
    uploads
  })
  const incomplete = Document.incompleteness(raw)
  if (incomplete) throw incomplete

  const fresh = raw.ledger
    .map((entry) => Entries.untimed(options.raw ? entry : Entries.decompressed(entry)))
    .map((entry) => (Entries.isTraffic(entry) ? beforeRecord(entry) : entry))
  const joined = (tape ? merged(plan, fresh, tape, recording.gate.order) : fresh).filter((entry) => entry !== undefined)
  const maxAge = staleAfter === undefined ? Infinity : Duration.toMillis(staleAfter)
  // For `cassette stale`, which does not run the test.
  const notes = maxAge < Infinity ? [{ kind: "annotation", at: 0, name: "staleAfter", value: maxAge } as const] : []
  const { traceId: _traceId, ...rest } = raw
  const whole = { ...rest, ledger: Entries.arranged(joined), notes, redactions: tape ? old!.redactions : [] }
  const safe = Redaction.redact(whole, options.redact, plan.env, old)
  await Shelf.update(plan.file, async () => (tape ? withOthers(plan, safe) : withSmallDiff(plan, safe)))
}
