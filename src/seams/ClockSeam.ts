/** Effect's `Clock`: its readings and its sleeps. */
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type { Gauge, Operation } from "../kernel/Operation.ts"
import * as Perform from "../kernel/Perform.ts"
import type { Seam } from "../kernel/Seam.ts"
import * as Telemetry from "../kernel/Telemetry.ts"

export const millis = (name: string): Gauge<number> => ({ seam: "clock", name, wall: true, fromMillis: Math.round })

export const nanos = (name: string, wall: boolean): Gauge<bigint> => ({
  seam: "clock",
  name,
  wall,
  fromMillis: (value) => BigInt(Math.round(value * 1000)) * 1000n
})

const Sleep: Operation<number, void> = { seam: "clock", name: "sleep", role: "timer" }

// Spans and loggers read the unsafe methods, so each method has a gauge of its own.
const wrap = (live: Clock.Clock): Clock.Clock => {
  const reader =
    <A extends number | bigint>(gauge: Gauge<A>, read: () => A) =>
    () =>
      Perform.sample(gauge, read)
  const wallMillis = () => live.currentTimeMillisUnsafe()
  const wallNanos = () => live.currentTimeNanosUnsafe()
  const monotonic = () => live.monotonicTimeNanosUnsafe()
  return {
    currentTimeMillis: Effect.sync(reader(millis("currentTimeMillis"), wallMillis)),
    currentTimeMillisUnsafe: reader(Telemetry.logClock, wallMillis),
    currentTimeNanos: Effect.sync(reader(nanos("currentTimeNanos", true), wallNanos)),
    currentTimeNanosUnsafe: reader(nanos("currentTimeNanosUnsafe", true), wallNanos),
    monotonicTimeNanos: Effect.sync(reader(nanos("monotonicTimeNanos", false), monotonic)),
    monotonicTimeNanosUnsafe: reader(nanos("monotonicTimeNanosUnsafe", false), monotonic),
    sleep(duration) {
      const delay = Duration.toMillis(duration)
      if (delay <= 0) return Effect.yieldNow
      return delay === Infinity ? Effect.never : Perform.effect(Sleep, delay, () => live.sleep(duration))
    }
  }
}

export const seam: Seam<never> = {
  name: "clock",
  // A replay keeps the stock clock for what runs outside it, such as a logger.
  build: (live = Context.empty()) => Effect.sync(() => Context.make(Clock.Clock, wrap(Context.get(live, Clock.Clock))))
}
