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

/** What another process appended while this one was running. */
const appendedMeanwhile = async ({ file, old }: Plan, own: ReadonlyArray<Entry>) => {
  const known = new Set([...(old?.ledger ?? []), ...own].map(Entries.gist))
  const current = await Shelf.read(file)
  return (current?.ledger ?? []).filter((entry) => Entries.isTraffic(entry) && !known.has(Entries.gist(entry)))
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
  const { traceId: _traceId, ...rest } = raw
  const joined: Cassette = {
    ...rest,
    ledger: (tape ? merged(plan, fresh, tape, recording.gate.order) : fresh).filter((entry) => entry !== undefined),
    notes: [],
    redactions: tape ? old!.redactions : []
  }
  const safe = Redaction.redact(joined, options.redact ?? {}, plan.env, old)
  const maxAge = staleAfter === undefined ? Infinity : Duration.toMillis(staleAfter)
  await Shelf.update(plan.file, async () => ({
    ...safe,
    ledger: Entries.settled(
      [...safe.ledger, ...(tape ? await appendedMeanwhile(plan, safe.ledger) : [])],
      old?.ledger ?? [],
      !tape
    ),
    // For `cassette stale`, which does not run the test.
    notes: maxAge < Infinity ? [{ kind: "annotation", at: 0, name: "staleAfter", value: maxAge }] : []
  }))
}
