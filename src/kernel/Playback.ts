/** One recorded entry being played: its answer and its stream, each released in its turn. */
import * as Exit from "effect/Exit"
import * as Body from "../cassette/Body.ts"
import * as Cassette from "../cassette/Cassette.ts"
import * as Json from "../cassette/Json.ts"
import * as Summary from "../cassette/Summary.ts"
import * as Misses from "./Misses.ts"
import * as Operation from "./Operation.ts"
import type * as Run from "./Run.ts"
import type { Tape, Wait } from "./Tape.ts"

export class Playback<Args, A, E> implements Run.Call<A, E> {
  readonly #tape: Tape
  readonly #op: Operation.Operation<Args, A>
  readonly #args: Args
  readonly #entry: Cassette.Entry
  #data: Uint8Array | ReadonlyArray<Json.Json> | undefined
  #offset = 0
  #nextChunk = 0
  #ended = false
  #disarm: (() => void) | undefined

  constructor(tape: Tape, op: Operation.Operation<Args, A>, args: Args, entry: Cassette.Entry) {
    this.#tape = tape
    this.#op = op
    this.#args = args
    this.#entry = entry
  }

  answer(_live: unknown, deliver: Run.Deliver<A, E>): Run.Cancel {
    const entry = this.#entry
    const fires = arrived(entry)
    const exit = () => Operation.toExit<Args, A, E>(this.#op, this.#args, entry)
    const cancel = this.#play(entry, entry.start + (entry.duration ?? 0), fires ? exit : undefined, deliver)
    if (this.#op.role === "timer" && !fires) {
      this.#disarm = Misses.alarm(this.#tape, this.#op, this.#args, true, () => deliver(Exit.void as Exit.Exit<A>))
    }
    return () => {
      this.#disarm?.()
      if (cancel() && fires) this.#tape.cutOff(entry)
    }
  }

  chunk<C extends Run.Chunk>(_live: unknown, deliver: Run.Deliver<C, E>): Run.Cancel {
    const chunk = this.#entry.stream?.chunks?.[this.#nextChunk]
    if (chunk === undefined) return this.#end(false, deliver as Run.Deliver<Run.Chunk, E>)
    this.#nextChunk++
    return this.#play(chunk, chunk.at, () => Exit.succeed(this.#take(chunk.size) as C), deliver)
  }

  rest(_live: unknown, deliver: Run.Deliver<Uint8Array, E>): Run.Cancel {
    for (const { order } of this.#entry.stream?.chunks?.slice(this.#nextChunk) ?? []) {
      if (order !== undefined) this.#tape.sequencer.skip(order)
    }
    this.#nextChunk = Infinity
    return this.#end(true, deliver as Run.Deliver<Run.Chunk, E>)
  }

  detach(): void {
    this.#disarm?.()
  }

  #end(whole: boolean, deliver: Run.Deliver<Run.Chunk, E>): Run.Cancel {
    const end = this.#entry.stream?.end
    if (end === undefined) return this.#readPastEnd(deliver)
    const finish = (): Exit.Exit<Run.Chunk, E> => {
      this.#ended = true
      if (!("value" in end)) return Operation.toExit(this.#op, this.#args, end) as Exit.Exit<never, E>
      const left = this.#take(Infinity)
      return Exit.succeed(whole || left.length > 0 ? left : undefined)
    }
    return this.#play(this.#ended ? {} : end, end.at, this.#ended || arrived(end) ? finish : undefined, deliver)
  }

  #readPastEnd(deliver: Run.Deliver<Run.Chunk, E>): Run.Cancel {
    const { seam, op, args } = this.#entry
    const miss = Misses.describe(this.#tape, this.#op, { seam, op, ...(args !== undefined && { args }) }, "overread")
    return Misses.failing<never, E>(this.#tape, miss).chunk(() => {}, deliver)
  }

  #take(size: number) {
    const { data } = this.#entry.stream!
    const all = (this.#data ??= Json.isArray(data) ? data : Body.decode(data as Body.Body))
    const from = this.#offset
    this.#offset += size
    // Bytes that are taken whole are never looked at again, and need no copy.
    const piece = from === 0 && size === Infinity ? all : all.slice(from, this.#offset)
    if (piece instanceof Uint8Array) return piece
    return piece.map((item) => Operation.revive(this.#op, this.#args, item, this.#op.item))
  }

  /**
   * Without `exit` no answer came, and `turn` is that of the cancellation. The function that it returns cuts the call
   * off, and says whether the call was still waiting.
   */
  #play<X>(
    turn: Cassette.Answer,
    at: number,
    exit: (() => Exit.Exit<X, E>) | undefined,
    deliver: Run.Deliver<X, E>
  ): () => boolean {
    const wait = this.#tape.wait(this.#entry, deliver)
    const withdraw = exit && this.#inTurn(turn, at, exit, wait)
    let cancelled = false
    return () => {
      if (cancelled || wait.finished) return false
      cancelled = true
      withdraw?.()
      if (exit) wait.finish(Exit.interrupt())
      else this.#inTurn(turn, at, Exit.interrupt, wait)
      return true
    }
  }

  #inTurn<X>({ order, step }: Cassette.Answer, at: number, exit: () => Exit.Exit<X, E>, wait: Wait<X, E>) {
    if (order === undefined) {
      wait.finish(this.#revived(exit))
      return undefined
    }
    const tape = this.#tape
    const isEarly = this.#op.role === "timer" && !this.#entry.source ? () => tape.precedesResult(at) : undefined
    const release = () => {
      tape.released(order)
      wait.finish(this.#revived(exit))
    }
    return tape.sequencer.await({ at, order, step, isEarly, release })
  }

  /** An answer that cannot be decoded makes the whole cassette untrustworthy. */
  #revived<X>(exit: () => Exit.Exit<X, E>): Exit.Exit<X, E> {
    try {
      return exit()
    } catch (error) {
      this.#tape.refusal ??= `The answer to ${Summary.call(this.#entry)} cannot be read: ${(error as Error).message}`
      return Exit.die(error)
    }
  }
}

const arrived = (answer: Cassette.Answer) => Cassette.isAnswered(answer) && answer.interrupted !== "caller"
