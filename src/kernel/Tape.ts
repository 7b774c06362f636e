/** A run that is being replayed. It answers from recorded entries or fails, and notes all that differs. */
import * as Cause from "effect/Cause"
import * as Data from "effect/Data"
import * as Exit from "effect/Exit"
import type * as Cassette from "../cassette/Cassette.ts"
import * as Summary from "../cassette/Summary.ts"
import * as Value from "../cassette/Value.ts"
import { Gauges } from "./Gauges.ts"
import * as Matcher from "./Matcher.ts"
import * as Operation from "./Operation.ts"
import { Playback } from "./Playback.ts"
import * as Run from "./Run.ts"
import { Sequencer } from "./Sequencer.ts"

/** The app made a call that the cassette cannot answer. */
export class Unrecorded extends Data.TaggedError("Unrecorded")<{ readonly message: string }> {}

export type Made = Pick<Cassette.Entry, "seam" | "op" | "args">

export interface Miss {
  readonly call: Made
  readonly operation: Operation.Operation
  /** `new`: no such call. `exhausted`: once too often. `overread`: more of a stream than was recorded. */
  readonly why: "new" | "exhausted" | "overread"
  /** The arguments as the app gave them. */
  readonly args?: unknown
  /** The order of the last answer before it, and the virtual time. */
  readonly after: number
  readonly at: number
  /** The app has felt it, although misses were meant to wait. */
  felt?: boolean
  /** The entry that matched, and that `bypass` set aside. */
  readonly bypassed?: Cassette.Entry | undefined
}

export interface Stuck {
  readonly waitingFor: ReadonlyArray<Made>
  readonly spinning: boolean
}

export interface Options extends Matcher.Options {
  readonly id: string
  /** When the recorded run began, in milliseconds since the epoch. */
  readonly startedAt: number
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

/** After this many misses, calls stop failing and wait, which ends a loop that retries for ever. */
const maxMisses = 100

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

  readonly #options: Options
  readonly #gauges: Gauges
  readonly #waits = new Set<{ readonly call: Made; finish(exit: Exit.Exit<never>): void }>()
  #liveCalls = 0
  #holds = 0
  #ended = false
  #hasResult = false

