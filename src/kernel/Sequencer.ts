/**
 * The gate's other half. It runs a replay's tasks until none is left, lets a turn pass, and releases the
 * earliest answer that is awaited. Time is virtual: it jumps to each answer.
 */
import * as Run from "./Run.ts"
import * as Stock from "./Stock.ts"

/** An answer that is awaited, with its place in the recording. */
interface Awaited {
  readonly at: number
  readonly order: number
  readonly step?: number | undefined
  /** Whether it should still wait for the run's result, which may hang on work that no seam sees. */
  readonly isEarly?: (() => boolean) | undefined
  release: (() => void) | undefined
}

interface Alarm {
  readonly at: number
  /** The recording has this timer, and it did not fire there. */
  readonly lastResort: boolean
  readonly fire: () => void
}

/** More tasks than this without an answer is a fiber that spins. */
const maxSpin = 200_000
const maxAlarms = 1000

// Real time is counted in ticks, so that a pause at a breakpoint is one tick however long it lasts.
const tickMillis = 5
/** How long work that no seam sees, such as reading a file, may delay a call that is due. */
export const graceMillis = 50

export interface Options {
  /** Milliseconds of silence after which the run is stuck. */
  readonly patience: () => number
  /** Wait briefly for a call that is due before answering a later one. */
  readonly inOrder: boolean
  /** Work that no seam sees gets one more turn before the run counts as quiet. */
  readonly lingers: boolean
}

export class Sequencer {
  now = 0
  /** The order of the latest answer. */
  order = 0
  /** The first answer that had to be released ahead of an earlier one, and that earlier one. */
  overtaking: readonly [released: number, due: number] | undefined
  /** Called whenever nothing can be released. Returns whether the replay still has anything to wait for. */
  onQuiet: ((state: "idle" | "graceOver" | "stuck" | "spinning") => boolean) | undefined

  readonly #run: Run.Run
  readonly #options: Options
  readonly #orders: ReadonlyArray<number>
  readonly #passed = new Set<number>()
  #due = 0
  /** Latest first, so that the next answer is popped. */
  readonly #awaited: Array<Awaited> = []
  readonly #alarms = new Set<Alarm>()
  #alarmsFired = 0
  #tasks: Array<() => void> = []
  #nextTask = 0
  #steps = 0
  #spin = 0
  #armed = false
  #cancelTick: (() => void) | undefined
  #stopped = false
  #impatient = false

  constructor(run: Run.Run, orders: Array<number>, options: Options) {
    this.#run = run
    this.#orders = orders.toSorted((a, b) => a - b)
    this.#options = options
  }

  defer(task: () => void): void {
    this.#tasks.push(task)
    this.wake()
  }

  /** Returns how to stop waiting. */
  await(awaited: Awaited): () => void {
    let low = 0
    for (let high = this.#awaited.length; low < high;) {
      const middle = (low + high) >> 1
      if (this.#awaited[middle]!.order > awaited.order) low = middle + 1
      else high = middle
    }
    this.#awaited.splice(low, 0, awaited)
    this.wake()
    return () => {
      awaited.release = undefined
      this.skip(awaited.order)
    }
  }

  /** Nothing will wait for this answer. */
  skip(order: number): void {
    this.#passed.add(order)
  }

  /** A timer that has no answer on the tape. Returns how to cancel it. */
  alarm(millis: number, lastResort: boolean, fire: () => void): () => void {
    const alarm = { at: this.now + millis, lastResort, fire }
    this.#alarms.add(alarm)
    this.wake()
    return () => void this.#alarms.delete(alarm)
  }

  wake(): void {
    this.#cancelTick?.()
    this.#cancelTick = undefined
    if (this.#armed || this.#stopped) return
    this.#armed = true
    // A whole turn of the event loop for each step, or work that no seam sees would fall behind the answers.
    Stock.immediately(this.#step)
  }

  stop(): void {
    this.#stopped = true
    this.wake()
  }

  readonly #step = () => {
    this.#armed = false
    if (!this.#options.lingers) return this.#turn(0)
    if (this.#stopped || this.#act(0)) return
    this.#armed = true
    Stock.immediately(() => {
      this.#armed = false
      this.#turn(0)
    })
  }

  /** Whether there was something to do. */
  #act(silence: number) {
    const action = this.#choose(silence)
    if (action === undefined) return false
    this.wake()
    try {
      Run.within(this.#run, action)
    } catch (error) {
      // The app's own callbacks are guarded, so a seam could not make sense of its entry.
      this.#run.refusal ??= `A recorded answer cannot be played: ${String(error)}`
    }
    return true
  }

  #turn(silence: number) {
    if (this.#stopped || this.#act(silence)) return
    const spinning = this.#nextTask < this.#tasks.length
    const stuck = silence >= this.#options.patience()
    const state = spinning ? "spinning" : stuck ? "stuck" : silence >= graceMillis ? "graceOver" : "idle"
    const blocked = this.#awaited.length > 0 || this.#earliestAlarm(false) !== undefined
    if ((blocked && !spinning) || this.onQuiet?.(state)) {
      this.#cancelTick = Stock.after(tickMillis, () => this.#turn(silence + tickMillis))
    }
  }

  #choose(silence: number): (() => void) | undefined {
    while (this.#awaited.length > 0 && !this.#awaited.at(-1)!.release) this.#awaited.pop()
    while (this.#passed.has(this.#orders[this.#due]!)) this.#due++
    const next = this.#awaited.at(-1)
    const due = this.#orders[this.#due] ?? Infinity

    const busy = this.#nextTask < this.#tasks.length
    const step = next?.step
    if (busy && (step === undefined ? this.#spin < maxSpin : this.#steps < step)) return this.#takeTask()
    // Time stands still while `cassette update` waits for a live answer.
    if (!busy && this.#options.inOrder && this.#options.patience() === Infinity) return undefined

    const graceOver = busy || silence >= graceMillis
    const isStuck = this.onQuiet !== undefined && !next && (busy || silence >= this.#options.patience())
    const alarm = this.#earliestAlarm(isStuck)
    if (alarm && (next ? alarm.at < next.at : graceOver)) return this.#ring(alarm)
    if (next === undefined) return undefined
    if (!this.#impatient && next.isEarly?.()) {
      if (!busy && silence < this.#options.patience()) return undefined
      this.#impatient = true
    }
    if (next.order > due) {
      if (this.#options.inOrder && !this.overtaking && !graceOver) return undefined
      this.overtaking ??= [next.order, due]
    }
    this.#awaited.pop()
    this.#passed.add(next.order)
    this.#spin = 0
    this.order = next.order
    this.now = Math.max(this.now, next.at)
    return next.release
  }

  #takeTask() {
    const task = this.#tasks[this.#nextTask++]
    if (this.#nextTask > 1024 || this.#nextTask === this.#tasks.length) {
      this.#tasks = this.#tasks.slice(this.#nextTask)
      this.#nextTask = 0
    }
    this.#steps++
    this.#spin++
    return task
  }

  #earliestAlarm(lastResort: boolean) {
    let earliest: Alarm | undefined
    if (this.#alarmsFired >= maxAlarms) return earliest
    for (const alarm of this.#alarms) {
      if ((lastResort || !alarm.lastResort) && alarm.at < (earliest?.at ?? Infinity)) earliest = alarm
    }
    return earliest
  }

  #ring(alarm: Alarm) {
    this.#alarms.delete(alarm)
    this.#alarmsFired++
    this.now = Math.max(this.now, alarm.at)
    return alarm.fire
  }
}
