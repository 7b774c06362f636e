/** What the commands `stale`, `lock` and `unlock` do to the cassettes of tests. */
import { access } from "node:fs/promises"
import type { Cassette, Entry } from "../cassette/Cassette.ts"
import * as Document from "../cassette/Document.ts"
import * as Summary from "../cassette/Summary.ts"
import * as Corpus from "../stores/Corpus.ts"
import * as Entries from "./Entries.ts"
import * as Plan from "./Plan.ts"
import * as Shelf from "./Shelf.ts"

export interface Listed {
  readonly file: string
  /** Its index in the cassette's `ledger`. */
  readonly entry: number
  readonly call: string
  readonly recordedAt: string
  readonly locked: boolean
}

const list = (file: string, cassette: Cassette, chosen: ReadonlySet<Entry>): Array<Listed> =>
  cassette.ledger.flatMap((entry, index) =>
    chosen.has(entry)
      ? {
          file,
          entry: index,
          call: Summary.call(entry),
          recordedAt: Entries.recordedAt(cassette, entry),
          locked: entry.locked === true
        }
      : []
  )

/** Without `maxAge`, each cassette is held to the `staleAfter` that it was recorded with. */
export const stale = async (paths: ReadonlyArray<string>, maxAge?: number): Promise<Array<Listed>> => {
  const found: Array<Listed> = []
  for (const file of await Corpus.files(paths)) {
    const cassette = await Corpus.readEdited(file)
    const limit = maxAge ?? cassette.notes.find(({ name }) => name === "staleAfter")?.value
    if (cassette.input.kind !== "test" || typeof limit !== "number") continue
    found.push(...list(file, cassette, new Set(Entries.stale(cassette, limit, Date.now()))))
  }
  return found
}

export interface Choice {
  readonly entries?: ReadonlyArray<number> | undefined
  readonly hosts?: ReadonlyArray<string> | undefined
}

/** Gives the entries that were chosen. It changes nothing, and rejects, when a choice names none. */
export const setLocked = async (file: string, locked: boolean, { entries, hosts }: Choice): Promise<Array<Listed>> => {
  const refuse = (why: string) => new Document.Refused({ message: `${file} ${why}.` })
  let listed: Array<Listed> = []
  await access(file)
  await Shelf.update(file, async () => {
    const cassette = await Shelf.read(file)
    if (cassette?.input.kind !== "test") throw refuse("was not recorded by TestCassette, so it is never recorded again")
    const isChosen = (entry: Entry, index: number) =>
      Entries.isTraffic(entry) &&
      (entries?.includes(index) ?? true) &&
      (!hosts || Plan.isAt(Entries.urlOf(entry), hosts))
    const chosen = new Set(cassette.ledger.filter(isChosen))
    if (chosen.size < (new Set(entries).size || 1)) throw refuse("has no such call")
    listed = list(file, cassette, chosen).map((item) => ({ ...item, locked }))
    const set = ({ locked: _locked, ...entry }: Entry): Entry => ({ ...entry, ...(locked && { locked }) })
    return { ...cassette, ledger: cassette.ledger.map((entry) => (chosen.has(entry) ? set(entry) : entry)) }
  })
  return listed
}
