/** One recorded entry being played: its answer and its stream, each released in its turn. */
import * as Exit from "effect/Exit"
import * as Body from "../cassette/Body.ts"
import * as Cassette from "../cassette/Cassette.ts"
import * as Json from "../cassette/Json.ts"
import * as Operation from "./Operation.ts"
import type * as Run from "./Run.ts"
import type { Tape } from "./Tape.ts"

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
    const at = entry.start + (entry.duration ?? 0)
    const fires = Cassette.isAnswered(entry) && entry.interrupted !== "caller"
    const cancel = this.#play({ ...entry, at }, () => Operation.toExit(this.#op, this.#args, entry), deliver)
    if (this.#op.role === "timer" && !fires) {
      this.#disarm = this.#tape.alarm(this.#op, this.#args, true, () => deliver(Exit.void as Exit.Exit<A>))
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
    return this.#play({ ...chunk, value: null }, () => Exit.succeed(this.#take(chunk.size) as C), deliver)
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
    if (end === undefined) return this.#tape.readPastEnd(this.#op, this.#entry, deliver)
    const finish = (): Exit.Exit<Run.Chunk, E> => {
      this.#ended = true
      if (!("value" in end)) return Operation.toExit(this.#op, this.#args, end) as Exit.Exit<never, E>
      const left = this.#take(Infinity)
      return Exit.succeed(whole || left.length > 0 ? left : undefined)
    }
    return this.#play(this.#ended ? { at: end.at, value: null } : end, finish, deliver)
  }

  #take(size: number) {
    const { data } = this.#entry.stream!
    const all = (this.#data ??= Json.isArray(data) ? data : Body.decode(data as Body.Body))
    const piece = all.slice(this.#offset, (this.#offset += size))
    if (piece instanceof Uint8Array) return piece
    return piece.map((item) => Operation.revive(this.#op, this.#args, item, this.#op.item))
  }

  /** The function that it returns cuts the call off, and says whether the call was still waiting. */
  #play<X>(
    answer: Cassette.Answer & { readonly at: number },
    exit: () => Exit.Exit<X, E>,
    deliver: Run.Deliver<X, E>
  ): () => boolean {
    const tape = this.#tape
    const wait = tape.wait(this.#entry, deliver)
    const inTurn = (result: () => Exit.Exit<X, E>) => {
      const { at, order, step } = answer
      const release = () => {
        if (order !== undefined) tape.released(order)
        wait.finish(tape.revived(this.#entry, result))
      }
      const isEarly = this.#op.role === "timer" && !this.#entry.source ? () => tape.precedesResult(at) : undefined
      return order === undefined ? release() : tape.sequencer.await({ at, order, step, isEarly }, release)
    }
    const answered = Cassette.isAnswered(answer) && answer.interrupted !== "caller"
    const withdraw = answered ? inTurn(exit) : undefined
    let cancelled = false
    return () => {
      if (cancelled || wait.finished) return false
      cancelled = true
      withdraw?.()
      if (answered) wait.finish(Exit.interrupt())
      else inTurn(Exit.interrupt)
      return true
    }
  }
}
