/** The runtime's own clock and timers, saved before any seam can patch them. */

export const now: () => number = performance.now.bind(performance)
export const wallTime: () => number = Date.now
export const random: () => number = Math.random

const { clearTimeout, setImmediate, setTimeout } = globalThis

export const immediately = (task: () => void): void => void setImmediate(task)

/** Returns how to cancel the timer. */
export const after = (millis: number, task: () => void, options?: { readonly unref: boolean }): (() => void) => {
  const timer = setTimeout(task, millis)
  if (options?.unref) timer.unref()
  return () => clearTimeout(timer)
}

/** Such as `bun 1.5.0`. Bun and Deno report a Node version too, so they come first. */
export const runtime: string = ["bun", "deno", "node"]
  .flatMap((name) => (process.versions[name] ? `${name} ${process.versions[name]}` : []))
  .at(0)!
