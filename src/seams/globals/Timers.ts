/** Timers as calls, so that they fire in their recorded turn and a replay does not wait for them. */
import * as Exit from "effect/Exit"
import nodeTimers from "node:timers"
import timerPromises from "node:timers/promises"
import { promisify } from "node:util"
import * as Callbacks from "../../kernel/Callbacks.ts"
import type { Operation } from "../../kernel/Operation.ts"
import type * as Run from "../../kernel/Run.ts"
import * as Patch from "./Patch.ts"

const timerCall = (name: string): Operation<number> => ({ seam: "clock", name, role: "timer" })
const Timeout = timerCall("setTimeout")
const Interval = timerCall("setInterval")
const SignalTimeout = timerCall("AbortSignal.timeout")

const { clearTimeout, setTimeout } = globalThis

const toMillis = (delay: any): number => (delay >= 1 && delay < 2 ** 31 ? Number(delay) : 1)

const timers = new WeakMap<object, Timer>()
/** Those that the app has turned into a number. */
const numbered = new Map<number, Timer>()

/** The app holds a stock timer object. While recording it keeps the time, and on replay it is only a handle. */
class Timer {
  readonly handle: NodeJS.Timeout
  id: number | undefined
  readonly #run: Run.Run
  readonly #op: Operation<number>
  readonly #millis: number
  readonly #callback: ReturnType<typeof Callbacks.guarded>
  readonly #args: Array<unknown>
  #call: Run.Call | undefined
  #cancel: Run.Cancel | undefined
  #done: Run.Deliver<void, never> | undefined
  #live: NodeJS.Timeout | undefined
  #cleared = false
  #detached = false

