/**
 * Macrotasks for replays. Every runtime drains its microtasks between two immediates, also between those that were
 * set together, so a few are set ahead: going round the event loop for each step costs more than most steps do.
 */
import * as Stock from "./Stock.ts"

/** How many more are set than are needed. Once they are used up, the event loop gets its turn. */
const ahead = 10

const tasks: Array<() => void> = []
let immediates = 0

const runNext = () => {
  immediates--
  tasks.shift()?.()
}

/** Runs `task` once the microtasks have drained, in whichever async context. */
export const next = (task: () => void): void => {
  if (tasks.push(task) <= immediates) return
  for (; immediates < tasks.length + ahead; immediates++) Stock.immediately(runNext)
}
