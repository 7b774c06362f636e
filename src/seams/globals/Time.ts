/** `Date`, `performance.now` and `process.hrtime`. */
import type { Gauge } from "../../kernel/Operation.ts"
import * as ClockSeam from "../ClockSeam.ts"
import * as Patch from "./Patch.ts"

const DateNow = ClockSeam.millis("Date.now")
const NewDate = ClockSeam.millis("Date")
const PerformanceNow: Gauge<number> = { seam: "clock", name: "performance.now", wall: false, fromMillis: Number }
const HrTime = ClockSeam.nanos("hrtime", false)

const reading =
  (gauge: Gauge): Patch.Handler =>
  (run, _args, live) =>
    run.sample(gauge, live)

const date = (Stock: any) => {
  const now = () => new Stock().getTime()
  return function Date(...args: Array<unknown>): unknown {
    const run = args.length === 0 || !new.target ? Patch.runOf() : undefined
    if (!new.target) return run ? new Stock(run.sample(NewDate, now)).toString() : Stock()
    if (run) args = [run.sample(NewDate, now)]
    return new.target === Date ? new Stock(...args) : Reflect.construct(Stock, args, new.target)
  }
}

const second = 1_000_000_000n
const toNanos = ([seconds, nanos]: [number, number]) => BigInt(seconds) * second + BigInt(nanos)

const hrtime: Patch.Handler = (run, [since], live) => {
  const nanos = run.sample(HrTime, () => toNanos(live([]))) - (since ? toNanos(since) : 0n)
  return [Number(nanos / second), Number(nanos % second)]
}

// A replacement copies the properties of its original, so those are patched first.
export const patches = (): Array<Patch.Patch> =>
  [
    Patch.intercept(Date, "now", reading(DateNow)),
    Patch.replace(globalThis, "Date", date),
    new Patch.Patch(Date.prototype, "constructor", () => ({ value: Date })),
    Patch.intercept(performance, "now", reading(PerformanceNow)),
    Patch.intercept(process.hrtime, "bigint", reading(HrTime)),
    Patch.intercept(process, "hrtime", hrtime)
  ].flat()
