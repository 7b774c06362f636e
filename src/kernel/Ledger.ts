/** A run that is being recorded. It lives in memory, and is dropped unless the run is kept. */
import * as Exit from "effect/Exit"
import type * as Cassette from "../cassette/Cassette.ts"
import { Gate, Passage } from "./Gate.ts"
import { Line } from "./Line.ts"
import { Notes } from "./Notes.ts"
import type { Gauge, Operation } from "./Operation.ts"
import * as Run from "./Run.ts"
import { graceMillis } from "./Sequencer.ts"
import { Series } from "./Series.ts"
import * as Snapshot from "./Snapshot.ts"
import * as Stock from "./Stock.ts"

export interface Limits {
  readonly maxBodyBytes: number
  readonly maxEffectBytes: number
  readonly maxEffects: number
}

export const unlimited: Limits = { maxBodyBytes: Infinity, maxEffectBytes: Infinity, maxEffects: Infinity }

const variables = {
  maxBodyBytes: "CASSETTE_MAX_BODY_BYTES",
  maxEffectBytes: "CASSETTE_MAX_EFFECT_BYTES",
  maxEffects: "CASSETTE_MAX_EFFECTS"
}

/** What is left out when a run's work outlasts its ledger. */
export const tail = "The end of the run"

export class Ledger extends Run.Run {
  readonly offline = false
  readonly gate: Gate = new Gate()
  limits: Limits
  /** What may still be kept of effects. */
  left: number
  bodyBytes = 0
  /** Calls that start later than this close the ledger. */
  deadline = Infinity
  /**
   * Where the id comes from, when the run has one of its own. Not a closure: V8 puts one that is assigned to a
   * property in old space, where it would keep every request alive until a full collection.
   */
  origin: { givenId(): string | null | undefined } | undefined

  readonly #startedAt = Stock.now()
  #lines: Array<Line> = []
  #id: string | undefined
  #omitted: Array<Cassette.Omission> | undefined
  #cut = false
  #series: Series | undefined
  #lookups: Map<string, { readonly line: Line; readonly value: unknown }> | undefined
  #notes: Notes | undefined
  #waits = 0
  #onIdle: (() => void) | undefined

  constructor(boot: Run.Run | undefined, limits: Limits) {
    super(boot)
    this.limits = limits
    this.left = limits.maxEffectBytes
  }

