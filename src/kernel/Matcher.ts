/** Finds the recorded entry for a call: by content, then by occurrence. Never "the next entry". */
import type { Entry } from "../cassette/Cassette.ts"
import * as Json from "../cassette/Json.ts"
import type { Match, Operation } from "./Operation.ts"

export interface Options {
  readonly match?: Match | undefined
  /** Blanks the secrets that the app makes itself. Asked only when no entry matches exactly. */
  readonly withoutSecrets?: ((identity: Json.Json, isReplay: true) => Json.Json) | undefined
}

export type Found =
  | { readonly entry: Entry; readonly exact: boolean }
  | { readonly entry?: undefined; readonly exhausted: boolean }

/** Calls, in the order in which they were made. */
interface Turns {
  readonly entries: Array<Entry>
  next: number
}

/** The calls of one operation. Keys are worked out on first use and never stored, so the rules can change after recording. */
interface Calls extends Turns {
  byIdentity?: Map<string, Turns>
  withoutSecrets?: Map<string, Turns>
}

export class Matcher {
  readonly #options: Options
  /** By seam, then by operation. */
  readonly #calls = new Map<string, Map<string, Calls>>()
  readonly #taken = new Map<Entry, number>()

  constructor(entries: ReadonlyArray<Entry>, options: Options) {
    this.#options = options
    for (const entry of entries) {
      let seam = this.#calls.get(entry.seam)
      if (seam === undefined) this.#calls.set(entry.seam, (seam = new Map()))
      const calls = seam.get(entry.op)
      if (calls) calls.entries.push(entry)
      else seam.set(entry.op, { entries: [entry], next: 0 })
    }
  }

  entriesOf(op: { readonly seam: string; readonly name: string }): ReadonlyArray<Entry> {
    return this.#calls.get(op.seam)?.get(op.name)?.entries ?? []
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
    const calls = this.#calls.get(op.seam)?.get(op.name)
    if (calls === undefined) return { exhausted: false }
    // Most calls are the very one that is due. It is the first among its equals too, so no key is needed.
    const due = this.#firstUnspent(calls)
    if (due && Json.equals(due.args, args)) return this.#spend(due, true)

    let exhausted = false
    for (const exact of this.#options.withoutSecrets ? [true, false] : [true]) {
      const index = (calls[exact ? "byIdentity" : "withoutSecrets"] ??= this.#index(op, calls, exact))
      const turns = index.get(Json.canonical(this.identity(op, args, exact)))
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
    let entry = turns.entries[turns.next]
    while (entry && (this.#taken.get(entry) ?? 0) >= (entry.times ?? 1)) entry = turns.entries[++turns.next]
    return entry
  }

  #repeatable(op: Operation, { entries }: Turns) {
    return op.role === "lookup" ? entries.at(-1) : entries.findLast((entry) => entry.repeat)
  }

  #index(op: Operation, calls: Calls, exact: boolean): Map<string, Turns> {
    const groups = Map.groupBy(calls.entries, (entry) => Json.canonical(this.identity(op, entry.args, exact)))
    return new Map(Array.from(groups, ([key, entries]) => [key, { entries, next: 0 }]))
  }
}
