/** One call on a ledger. It holds snapshots, and becomes an entry only if its run is kept. */
import type * as Exit from "effect/Exit"
import * as Body from "../cassette/Body.ts"
import type * as Cassette from "../cassette/Cassette.ts"
import * as Value from "../cassette/Value.ts"
import type { Passage } from "./Gate.ts"
import type { Ledger } from "./Ledger.ts"
import * as Operation from "./Operation.ts"
import type * as Run from "./Run.ts"

interface Settled {
  readonly at: number
  readonly order: number | undefined
  readonly step: number | undefined
  readonly field: "value" | "error" | "defect" | "interrupted"
  readonly held: unknown
}

export class Line<Args = any, A = any, E = any> implements Run.Call<A, E>, Passage {
  readonly op: Operation.Operation<Args, A>
  readonly start: number
  times = 1
  #settled: Settled | undefined

  readonly #ledger: Ledger
  readonly #args: Args
  readonly #described: unknown
  #chunks: Array<Settled> | undefined
  #end: Settled | undefined
  #pulling = false
  #waits = 0
  #detached: boolean

  constructor(ledger: Ledger, op: Operation.Operation<Args, A>, args: Args, start: number) {
    this.#ledger = ledger
    this.op = op
    this.#args = args
    this.#described = ledger.snapshot(() => Operation.describe(op, args))
    this.start = start
    this.#detached = op.role === "event"
  }

  answer(live: Run.Live<A, E>, deliver: Run.Deliver<A, E>): Run.Cancel {
    this.#wait(1)
    return this.#ledger.gate.pass(live, this, deliver)
  }

  settle(exit: Exit.Exit<A, E>, cancelled: boolean, order: number | undefined, step: number | undefined): void {
    this.#wait(-1)
    this.write(exit, cancelled, order, step)
  }

  write(exit: Exit.Exit<A, E>, cancelled = false, order?: number, step?: number): void {
    const { op } = this
    this.#settled = this.#record(exit, cancelled, order, step, (value) =>
      this.#ledger.snapshot(() => (op.value ? op.value.store(value, this.#args) : value), Value.encodeAnswer)
    )
  }

  chunk<C extends Run.Chunk>(live: Run.Live<C, E>, deliver: Run.Deliver<C, E>): Run.Cancel {
    return this.#pull(live, deliver, false)
  }

  rest(live: Run.Live<Uint8Array, E>, deliver: Run.Deliver<Uint8Array, E>): Run.Cancel {
    return this.#pull(live, deliver, true)
  }

  detach(): void {
    if (!this.#detached) this.#ledger.waitFor(-this.#waits)
    this.#detached = true
  }

  #wait(change: number) {
    this.#waits += change
    if (!this.#detached) this.#ledger.waitFor(change)
  }

  #pull<C extends Run.Chunk>(live: Run.Live<C, E>, deliver: Run.Deliver<C, E>, isLast: boolean) {
    const ledger = this.#ledger
    const { item } = this.op
    const copy = (chunk: Run.Chunk) =>
      chunk instanceof Uint8Array
        ? ledger.snapshotBody(chunk)
        : ledger.snapshot(
            () => (item ? chunk?.map((value) => item.store(value, this.#args)) : chunk),
            Value.encodeAnswer
          )
    const settle: Passage["settle"] = (exit, cancelled, order, step) => {
      this.#wait(-1)
      const settled = this.#record(exit, cancelled, order, step, copy)
      if (settled === undefined) return
      this.#pulling = false
      if (isLast || settled.field !== "value" || settled.held === undefined) this.#end ??= settled
      else (this.#chunks ??= []).push(settled)
    }
    this.#pulling ||= ledger.recording
    this.#wait(1)
    return ledger.gate.pass(live, { settle }, deliver)
  }

  #record<X>(
    exit: Exit.Exit<X, E>,
    cancelled: boolean,
    order: number | undefined,
    step: number | undefined,
    copy: (value: X) => unknown
  ): Settled | undefined {
    const ledger = this.#ledger
    if (!ledger.recording) return undefined
    const at = ledger.elapsed()
    if (cancelled) return { at, order, step, field: "interrupted", held: "caller" }
    if (exit._tag === "Success") return { at, order, step, field: "value", held: copy(exit.value) }
    const failure = ledger.snapshot(() => Operation.failure(this.op, this.#args, exit.cause), Value.encodeAnswer)
    const [field, held] = (failure ?? ["defect"]) as ReturnType<typeof Operation.failure>
    return { at, order, step, field, held }
  }

  /** `undefined` for an event that never happened. */
  toEntry(): Cassette.Entry | undefined {
    const { op } = this
    const settled = this.#settled
    if (op.role === "event" && settled === undefined) return undefined
    const unfired = op.role === "timer" && settled?.field !== "value"
    const stream = this.#toFeed()
    return {
      seam: op.seam,
      op: op.name,
      ...(this.#described !== undefined && { args: Value.encode(this.#described) }),
      ...(settled && { [settled.field]: Value.encode(settled.held) }),
      ...(stream && { stream }),
      start: round(this.start),
      ...(settled && { duration: round(settled.at - this.start), ...turnOf(settled) }),
      ...(this.times > 1 && { times: this.times }),
      ...((this.#detached || unfired || op.role === "optional" || op.role === "lookup") && { ambient: true })
    }
  }

  #toFeed(): Cassette.Feed | undefined {
    const chunks = this.#chunks ?? []
    const end = this.#end
    if (chunks.length === 0 && end === undefined && !this.#pulling) return undefined
    const pieces = [...chunks, ...(end?.field === "value" ? [end] : [])].flatMap(({ held }) => (held ? [held] : []))
    return {
      data: pieces.some(Array.isArray)
        ? pieces.flat().map((item) => Value.encode(item))
        : Body.encode(Body.concat(pieces as Array<Uint8Array>)),
      ...(chunks.length > 0 && {
        chunks: chunks.map((chunk) => ({
          size: (chunk.held as Uint8Array).length,
          at: round(chunk.at),
          ...turnOf(chunk)
        }))
      }),
      ...(end
        ? {
            end: {
              at: round(end.at),
              [end.field]: end.field === "value" ? null : Value.encode(end.held),
              ...turnOf(end)
            }
          }
        : this.#pulling && { end: { at: round(this.start) } })
    }
  }
}

export const round = (millis: number): number => Math.round(millis * 1000) / 1000

const turnOf = ({ order, step }: Settled) => ({
  ...(order !== undefined && { order }),
  ...(step !== undefined && { step })
})
