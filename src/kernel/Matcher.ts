/** Finds the recorded entry for a call: by content, then by occurrence. Never "the next entry". */
import type { Entry } from "../cassette/Cassette.ts"
import * as Json from "../cassette/Json.ts"
import type { Match, Operation } from "./Operation.ts"

export interface Options {
  readonly match?: Match | undefined
  /** Blanks the secrets that the app makes itself. Asked only when no entry matches exactly. */
  readonly withoutSecrets?: ((identity: Json.Json, isReplay: true) => Json.Json) | undefined
  /** Every entry may be played again. */
  readonly repeat?: boolean | undefined
}

export type Found =
  | { readonly entry: Entry; readonly exact: boolean }
  | { readonly entry?: undefined; readonly exhausted: boolean }

/** Calls, in the order in which they were made. */
interface Turns {
  readonly entries: Array<Entry>
  next: number
}

export class Matcher {
  readonly #options: Options
  readonly #byOperation = new Map<string, Turns>()
  // Keys are worked out on first use and never stored, so the rules can change after recording.
  readonly #indexes = new Map<string, Map<string, Turns>>()
  readonly #taken = new Map<Entry, number>()

  constructor(entries: ReadonlyArray<Entry>, options: Options) {
    this.#options = options
    for (const [name, group] of Map.groupBy(entries, (entry) => `${entry.seam}.${entry.op}`)) {
      this.#byOperation.set(name, { entries: group, next: 0 })
    }
  }

  entriesOf(op: { readonly seam: string; readonly name: string }): ReadonlyArray<Entry> {
    return this.#byOperation.get(`${op.seam}.${op.name}`)?.entries ?? []
  }

  isTaken(entry: Entry): boolean {
    return this.#taken.has(entry)
  }

  /** What identifies a call with these stored arguments. */
  identity(op: Operation, args: Json.Json | undefined, exact = true): Json.Json {
    const { match = {}, withoutSecrets } = this.#options
    const own = op.identify && args !== undefined ? op.identify(args, match) : (args ?? null)
    const identity = match.identify ? match.identify(own, { seam: op.seam, op: op.name, args: args ?? null }) : own
    return exact || !withoutSecrets ? identity : withoutSecrets(identity, true)
  }

  take(op: Operation, args: Json.Json | undefined): Found {
    // Most calls are the very one that is due. It is the first among its equals too, so no key is needed.
    const all = this.#byOperation.get(`${op.seam}.${op.name}`)
    const due = all && this.#firstUnspent(all)
    if (due && Json.equals(due.args, args)) return this.#spend(due, true)

    let exhausted = false
    for (const exact of this.#options.withoutSecrets ? [true, false] : [true]) {
      const turns = this.#index(op, exact).get(Json.canonical(this.identity(op, args, exact)))
      if (turns === undefined) continue
      const entry = this.#firstUnspent(turns) ?? this.#repeatable(op, turns)
      if (entry) return this.#spend(entry, exact)
      exhausted = true
    }
    return { exhausted }
  }

  #spend(entry: Entry, exact: boolean): Found {
    this.#taken.set(entry, (this.#taken.get(entry) ?? 0) + 1)
    return { entry, exact }
  }

  #firstUnspent(turns: Turns) {
    const { entries } = turns
    const isSpent = (entry: Entry | undefined) => entry && (this.#taken.get(entry) ?? 0) >= (entry.times ?? 1)
    while (isSpent(entries[turns.next])) turns.next++
    return entries[turns.next]
  }

  #repeatable(op: Operation, { entries }: Turns) {
    return this.#options.repeat || op.role === "lookup" ? entries.at(-1) : entries.findLast((entry) => entry.repeat)
  }

  #index(op: Operation, exact: boolean) {
    const name = `${exact} ${op.seam}.${op.name}`
    let index = this.#indexes.get(name)
    if (index === undefined) {
      const groups = Map.groupBy(this.entriesOf(op), (entry) => Json.canonical(this.identity(op, entry.args, exact)))
      index = new Map(Array.from(groups, ([key, entries]) => [key, { entries, next: 0 }]))
      this.#indexes.set(name, index)
    }
    return index
  }
}