  constructor(run: Run.Run, op: Operation<number>, [callback, delay, ...args]: Array<any>, start: Patch.Fn) {
    this.#run = run
    this.#op = op
    this.#millis = toMillis(delay)
    this.#callback = Callbacks.guarded(run, callback)
    this.#args = args
    this.handle = start([() => (this.#call ? this.#done?.(Exit.void) : run.offline || this.#fire()), delay])
    if (run.offline) clearTimeout(this.handle)
    timers.set(this.handle, this)
    this.refresh()
  }

  refresh() {
    this.#cancel?.()
    if (this.#cleared || this.#run.closed) return
    const call = (this.#call = this.#run.begin(this.#op, this.#millis))
    if (this.#detached) call.detach()
    this.#cancel = call.answer(
      (done) => {
        this.#done = done
        if (!this.#run.offline) return undefined
        // A tape asks for this only when it lets the call go live.
        const live = (this.#live = setTimeout(done, this.#millis, Exit.void))
        if (this.#detached) live.unref()
        return () => {
          clearTimeout(live)
          done(Exit.interrupt())
        }
      },
      (exit) => {
        if (this.#call !== call) return
        this.#call = undefined
        if (exit._tag === "Failure") return
        if (this.#op === Interval) this.refresh()
        else numbered.delete(this.id!)
        this.#fire()
      }
    )
  }

  #fire() {
    this.#callback(this.handle, ...this.#args)
  }

  unref() {
    this.#detached = true
    this.#call?.detach()
    this.#live?.unref()
  }

  close() {
    this.#cleared = true
    numbered.delete(this.id!)
    this.#cancel?.()
  }
}

const setTimer =
  (op: Operation<number>): Patch.Handler =>
  (run, args, live) =>
    typeof args[0] === "function" ? new Timer(run, op, args, live).handle : live()

class Immediate {
  cleared = false
  ref = () => this
  unref = () => this
  hasRef = () => true;
  [Symbol.dispose] = () => void (this.cleared = true)
}

const setImmediate: Patch.Handler = (run, [callback, ...args], live) => {
  if (typeof callback !== "function") return live()
  const immediate = new Immediate()
  const fire = Callbacks.guarded(run, callback)
  run.defer(() => immediate.cleared || fire(immediate, ...args))
  return immediate
}

// A timer may be cleared from anywhere, so these do not look for a run.
const clear = (stock: Patch.Fn) => (handle: any) => {
  if (handle instanceof Immediate) return handle[Symbol.dispose]()
  ;(typeof handle === "object" ? timers.get(handle) : numbered.get(Number(handle)))?.close()
  return stock(handle)
}

const following = (prototype: object, key: PropertyKey, follow: (timer: Timer, result: any) => void) =>
  Patch.replace(
    prototype,
    key,
    (stock) =>
      function (...args) {
        const result = stock.apply(this, args)
        const timer = timers.get(this)
        if (timer) follow(timer, result)
        return result
      }
  )

const sleep: Patch.Handler = (run, [delay, value, options], live) => {
  const signal: AbortSignal | undefined = options?.signal
  if (signal?.aborted) return live()
  return new Promise((resolve) => {
    const wake = () => {
      signal?.removeEventListener("abort", abort)
      resolve(value)
    }
    const timer = new Timer(run, Timeout, [wake, delay], ([ring]) => setTimeout(ring, toMillis(delay)))
    const abort = () => {
      timer.handle.close()
      // With a signal that is aborted, the stock function rejects in its own words.
      resolve(live())
    }
    signal?.addEventListener("abort", abort, { once: true })
    if (options?.ref === false) timer.handle.unref()
  })
}

const nextTurn: Patch.Handler = (run, [value, options], live) =>
  new Promise((resolve) => run.defer(() => resolve(options?.signal?.aborted ? live() : value)))

const signalTimeout: Patch.Handler = (run, [millis], live) => {
  if (!Number.isSafeInteger(millis) || millis < 0) return live()
  const controller = new AbortController()
  const call = run.begin<number, unknown, never>(SignalTimeout, millis)
  call.detach()
  Callbacks.listen(
    run,
    call,
    (timedOut) => {
      const signal: AbortSignal = live()
      signal.addEventListener("abort", () => timedOut(signal.reason))
    },
    (reason) => controller.abort(reason ?? new DOMException("Timed out.", "TimeoutError"))
  )
  return controller.signal
}

const promisified = (handler: Patch.Handler, key: "setTimeout" | "setImmediate") => (stock: Patch.Fn) =>
  Object.defineProperty(Patch.intercepting(stock, handler), promisify.custom, { get: () => timerPromises[key] })

export const patches = (): Array<Patch.Patch> => {
  const sample = setTimeout(() => {})
  clearTimeout(sample)
  const starters = {
    setTimeout: promisified(setTimer(Timeout), "setTimeout"),
    setImmediate: promisified(setImmediate, "setImmediate"),
    setInterval: (stock: Patch.Fn) => Patch.intercepting(stock, setTimer(Interval))
  }
  return [
    Object.entries({ ...starters, clearTimeout: clear, clearInterval: clear, clearImmediate: clear }).map(
      ([key, make]) => {
        // The module's functions are the global ones, and stay so.
        const made = new WeakMap<Patch.Fn, Patch.Fn>()
        const once = (stock: Patch.Fn) => made.get(stock) ?? made.set(stock, make(stock)).get(stock)!
        return [globalThis, nodeTimers].flatMap((target) => Patch.replace(target, key, once))
      }
    ),
    following(sample, "unref", (timer) => timer.unref()),
    following(sample, "refresh", (timer) => timer.refresh()),
    following(sample, "close", (timer) => timer.close()),
    following(sample, Symbol.dispose, (timer) => timer.close()),
    following(sample, Symbol.toPrimitive, (timer, id) => numbered.set((timer.id = id), timer)),
    Patch.intercept(timerPromises, "setTimeout", sleep),
    Patch.intercept(timerPromises, "setImmediate", nextTurn),
    Patch.intercept(Patch.host.Bun, "sleep", (run, [delay], live, self) =>
      typeof delay === "number" ? sleep(run, [delay], live, self) : live()
    ),
    Patch.intercept(AbortSignal, "timeout", signalTimeout)
  ].flat(2)
}