  constructor(entries: ReadonlyArray<Cassette.Entry>, options: Options) {
    super(options.boot)
    this.id = options.id
    this.entries = entries
    this.#options = options
    this.matcher = new Matcher.Matcher(entries, options)
    this.#gauges = new Gauges((gauge) => this.matcher.entriesOf(gauge)[0], options.startedAt)
    const turns = entries.flatMap((entry) => [entry, ...(entry.stream?.chunks ?? []), entry.stream?.end])
    this.sequencer = new Sequencer(
      this,
      turns.flatMap((turn) => turn?.order ?? []),
      {
        inOrder: !options.anyOrder,
        patience: () => {
          if (this.#liveCalls > 0) return Infinity
          return this.misses.length > 0 && !options.missesWait ? 100 : (options.patience ?? 1000)
        }
      }
    )
  }

  begin<Args, A, E>(op: Operation.Operation<Args, A>, args: Args): Run.Call<A, E> {
    if (this.#ended) return answering((deliver) => this.#waitFor({ seam: op.seam, op: op.name }, deliver))
    const call = describe(op, args)
    const found = this.matcher.take(op, call.args)
    if (found.entry && !this.#options.bypass?.(found.entry)) {
      this.played.push({ entry: found.entry, call, exact: found.exact })
      return new Playback(this, op, args, found.entry)
    }
    if (op.role === "event") return answering((deliver) => this.#waitFor(undefined, deliver))
    const why = !found.entry && found.exhausted ? "exhausted" : "new"
    const miss = { ...this.#describeMiss(op, call, why, args), bypassed: found.entry }
    const other = this.#options.fallback?.(op, args, miss)
    if (other) return this.#borrow(other)
    if (op.role === "timer") return this.#newTimer(op, args, call)
    this.misses.push(miss)
    return answering((deliver) => this.#fail(miss, deliver))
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
      const miss = this.#ended ? undefined : this.misses.at(-1)
      if (miss) miss.felt = true
      throw unrecorded(miss ?? { call: describe(op, args), why: "new" })
    }
    if (result._tag === "Failure") throw Cause.squash(result.cause)
    return result.value
  }

  sample<A extends number | bigint>(gauge: Operation.Gauge<A>, _live: () => A): A {
    return this.#gauges.sample(gauge, this.sequencer.order, this.sequencer.now)
  }

  unsample(gauge: Operation.Gauge): void {
    this.#gauges.unsample(gauge)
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
        const done = this.#liveCalls === 0 && (this.#holds === 0 || (open && this.#hasResult))
        const { anyOrder, missesWait } = this.#options
        const settled =
          state !== "idle" || anyOrder || missesWait || (this.#holds === 0 && this.unplayed().length === 0)
        if (done && settled && state !== "spinning") resolve(undefined)
        else if (state === "idle" || state === "graceOver") return true
        else resolve({ waitingFor: Array.from(this.#waits, (wait) => wait.call), spinning: state === "spinning" })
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
    this.#ended = true
    for (const task of this.onEnd.splice(0)) task()
    for (const wait of this.#waits) wait.finish(Exit.interrupt())
  }

  /** Registers a call that waits for its answer. It is delivered at most once. */
  wait<A, E>(
    call: Made | undefined,
    deliver: Run.Deliver<A, E>
  ): { finished: boolean; finish(exit: Exit.Exit<A, E>): void } {
    const waits = this.#waits
    const wait = {
      call: call!,
      finished: false,
      finish(exit: Exit.Exit<A, E>) {
        if (wait.finished) return
        wait.finished = true
        waits.delete(wait)
        deliver(exit)
      }
    }
    if (call) waits.add(wait)
    if (this.#ended) this.defer(() => wait.finish(Exit.interrupt()))
    return wait
  }

  cutOff(entry: Cassette.Entry): void {
    if (!this.#ended) this.abandoned.add(entry)
  }

  /** An answer that cannot be decoded makes the whole cassette untrustworthy. */
  revived<A, E>(call: Made, exit: () => Exit.Exit<A, E>): Exit.Exit<A, E> {
    try {
      return exit()
    } catch (error) {
      this.refusal ??= `The answer to ${Summary.call(call)} cannot be read: ${(error as Error).message}`
      return Exit.die(error)
    }
  }

  readPastEnd<A, E>(op: Operation.Operation, call: Made, deliver: Run.Deliver<A, E>): Run.Cancel {
    const miss = this.#describeMiss(
      op,
      { seam: call.seam, op: call.op, ...("args" in call && { args: call.args }) },
      "overread"
    )
    if (!this.#ended) this.misses.push(miss)
    return this.#fail(miss, deliver)
  }

  /** For a seam that finds that the entry which matched does not answer its call after all. */
  unanswerable<Args, A, E>(op: Operation.Operation<Args>, args: Args, deliver: Run.Deliver<A, E>): Run.Cancel {
    const miss = this.#describeMiss(op, describe(op, args), "new", args)
    this.misses.push(miss)
    return this.#fail(miss, deliver)
  }

  /** Fires a timer in virtual time. It did not fire in the recording, so firing is a miss. */
  alarm(op: Operation.Operation, millis: unknown, lastResort: boolean, fire: () => void): () => void {
    return this.sequencer.alarm(millis as number, lastResort, () => {
      if (this.#ended) return
      this.misses.push({ ...this.#describeMiss(op, describe(op, millis), "new", millis), felt: true })
      fire()
    })
  }

  #newTimer<A, E>(op: Operation.Operation, millis: unknown, call: Made): Run.Call<A, E> {
    let disarm: (() => void) | undefined
    const timer = answering<A, E>((deliver) => {
      const wait = this.wait(call, deliver)
      disarm = this.alarm(op, millis, this.#options.missesWait === true, () => wait.finish(Exit.void as Exit.Exit<A>))
      return () => {
        disarm?.()
        wait.finish(Exit.interrupt())
      }
    })
    return { ...timer, detach: () => disarm?.() }
  }

  #describeMiss(operation: Operation.Operation, call: Made, why: Miss["why"], args?: unknown): Miss {
    return { call, operation, why, args, after: this.sequencer.order, at: this.sequencer.now }
  }

  #waitFor<A, E>(call: Made | undefined, deliver: Run.Deliver<A, E>): Run.Cancel {
    const wait = this.wait(call, deliver)
    return () => wait.finish(Exit.interrupt())
  }

  #fail<A, E>(miss: Miss, deliver: Run.Deliver<A, E>): Run.Cancel {
    const wait = this.wait(miss.call, deliver)
    if (!this.#options.missesWait && this.misses.length <= maxMisses) {
      const error = unrecorded(miss)
      this.defer(() => wait.finish(Exit.die(error)))
    }
    return () => wait.finish(Exit.interrupt())
  }

  /** Follows a call that something else answers, so that waiting for it is not taken for being stuck. */
  #borrow<A, E>(other: Run.Call<A, E>): Run.Call<A, E> {
    const follow = (method: "answer" | "chunk" | "rest") => (live: Run.Live<any, E>, deliver: Run.Deliver<any, E>) => {
      this.#liveCalls++
      return (other[method] as Run.Call["answer"])(live as Run.Live<unknown, unknown>, (exit) => {
        this.#liveCalls--
        this.sequencer.wake()
        Run.within(this, deliver, exit as Exit.Exit<unknown, E>)
      })
    }
    return { answer: follow("answer"), chunk: follow("chunk"), rest: follow("rest"), detach: () => other.detach() }
  }
}

const describe = (op: Operation.Operation, args: unknown): Made => {
  const described = Operation.describe(op, args)
  return { seam: op.seam, op: op.name, ...(described !== undefined && { args: Value.encode(described) }) }
}

const unrecorded = ({ call, why }: Pick<Miss, "call" | "why">) => {
  const reason = {
    new: "The cassette has no answer for",
    exhausted: "The recording is exhausted: every answer was already used for",
    overread: "The recording did not read this far in"
  }[why]
  // The app may print this, and the arguments can hold a real secret. The report has them, masked.
  return new Unrecorded({ message: `${reason} this call of ${call.seam}.${call.op}.` })
}

/** A call that treats every request for an answer or a chunk alike. */
const answering = <A, E>(respond: (deliver: Run.Deliver<any, E>) => Run.Cancel): Run.Call<A, E> => {
  const method = (_live: unknown, deliver: Run.Deliver<any, E>) => respond(deliver)
  return { answer: method, chunk: method, rest: method, detach() {} }
}
