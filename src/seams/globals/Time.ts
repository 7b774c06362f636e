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

/** A proxy, so that its statics and its prototype stay those of the stock class. */
const date = (Stock: any) => {
  const stockNow = () => new Stock().getTime()
  const now = () => Patch.runOf()?.sample(NewDate, stockNow) ?? stockNow()
  const proxy: Patch.Fn = new Proxy(Stock, {
    apply: () => new Stock(now()).toString(),
    construct: (_stock, args, target) =>
      Reflect.construct(Stock, args.length > 0 ? args : [now()], target === proxy ? Stock : target)
  })
  return proxy
}

const second = 1_000_000_000n
const toNanos = ([seconds, nanos]: [number, number]) => BigInt(seconds) * second + BigInt(nanos)

const hrtime: Patch.Handler = (run, [since], live) => {
  const nanos = run.sample(HrTime, () => toNanos(live([]))) - (since ? toNanos(since) : 0n)
  return [Number(nanos / second), Number(nanos % second)]
}

// A replacement copies the properties of its original, so `hrtime.bigint` is patched first.
export const patches = (): Array<Patch.Patch> =>
  [
    Patch.intercept(Date, "now", reading(DateNow)),
    Patch.replace(globalThis, "Date", date),
    new Patch.Patch(Date.prototype, "constructor", () => ({ value: Date })),
    Patch.intercept(performance, "now", reading(PerformanceNow)),
    Patch.intercept(process.hrtime, "bigint", reading(HrTime)),
    Patch.intercept(process, "hrtime", hrtime)
  ].flat()
