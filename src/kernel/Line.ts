/** One call on a ledger. It holds snapshots, and becomes an entry only if its run is kept. */
import type * as Exit from "effect/Exit"
import * as Body from "../cassette/Body.ts"
import type * as Cassette from "../cassette/Cassette.ts"
import * as Value from "../cassette/Value.ts"
import { Passage, type Witness } from "./Gate.ts"
import type { Ledger } from "./Ledger.ts"
import * as Operation from "./Operation.ts"
import type * as Run from "./Run.ts"
import * as Snapshot from "./Snapshot.ts"

type Answer = Pick<Passage, "exit" | "cancelled" | "order" | "step">

interface Settled {
  readonly at: number
  readonly order: number | undefined
  readonly step: number | undefined
  field: "value" | "error" | "defect" | "interrupted"
  held: unknown
}

export class Line<Args = any, A = any, E = any> implements Run.Call<A, E>, Witness {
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
    this.start = start
    this.#detached = op.role === "event"
    if (!ledger.recording) return
    try {
      this.#described = Snapshot.take(op.describe ? op.describe(args) : args, ledger)
    } catch (error) {
      ledger.couldNotCopy(error)
    }
  }

  answer(live: Run.Live<A, E>, deliver: Run.Deliver<A, E>): Run.Cancel {
    this.#wait(1)
    return this.#ledger.gate.pass(live, new Passage(deliver, this))
  }

  settle(passage: Passage<A, E>): void {
    this.#wait(-1)
    this.#settled = this.#record(passage, false)
  }

  /** A synchronous answer. */
  write(exit: Exit.Exit<A, E>): void {
    this.#settled = this.#record({ exit, cancelled: false, order: undefined, step: undefined }, false)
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
    const settle = (passage: Passage<C, E>) => {
      this.#wait(-1)
      const settled = this.#record(passage, true)
      if (settled === undefined) return
      this.#pulling = false
      if (isLast || settled.field !== "value" || settled.held === undefined) this.#end ??= settled
      else (this.#chunks ??= []).push(settled)
    }
    this.#pulling ||= this.#ledger.recording
    this.#wait(1)
    return this.#ledger.gate.pass(live, new Passage(deliver, { settle }))
  }

  #record({ exit, cancelled, order, step }: Answer, isChunk: boolean): Settled | undefined {
    const ledger = this.#ledger
    if (!ledger.recording) return undefined
    const settled: Settled = { at: ledger.elapsed(), order, step, field: "value", held: undefined }
    try {
      if (cancelled) {
        settled.field = "interrupted"
        settled.held = "caller"
      } else if (exit!._tag === "Success") {
        settled.held = isChunk ? this.#copyChunk(exit!.value) : this.#copy(exit!.value, this.op.value)
      } else {
        const [field, failure] = Operation.failure(this.op, this.#args, exit!.cause)
        settled.field = field
        settled.held = this.#copy(failure)
      }
    } catch (error) {
      ledger.couldNotCopy(error)
    }
    return settled
  }

  #copy(value: unknown, codec?: Operation.Codec<any, Args>) {
    return Snapshot.take(codec ? codec.store(value, this.#args) : value, this.#ledger, Value.encodeAnswer)
  }

  #copyChunk(chunk: Run.Chunk) {
    if (chunk instanceof Uint8Array) return this.#ledger.snapshotBody(chunk)
    return chunk?.map((item) => this.#copy(item, this.op.item))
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
      ...(this.#described !== undefined && { args: Value.encode(Operation.present(op, this.#described)) }),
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
