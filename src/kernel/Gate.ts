/**
 * Hands a recording run its answers one per turn, and only when the run is idle. The run's behaviour then
 * depends on nothing but the order of its answers, which a tape can repeat.
 */
import * as Exit from "effect/Exit"
import * as Run from "./Run.ts"
import * as Stock from "./Stock.ts"

/** A spinning fiber may hold an answer back for this many turns. */
const maxWait = 64

// Counts macrotasks, with one immediate for all runs. Once it has moved on, earlier microtasks have drained.
let turn = 0
let ticking = false
const tick = () => {
  turn++
  ticking = false
}
const thisTurn = () => {
  if (!ticking) Stock.immediately(tick)
  ticking = true
  return turn
}

/** One answer on its way through the gate. */
export interface Passage {
  /** When it was handed over. Synchronous answers have no order. */
  settle(exit: Exit.Exit<any, any>, cancelled: boolean, order: number | undefined, step: number | undefined): void
}

export class Gate {
  /** The order of the latest answer. */
  order = 0
  tasks = 0
  /** Called when the last waiting task has run. */
  onDrained: (() => void) | undefined

  #held: Array<(step: number | undefined) => void> | undefined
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

  pass<A, E>(live: Run.Live<A, E>, passage: Passage, deliver: Run.Deliver<A, E>): Run.Cancel {
    let exit: Exit.Exit<A, E> | undefined
    let synchronous = true
    let cancelled = false
    let settled = false

    const settle = (order?: number, step?: number) => {
      settled = true
      this.#inFlight--
      if (this.#inFlight > 0 && order !== undefined) this.#activeIn = thisTurn()
      passage.settle(exit!, cancelled, order, step)
      deliver(exit!)
    }
    const release = (step: number | undefined) => {
      if (!settled) settle(++this.order, step)
    }

    this.#inFlight++
    const stop = Run.unrecorded(live, (result) => {
      if (exit !== undefined) return
      exit = result
      if (!synchronous) this.#arrive(release)
    })
    synchronous = false
    if (exit !== undefined) settle()
    else this.#activeIn = thisTurn()

    return () => {
      if (settled || cancelled) return
      cancelled = true
      if (exit === undefined && stop) {
        synchronous = true
        Run.unrecorded(stop)
        synchronous = false
        this.#activeIn = thisTurn()
        if (exit === undefined) return
      }
      exit = Exit.interrupt()
      settle()
    }
  }

  #arrive(release: (step: number | undefined) => void) {
    if (this.#held !== undefined) this.#held.push(release)
    else if (this.tasks === 0 && this.#activeIn < turn) release(undefined)
    else this.#pump((this.#held = [release]), 0, 0)
  }

  #pump(held: Array<(step: number | undefined) => void>, next: number, waited: number) {
    Stock.immediately(() => {
      if (this.tasks > 0 && waited < maxWait) return this.#pump(held, next, waited + 1)
      if (next + 1 < held.length) this.#pump(held, next + 1, 0)
      else this.#held = undefined
      this.#activeIn = thisTurn()
      held[next]!(this.tasks > 0 ? this.#steps : undefined)
    })
  }
}
