/** A run that is being replayed. It answers from recorded entries or fails, and notes all that differs. */
import * as Cause from "effect/Cause"
import * as Exit from "effect/Exit"
import type * as Cassette from "../cassette/Cassette.ts"
import { Gauges } from "./Gauges.ts"
import * as Matcher from "./Matcher.ts"
import * as Misses from "./Misses.ts"
import type { Made, Miss } from "./Misses.ts"
import type * as Operation from "./Operation.ts"
import { Playback } from "./Playback.ts"
import * as Run from "./Run.ts"
import { Sequencer } from "./Sequencer.ts"

export { type Made, type Miss, Unrecorded } from "./Misses.ts"

export interface Stuck {
  readonly waitingFor: ReadonlyArray<Made>
  readonly spinning: boolean
}

export interface Options extends Matcher.Options {
  readonly id: string
  /** When the recorded run began. */
  readonly recordedAt: string
  /** When the recorded run gave its result. */
  readonly resultAt?: number | undefined
  readonly boot?: Run.Run | undefined
  /** How many milliseconds of silence make a replay stuck. */
  readonly patience?: number | undefined
  /** Answer whatever is awaited at once, as a test's calls need not follow the recording. */
  readonly anyOrder?: boolean | undefined
  /** A call without an answer waits instead of failing: at boot it may be a background worker's. */
  readonly missesWait?: boolean | undefined
  /** A call that matches one of these entries goes to `fallback` all the same. */
  readonly bypass?: ((entry: Cassette.Entry) => boolean) | undefined
  /** Gets the chance to answer a call that the entries cannot. */
  readonly fallback?:
    | ((op: Operation.Operation, args: unknown, miss: Miss) => Run.Call<any, any> | undefined)
    | undefined
}

/** A call that waits for its answer, which is delivered at most once. */
export class Wait<A, E> {
  readonly call: Made | undefined
  #deliver: Run.Deliver<A, E> | undefined
  readonly #all: Set<Wait<any, any>>

  constructor(call: Made | undefined, deliver: Run.Deliver<A, E>, all: Set<Wait<any, any>>) {
    this.call = call
    this.#deliver = deliver
    this.#all = all
    if (call) all.add(this)
  }

  get finished(): boolean {
    return this.#deliver === undefined
  }

  finish(exit: Exit.Exit<A, E>): void {
    const deliver = this.#deliver
    this.#deliver = undefined
    this.#all.delete(this)
    deliver?.(exit)
  }
}

export class Tape extends Run.Run {
  readonly offline = true
  readonly id: string
  readonly entries: ReadonlyArray<Cassette.Entry>
  readonly sequencer: Sequencer
  readonly matcher: Matcher.Matcher
  readonly misses: Array<Miss> = []
  /** The entries that were matched, in the order of the calls, with the arguments of this replay. */
  readonly played: Array<{ readonly entry: Cassette.Entry; readonly call: Made; readonly exact: boolean }> = []
  /** Entries whose recorded answer the app no longer waited for. */
  readonly abandoned = new Set<Cassette.Entry>()
  readonly onEnd: Array<() => void> = []
  readonly missesWait: boolean
  /** How many calls a fallback has yet to answer. */
  liveCalls = 0
  ended = false

  readonly #options: Options
  #gauges: Gauges | undefined
  readonly #waits = new Set<Wait<any, any>>()
  #holds = 0
  #hasResult = false

  constructor(entries: ReadonlyArray<Cassette.Entry>, options: Options) {
    super(options.boot)
    this.id = options.id
    this.entries = entries
    this.missesWait = options.missesWait === true
    this.#options = options
    this.matcher = new Matcher.Matcher(entries, options)
    this.sequencer = new Sequencer(this, ordersOf(entries), {
      lingers: !this.missesWait,
      inOrder: !options.anyOrder,
      patience: () => {
        if (this.liveCalls > 0) return Infinity
        return this.misses.length > 0 && !this.missesWait ? 100 : (options.patience ?? 1000)
      }
    })
  }

  begin<Args, A, E>(op: Operation.Operation<Args, A>, args: Args): Run.Call<A, E> {
    if (this.ended) return Misses.waiting(this, { seam: op.seam, op: op.name })
    const call = Misses.made(op, args)
    const found = this.matcher.take(op, call.args)
    if (found.entry && !this.#options.bypass?.(found.entry)) {
      this.played.push({ entry: found.entry, call, exact: found.exact })
      return new Playback(this, op, args, found.entry)
    }
    if (op.role === "event") return Misses.waiting(this)
    const why = !found.entry && found.exhausted ? "exhausted" : "new"
    const miss = { ...Misses.describe(this, op, call, why, args), bypassed: found.entry }
    const other = this.#options.fallback?.(op, args, miss)
    if (other) return Misses.borrowed(this, other)
    return op.role === "timer" ? Misses.timer(this, miss) : Misses.failing(this, miss)
  }

