/** The calls that a tape cannot answer: each is noted, and then fails, waits, or goes to something else that can. */
import * as Data from "effect/Data"
import * as Exit from "effect/Exit"
import type * as Cassette from "../cassette/Cassette.ts"
import * as Value from "../cassette/Value.ts"
import * as Operation from "./Operation.ts"
import * as Run from "./Run.ts"
import type { Tape } from "./Tape.ts"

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

/** After this many misses, calls stop failing and wait, which ends a loop that retries for ever. */
const maxMisses = 100

export const made = (op: Operation.Operation, args: unknown): Made => {
  const described = Operation.describe(op, args)
  return described === undefined
    ? { seam: op.seam, op: op.name }
    : { seam: op.seam, op: op.name, args: Value.encode(described) }
}

export const describe = (
  { sequencer }: Tape,
  operation: Operation.Operation,
  call: Made,
  why: Miss["why"],
  args?: unknown
): Miss => ({ call, operation, why, args, after: sequencer.order, at: sequencer.now })

const reasons = {
  new: "The cassette has no answer for",
  exhausted: "The recording is exhausted: every answer was already used for",
  overread: "The recording did not read this far in"
}

// The app may print this, and the arguments can hold a real secret. The report has them, masked.
export const error = ({ call, why }: Pick<Miss, "call" | "why">): Unrecorded =>
  new Unrecorded({ message: `${reasons[why]} this call of ${call.seam}.${call.op}.` })

/** A call that treats every request for an answer or a chunk alike. */
const answering = <A, E>(respond: (deliver: Run.Deliver<any, E>) => Run.Cancel): Run.Call<A, E> => {
  const method = (_live: unknown, deliver: Run.Deliver<any, E>) => respond(deliver)
  return { answer: method, chunk: method, rest: method, detach() {} }
}

/** It is never answered. Without `call`, the run does not wait for it either. */
export const waiting = <A, E>(tape: Tape, call?: Made): Run.Call<A, E> =>
  answering((deliver) => {
    const wait = tape.wait(call, deliver)
    return () => wait.finish(Exit.interrupt())
  })

/** Notes `miss`, and gives a call that fails with it. */
export const failing = <A, E>(tape: Tape, miss: Miss): Run.Call<A, E> => {
  if (!tape.ended) tape.misses.push(miss)
  return answering((deliver) => {
    const wait = tape.wait(miss.call, deliver)
    if (!tape.missesWait && tape.misses.length <= maxMisses) {
      const unrecorded = error(miss)
      tape.defer(() => wait.finish(Exit.die(unrecorded)))
    }
    return () => wait.finish(Exit.interrupt())
  })
}

/** Fires a timer in virtual time. It did not fire in the recording, so firing is a miss. */
export const alarm = (
  tape: Tape,
  op: Operation.Operation,
  millis: unknown,
  lastResort: boolean,
  fire: () => void
): (() => void) =>
  tape.sequencer.alarm(millis as number, lastResort, () => {
    if (tape.ended) return
    tape.misses.push({ ...describe(tape, op, made(op, millis), "new", millis), felt: true })
    fire()
  })

/** A timer that the recording did not set. */
export const timer = <A, E>(tape: Tape, { operation, args, call }: Miss): Run.Call<A, E> => {
  let disarm: (() => void) | undefined
  const set = answering<A, E>((deliver) => {
    const wait = tape.wait(call, deliver)
    disarm = alarm(tape, operation, args, tape.missesWait, () => wait.finish(Exit.void))
    return () => {
      disarm?.()
      wait.finish(Exit.interrupt())
    }
  })
  return { ...set, detach: () => disarm?.() }
}

/** Follows a call that something else answers, so that waiting for it is not taken for being stuck. */
export const borrowed = <A, E>(tape: Tape, other: Run.Call<A, E>): Run.Call<A, E> => {
  const follow = (method: "answer" | "chunk" | "rest") => (live: Run.Live<any, E>, deliver: Run.Deliver<any, E>) => {
    tape.liveCalls++
    return (other[method] as Run.Call["answer"])(live as Run.Live<unknown, unknown>, (exit) => {
      tape.liveCalls--
      tape.sequencer.wake()
      Run.within(tape, deliver, exit as Exit.Exit<unknown, E>)
    })
  }
  return { answer: follow("answer"), chunk: follow("chunk"), rest: follow("rest"), detach: () => other.detach() }
}
