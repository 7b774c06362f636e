/** Copies log lines onto the run, and keeps what loggers and tracers do off it: they differ between production and a laptop. */
import * as Context from "effect/Context"
import * as Logger from "effect/Logger"
import * as Tracer from "effect/Tracer"
import type { Gauge } from "./Operation.ts"
import * as Run from "./Run.ts"

/** The clock that Effect reads for each log line. */
export const logClock: Gauge<number> = {
  seam: "clock",
  name: "currentTimeMillisUnsafe",
  wall: true,
  fromMillis: Math.round
}

const isolated = new WeakSet<object>()
/** A worker asks for each job, with the same context. */
const made = new WeakMap<object, Context.Context<any>>()

export const isolate = <R>(context: Context.Context<R>): Context.Context<R> =>
  made.get(context) ?? made.set(context, withIsolation(context) as Context.Context<any>).get(context)!

const withIsolation = <R>(context: Context.Context<R>): Context.Context<R> => {
  const loggers = Context.get(context, Logger.CurrentLoggers)
  if (isolated.has(loggers)) return context
  const logger = Logger.make((options) => {
    const run = Run.current()
    run?.unsample(logClock)
    const errors = options.cause.reasons.flatMap((reason) =>
      reason._tag === "Interrupt" ? [] : [reason._tag === "Fail" ? reason.error : reason.defect]
    )
    run?.note("log", options.logLevel.toLowerCase(), [options.message, errors].flat())
    Run.unrecorded(() => loggers.forEach((stock) => stock.log(options)))
  })
  const replacement = new Set([logger])
  isolated.add(replacement)
  const logged = Context.add(context, Logger.CurrentLoggers, replacement)
  return context.mapUnsafe.has(Tracer.Tracer.key)
    ? Context.add(logged, Tracer.Tracer, isolateTracer(Context.get(context, Tracer.Tracer)))
    : logged
}

const isolateTracer = (tracer: Tracer.Tracer): Tracer.Tracer => ({
  ...(tracer.context && { context: tracer.context.bind(tracer) }),
  span(options) {
    const span = Run.unrecorded(() => tracer.span(options))
    // Ending a span exports it, which reads the clock and may call `fetch`.
    for (const method of ["end", "event"] as const) {
      const stock: (...args: Array<any>) => void = span[method].bind(span)
      span[method] = (...args: Array<unknown>) => Run.unrecorded(stock, ...args)
    }
    const run = Run.current()
    if (run && run.span === undefined) {
      run.span = span
      span.attribute("cassette.id", run.id)
    }
    return span
  }
})