  read<Args, A>(op: Operation.Operation<Args, A>, args: Args, live: () => A): A {
    let result: Exit.Exit<A, unknown> | undefined
    const attempt: Run.Live<A, unknown> = (done) => {
      try {
        done(Exit.succeed(live()))
      } catch (error) {
        done(Exit.fail(error))
      }
    }
    const cancel = this.begin(op, args).answer(attempt, (exit) => (result ??= exit))
    if (result === undefined) {
      cancel()
      const miss = this.ended ? undefined : this.misses.at(-1)
      if (miss) miss.felt = true
      throw Misses.error(miss ?? { call: Misses.made(op, args), why: "new" })
    }
    if (result._tag === "Failure") throw Cause.squash(result.cause)
    return result.value
  }

  sample<A extends number | bigint>(gauge: Operation.Gauge<A>, _live: () => A): A {
    this.#gauges ??= new Gauges(this.matcher, this.#options.recordedAt)
    return this.#gauges.sample(gauge, this.sequencer.order, this.sequencer.now)
  }

  unsample(gauge: Operation.Gauge): void {
    this.#gauges?.unsample(gauge)
  }

  defer(task: () => void): void {
    this.sequencer.defer(task)
  }

  hold(work: PromiseLike<unknown>): void {
    const release = () => {
      this.#holds--
      this.sequencer.wake()
    }
    this.#holds++
    work.then(release, (error) => {
      this.fail(error)
      release()
    })
  }

  note(): void {}

  /** Told of each answer as it is handed over in its turn. */
  released(_order: number): void {}

  /**
   * Plays until `work` has settled and the run has gone quiet. Resolves with what the run was waiting for, if it
   * got stuck instead. `open` says that the recording, too, ended before its work did.
   */
  play(work: PromiseLike<unknown>, open = false): Promise<Stuck | undefined> {
    this.#hasResult = false
    const settle = () => void (this.#hasResult = true)
    this.hold(work.then(settle, settle))
    return new Promise((resolve) => {
      this.sequencer.onQuiet = (state) => {
        const done = this.liveCalls === 0 && (this.#holds === 0 || (open && this.#hasResult))
        const { anyOrder, missesWait } = this.#options
        const settled =
          state !== "idle" || anyOrder || missesWait || (this.#holds === 0 && this.unplayed().length === 0)
        if (done && settled && state !== "spinning") resolve(undefined)
        else if (state === "idle" || state === "graceOver") return true
        else resolve({ waitingFor: Array.from(this.#waits, (wait) => wait.call!), spinning: state === "spinning" })
        this.sequencer.onQuiet = undefined
        return false
      }
      this.sequencer.wake()
    })
  }

  /** Whether an answer that was recorded after the run's result, at `at`, would now come before it. */
  precedesResult(at: number): boolean {
    return !this.responded && !this.#hasResult && Math.floor(at) > (this.#options.resultAt ?? Infinity)
  }

  /** The calls that the app had to make, and did not make or did not wait for. */
  unplayed(): Array<Cassette.Entry> {
    return this.entries.filter((entry) => !entry.ambient && (!this.matcher.isTaken(entry) || this.abandoned.has(entry)))
  }

  /** Interrupts every call that waits, and every later one, so that the app's layers can close. */
  end(): void {
    this.ended = true
    for (const task of this.onEnd.splice(0)) task()
    for (const wait of this.#waits) wait.finish(Exit.interrupt())
  }

  /** Without `call`, the run does not wait for it, and its end leaves it alone. */
  wait<A, E>(call: Made | undefined, deliver: Run.Deliver<A, E>): Wait<A, E> {
    const wait = new Wait(call, deliver, this.#waits)
    if (this.ended) this.defer(() => wait.finish(Exit.interrupt()))
    return wait
  }

  cutOff(entry: Cassette.Entry): void {
    if (!this.ended) this.abandoned.add(entry)
  }
}

const ordersOf = (entries: ReadonlyArray<Cassette.Entry>) => {
  const orders: Array<number> = []
  const add = (turn: Cassette.Answer | undefined) => turn?.order !== undefined && orders.push(turn.order)
  for (const entry of entries) {
    add(entry)
    entry.stream?.chunks?.forEach(add)
    add(entry.stream?.end)
  }
  return orders
}
