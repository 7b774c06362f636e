/** Takes a run from its result to the writer, if it is one to keep. */
import type * as Cassette from "../cassette/Cassette.ts"
import type { Ledger } from "../kernel/Ledger.ts"
import { once } from "../kernel/Once.ts"
import * as Run from "../kernel/Run.ts"
import * as Stock from "../kernel/Stock.ts"
import * as Assemble from "./Assemble.ts"
import type { Sampling } from "./Sampling.ts"
import type { Settings } from "./Settings.ts"
import * as Throttle from "./Throttle.ts"
import type { Writer } from "./Writer.ts"

/** A request or a task that has given its result. */
export interface Subject {
  readonly ledger: Ledger
  readonly chosen: boolean
  readonly status: number
  readonly duration: number
  readonly request?: Request | undefined
  route(): string
}

export interface Ending {
  readonly id: string
  readonly duration: number
  readonly input: Cassette.Cassette["input"]
  readonly parent?: string | undefined
  outcome(): Cassette.Outcome
}

export class Keeper {
  readonly #settings: Settings
  readonly #sampling: Sampling
  readonly #writer: Writer
  readonly #boot: () => ReturnType<Ledger["contents"]>
  readonly #throttle = Throttle.make()
  /** How to end each run that is kept and still going on. */
  readonly #open = new Set<() => void>()
  #closing = false

  constructor(settings: Settings, sampling: Sampling, writer: Writer, boot: Ledger) {
    this.#settings = settings
    this.#sampling = sampling
    this.#writer = writer
    const contents = once(() => boot.contents())
    this.#boot = () => (boot.closed ? contents() : boot.contents())
  }

  /** The cheap question, asked of every run. */
  mayKeep({ ledger, chosen, status, duration }: Subject): boolean {
    const { slowMs, wants } = this.#sampling
    return chosen || status >= 500 || duration >= slowMs || ledger.wish === "keep" || !!ledger.failure || !!wants
  }

  /** A fault in the recorder, or in the user's policy, is logged and goes no further. */
  guard<A>(f: () => A): A | undefined {
    try {
      return Run.unrecorded(f)
    } catch (error) {
      Run.unrecorded(this.#writer.fault, error)
      return undefined
    }
  }

  /** `throttled` is final. After `no`, a late failure may still change the answer. */
  decide(subject: Subject): "yes" | "no" | "throttled" {
    const { ledger, status, duration, request } = subject
    const { keepsErrors, slowMs, wants } = this.#sampling
    const error = Assemble.errorOf(ledger)?.error
    const isWanted =
      subject.chosen || ledger.wish === "keep" || wants?.({ request, route: subject.route(), status, error, duration })
    if (!isWanted) {
      const hasFailed = status >= 500 || ledger.failure !== undefined
      if (!(keepsErrors && hasFailed) && duration < slowMs) return "no"
      if (!this.#throttle(subject.route(), status, error)) {
        this.#writer.drop()
        return "throttled"
      }
    }
    return this.#writer.admit() ? "yes" : "throttled"
  }

  /** Waits for `ended` and for the run's remaining work, and resolves when the cassette is written. */
  keep(ledger: Ledger, ending: Ending, ended?: Promise<void>): Promise<void> {
    const { lingerMs, release, uploads, variables } = this.#settings
    const startedAt = Stock.wallTime() - ledger.elapsed()
    ledger.deadline = Infinity
    return new Promise((resolve) => {
      const write = () => {
        if (!this.#open.delete(stop)) return
        ledger.closed = true
        const written = this.guard(() => {
          for (const note of ledger.framework?.notes(variables) ?? []) ledger.note(...note)
          const make = () =>
            Assemble.cassette(ledger, {
              ...ending,
              uploads,
              outcome: ending.outcome(),
              startedAt,
              release,
              boot: this.#boot()
            })
          return this.#writer.write(make, ledger.size)
        })
        resolve(written)
      }
      let close = write
      const stop = () => close()
      const linger = () => {
        if (this.#open.has(stop)) close = ledger.closeWhenIdle(lingerMs, write)
      }
      this.#open.add(stop)
      if (this.#closing) stop()
      else if (ended) void ended.then(linger)
      else linger()
    })
  }

  /** Ends the runs that are still going on, so that a flush includes them. */
  close(): void {
    this.#closing = true
    for (const stop of this.#open) stop()
  }
}
