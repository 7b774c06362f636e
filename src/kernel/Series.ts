/** What one clock has told a recording run. A run reads few clocks, so their series form a chain. */
import type { Entry } from "../cassette/Cassette.ts"
import { round } from "./Line.ts"
import type { Gauge, Reading } from "./Operation.ts"

export class Series {
  readonly #gauge: Gauge
  readonly #start: number
  readonly #earlier: Series | undefined
  readonly #readings: Array<Reading<number | bigint>> = []

  constructor(gauge: Gauge, start: number, earlier: Series | undefined) {
    this.#gauge = gauge
    this.#start = start
    this.#earlier = earlier
  }

  of(gauge: Gauge): Series | undefined {
    return this.#gauge === gauge ? this : this.#earlier?.of(gauge)
  }

  /** False for a repeat of the last reading, which takes no room. */
  add(value: number | bigint, after: number): boolean {
    const last = this.#readings.at(-1)
    const isRepeat = last !== undefined && last[1] === after && last[0] === value
    if (isRepeat) last[2]++
    else this.#readings.push([value, after, 1])
    return !isRepeat
  }

  takeBack(): void {
    const last = this.#readings.at(-1)
    if (last && --last[2] === 0) this.#readings.pop()
  }

  toEntries(): Array<Entry> {
    const { seam, name: op } = this.#gauge
    const value = this.#readings.map(([read, ...rest]) => [typeof read === "bigint" ? String(read) : read, ...rest])
    const own: Array<Entry> = value.length > 0 ? [{ seam, op, value, start: round(this.#start), ambient: true }] : []
    return [...(this.#earlier?.toEntries() ?? []), ...own]
  }
}
