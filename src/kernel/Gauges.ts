/**
 * Plays clock readings. Each gauge has its own sequence, which starts afresh at every answer and repeats its
 * last value when it runs out, so that one read more or less cannot shift the others.
 */
import type { Matcher } from "./Matcher.ts"
import type { Gauge, Reading } from "./Operation.ts"

/** Past this many, each further reading is a millisecond later, or a loop that waits for the clock would never end. */
const maxRepeats = 10_000

interface Cursor {
  readonly byAnswer: Map<number, Array<Reading>>
  readonly estimate: (now: number) => number | bigint
  after: number
  index: number
  /** How often the reading at `index` has been played. */
  times: number
  last: number | bigint | undefined
}

export class Gauges {
  readonly #cursors = new Map<Gauge, Cursor>()
  readonly #matcher: Matcher
  readonly #recordedAt: string

  constructor(matcher: Matcher, recordedAt: string) {
    this.#matcher = matcher
    this.#recordedAt = recordedAt
  }

  sample<A extends number | bigint>(gauge: Gauge<A>, after: number, now: number): A {
    const cursor = this.#cursors.get(gauge) ?? this.#open(gauge)
    if (cursor.after !== after) {
      cursor.after = after
      cursor.index = cursor.times = 0
    }
    const readings = cursor.byAnswer.get(after)
    if (readings === undefined) {
      const estimate = cursor.estimate(now + Math.max(0, ++cursor.times - maxRepeats))
      return (cursor.last = cursor.last !== undefined && cursor.last > estimate ? cursor.last : estimate) as A
    }
    if (cursor.times >= readings[cursor.index]![2] && cursor.index + 1 < readings.length) {
      cursor.index++
      cursor.times = 0
    }
    const reading = readings[cursor.index]!
    const excess = ++cursor.times - reading[2] - maxRepeats
    return (cursor.last = valueOf(reading) + gauge.fromMillis(Math.max(0, excess))) as A
  }

  unsample(gauge: Gauge): void {
    const cursor = this.#cursors.get(gauge)
    if (cursor && cursor.times > 0) cursor.times--
  }

  #open(gauge: Gauge): Cursor {
    const entry = this.#matcher.entriesOf(gauge)[0]
    const readings = (entry?.value ?? []) as unknown as Array<Reading>
    const first = readings[0]
    const cursor: Cursor = {
      byAnswer: Map.groupBy(readings, (reading) => reading[1]),
      estimate: (now) =>
        entry && first
          ? valueOf(first) + gauge.fromMillis(Math.max(0, now - entry.start))
          : gauge.fromMillis((gauge.wall ? Date.parse(this.#recordedAt) : 0) + now),
      after: 0,
      index: 0,
      times: 0,
      last: undefined
    }
    this.#cursors.set(gauge, cursor)
    return cursor
  }
}

const valueOf = ([value]: Reading): any => (typeof value === "string" ? BigInt(value) : value)