  get id(): string {
    return (this.#id ??= this.origin?.givenId()?.slice(0, 256) || Run.quietly(() => crypto.randomUUID()))
  }

  /** Past a limit the run goes on as before, but nothing more is written down. */
  get recording(): boolean {
    return !this.closed && !this.#cut
  }

  get busy(): boolean {
    return this.#waits > 0 || this.gate.tasks > 0
  }

  /** About how much memory the ledger holds. */
  get size(): number {
    return this.bodyBytes + this.limits.maxEffectBytes - this.left || 0
  }

  elapsed(): number {
    return Stock.now() - this.#startedAt
  }

  begin<Args, A, E>(op: Operation<Args, A>, args: Args): Line<Args, A, E> {
    const start = this.elapsed()
    if (start > this.deadline) this.discard()
    if (this.#lines.length >= this.limits.maxEffects) this.#exceed("maxEffects", "effects")
    const line = new Line(this, op, args, start)
    if (this.recording) this.#lines.push(line)
    return line
  }

  read<Args, A>(op: Operation<Args, A>, args: Args, live: () => A): A {
    let value: A
    try {
      value = op.role === "lookup" ? Run.quietly(live) : Run.unrecorded(live)
    } catch (error) {
      this.begin(op, args).write(Exit.fail(error))
      throw error
    }
    const key = op.role === "lookup" && typeof args === "string" ? `${op.seam}.${op.name} ${args}` : undefined
    const last = key === undefined ? undefined : this.#lookups?.get(key)
    if (last && last.value === value && (typeof value !== "object" || value === null)) {
      last.line.times++
      return value
    }
    const line = this.begin(op, args)
    line.write(Exit.succeed(value))
    if (key !== undefined && this.recording) (this.#lookups ??= new Map()).set(key, { line, value })
    return value
  }

  sample<A extends number | bigint>(gauge: Gauge<A>, live: () => A): A {
    const value = Run.quietly(live)
    if (!this.recording) return value
    const series = this.#series?.of(gauge) ?? (this.#series = new Series(gauge, this.elapsed(), this.#series))
    if (series.add(value, this.gate.order) && (this.left -= 24) < 0) this.#exceed("maxEffectBytes", "bytes of effects")
    return value
  }

  unsample(gauge: Gauge): void {
    if (this.recording) this.#series?.of(gauge)?.takeBack()
  }

  defer(task: () => void): void {
    this.gate.defer(task)
  }

  hold(work: PromiseLike<unknown>): void {
    this.waitFor(1)
    work.then(
      () => this.waitFor(-1),
      (error) => {
        this.fail(error)
        this.waitFor(-1)
      }
    )
  }

  note(kind: Cassette.Note["kind"], name: string, value: unknown): void {
    ;(this.#notes ??= new Notes()).add(kind, this.elapsed(), name, value)
  }

  omit(omission: Cassette.Omission): void {
    ;(this.#omitted ??= []).push(omission)
    this.#cut ||= omission.fatal === true
  }

  /** Never throws. */
  snapshot(make: () => unknown, encode?: Snapshot.Encode): unknown {
    if (!this.recording) return undefined
    try {
      return Snapshot.take(make(), this, encode)
    } catch (error) {
      return this.couldNotCopy(error)
    }
  }

  /** A value that cannot be kept cuts the ledger, and the app does not notice. */
  couldNotCopy(error: unknown): undefined {
    if (error instanceof Snapshot.OverBudget) this.#exceed("maxEffectBytes", "bytes of effects")
    else this.omit(unreadable(error))
  }

  snapshotBody(bytes: Uint8Array): Uint8Array | undefined {
    if (this.bodyBytes + bytes.length > this.limits.maxBodyBytes) return this.#exceed("maxBodyBytes", "bytes of bodies")
    this.bodyBytes += bytes.length
    return new Uint8Array(bytes)
  }

  #exceed(limit: keyof Limits, unit: string): undefined {
    if (!this.recording) return
    this.omit({
      what: "The rest of the run",
      why: `it passed the limit of ${this.limits[limit]} ${unit}`,
      fix: `Raise ${limit} (${variables[limit]}).`,
      fatal: true
    })
  }

  waitFor(change: number): void {
    this.#waits += change
    if (this.#waits === 0) this.#onIdle?.()
  }

  /** Closes a ledger that is not kept. A timer or a fetched response can hold on to it, so it lets go of the rest. */
  discard(): void {
    this.closed = true
    this.#lines = []
    this.#series = this.#lookups = this.#notes = this.origin = this.framework = this.onFailure = undefined
  }

  /** Closes once the run's work has ended, or after `millis`. Returns how to close it sooner. */
  closeWhenIdle(millis: number, then: () => void): () => void {
    const close = () => {
      if (this.#onIdle === undefined) return
      this.#onIdle = this.gate.onDrained = undefined
      cancelQuiet?.()
      if (this.busy)
        this.omit({
          what: tail,
          why: `it went on until the app closed, or for over ${millis} ms after its result`,
          fix: "Raise lingerMs (CASSETTE_LINGER_MS)."
        })
      this.closed = true
      cancel()
      then()
    }
    // Work that no seam sees, such as reading a file, may yet make a call, and a replay must have its answer.
    let cancelQuiet: (() => void) | undefined
    const awaitQuiet = () => {
      cancelQuiet?.()
      cancelQuiet = Stock.after(graceMillis, () => this.busy || close())
    }
    this.#onIdle = this.gate.onDrained = awaitQuiet
    // Through the gate, so that the ledger ends between two answers and not in the middle of one.
    const cancel = Stock.after(millis, () =>
      this.gate.pass((done) => Stock.immediately(() => done(Exit.void)), new Passage(close))
    )
    awaitQuiet()
    return close
  }

  /** What the ledger holds, encoded. This is where the cost of a kept run is paid. */
  contents(): {
    readonly entries: ReadonlyArray<Cassette.Entry>
    readonly notes: ReadonlyArray<Cassette.Note>
    readonly omitted: ReadonlyArray<Cassette.Omission>
  } {
    const omitted = [...(this.#omitted ?? []), ...(this.#notes?.omitted() ?? [])]
    const entries = this.#lines.flatMap((line) => {
      try {
        return line.toEntry() ?? []
      } catch (error) {
        omitted.push(unreadable(error))
        return []
      }
    })
    return {
      entries: [...entries, ...(this.#series?.toEntries() ?? [])],
      notes: this.#notes?.encoded() ?? [],
      omitted
    }
  }
}

const unreadable = (error: unknown): Cassette.Omission => ({
  what: "A call",
  why: `one of its values could not be copied (${error instanceof Error ? error.message : "it threw"})`,
  fix: "Give the seam a Schema for that value.",
  fatal: true
})
