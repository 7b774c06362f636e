/** The log lines and annotations of a recording run. They have a budget of their own, so they never cut its calls off. */
import type * as Cassette from "../cassette/Cassette.ts"
import * as Value from "../cassette/Value.ts"
import { round } from "./Line.ts"
import * as Snapshot from "./Snapshot.ts"

const maxBytes = 256 * 1024

export class Notes {
  readonly #budget: Snapshot.Budget = { left: maxBytes }
  readonly #notes: Array<Omit<Cassette.Note, "value"> & { readonly value: unknown }> = []

  add(kind: Cassette.Note["kind"], at: number, name: string, given: unknown): void {
    if (this.#isFull) return
    let value: unknown
    try {
      value = Snapshot.take(given, this.#budget)
    } catch (error) {
      value = `(unreadable: ${String(error)})`
    }
    if (!this.#isFull) this.#notes.push({ kind, at: round(at), name, value })
  }

  encoded(): Array<Cassette.Note> {
    return this.#notes.map((note) => ({ ...note, value: Value.encode(note.value) }))
  }

  omitted(): Array<Cassette.Omission> {
    return this.#isFull ? [{ what: "The rest of the log", why: `it passed ${maxBytes} bytes` }] : []
  }

  get #isFull() {
    return this.#budget.left < 0
  }
}
