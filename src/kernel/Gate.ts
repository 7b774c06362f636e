/**
 * Hands a recording run its answers one per turn, and only when the run is idle. The run's behaviour then
 * depends on nothing but the order of its answers, which a tape can repeat.
 */
import * as Exit from "effect/Exit"
import { AsyncLocalStorage } from "node:async_hooks"
import * as Run from "./Run.ts"
import * as Stock from "./Stock.ts"

/** A spinning fiber may hold an answer back for this many turns. */
const maxWait = 64

// One immediate serves all runs. Once it has come, the microtasks of the turn before have drained.
let turn = 0
let isTurning = false
let holding: Array<Gate> = []

/** That immediate must not carry one request's context into the others. */
const outsideRequests = AsyncLocalStorage.snapshot()

const thisTurn = () => {
  if (!isTurning) outsideRequests(Stock.immediately, nextTurn)
  isTurning = true
  return turn
}

const nextTurn = () => {
  const gates = holding.values()
  holding = []
  isTurning = false
  turn++
  try {
    for (const gate of gates) gate.releaseNext()
  } finally {
    // One run's fault must not leave the others without their answers.
    for (const gate of gates) gate.awaitTurn()
  }
}

/** One answer on its way through the gate. */
export class Passage<A = any, E = any> {
  exit: Exit.Exit<A, E> | undefined
  cancelled = false
  /** When it was handed over. Synchronous answers have no order. */
  order: number | undefined
  step: number | undefined
  /** In the first state, the live work is on the stack, and what it gives is a synchronous answer. */
  state: "calling" | "waiting" | "settled" = "calling"
  readonly deliver: Run.Deliver<A, E>
  /** Hears of the answer just before the app does. */
  readonly witness: Witness | undefined

  constructor(deliver: Run.Deliver<A, E>, witness?: Witness) {
    this.deliver = deliver
    this.witness = witness
  }
}

export interface Witness {
  settle(passage: Passage): void
}

const nothingToCancel = () => {}

export class Gate {
  /** The order of the latest answer. */
  order = 0
  tasks = 0
  /** Called when the last waiting task has run. */
  onDrained: (() => void) | undefined

  #held: Array<Passage> | undefined
  #next = 0
  #waited = 0
  #inFlight = 0
  #steps = 0
  #activeIn = -1

  defer(task: () => void): void {
    this.tasks++
    Stock.immediately(() => {
      this.tasks--
      this.#steps++
      if (this.#inFlight > 0) this.#activeIn = thisTurn()
      task()
      if (this.tasks === 0) this.onDrained?.()
    })
  }

  pass<A, E>(live: Run.Live<A, E>, passage: Passage<A, E>): Run.Cancel {
    this.#inFlight++
    const stop = Run.unrecorded(live, (exit) => {
      if (passage.exit !== undefined) return
      passage.exit = exit
      if (passage.state === "waiting") this.#arrive(passage)
    })
    if (passage.exit !== undefined) {
      this.#settle(passage)
      return nothingToCancel
    }
    passage.state = "waiting"
    this.#activeIn = thisTurn()
    return () => this.#cancel(passage, stop)
  }

  awaitTurn(): void {
    holding.push(this)
    thisTurn()
  }

  /** Its turn has come. */
  releaseNext(): void {
    if (this.tasks > 0 && this.#waited++ < maxWait) return this.awaitTurn()
    const held = this.#held!
    const passage = held[this.#next++]!
    this.#waited = 0
    if (this.#next < held.length) this.awaitTurn()
    else this.#held = undefined
    this.#activeIn = thisTurn()
    if (passage.state === "settled") return
    if (this.tasks > 0) passage.step = this.#steps
    this.#release(passage)
  }

  #cancel(passage: Passage, stop: Run.Cancel | void) {
    if (passage.state === "settled" || passage.cancelled) return
    passage.cancelled = true
    if (passage.exit === undefined && stop) {
      passage.state = "calling"
      stop()
      passage.state = "waiting"
      this.#activeIn = thisTurn()
      if (passage.exit === undefined) return
    }
    passage.exit = Exit.interrupt()
    this.#settle(passage)
  }

  #arrive(passage: Passage) {
    if (this.#held !== undefined) return void this.#held.push(passage)
    if (this.tasks === 0 && this.#activeIn < turn) return this.#release(passage)
    this.#held = [passage]
    this.#next = 0
    this.awaitTurn()
  }

  #release(passage: Passage) {
    passage.order = ++this.order
    if (this.#inFlight > 1) this.#activeIn = thisTurn()
    this.#settle(passage)
  }

  #settle(passage: Passage) {
    passage.state = "settled"
    this.#inFlight--
    passage.witness?.settle(passage)
    passage.deliver(passage.exit!)
  }
}
