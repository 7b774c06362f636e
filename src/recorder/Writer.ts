/** Redacts and stores cassettes off the request's path. A slow or broken store costs cassettes, never requests. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import * as Metric from "effect/Metric"
import * as Queue from "effect/Queue"
import type * as Scope from "effect/Scope"
import type { Cassette } from "../cassette/Cassette.ts"
import * as Summary from "../cassette/Summary.ts"
import * as Redaction from "../redaction/Redaction.ts"
import { CassetteStore } from "../stores/CassetteStore.ts"
import * as Pointer from "../stores/Pointer.ts"
import type { Settings } from "./Settings.ts"

const counter = (name: string, description: string) => Metric.counter(name, { description, incremental: true })

export const metrics: Record<"kept" | "dropped" | "failed", Metric.Counter<number>> = {
  kept: counter("cassette_kept_total", "Cassettes that were stored"),
  dropped: counter("cassette_dropped_total", "Runs that were throttled, or that found the queue full"),
  failed: counter("cassette_failed_total", "Cassettes that could not be made or stored")
}

const concurrency = 4
const putTimeout = "30 seconds"
const maxQueuedBytes = 64 * 1024 * 1024

export interface Writer {
  /** Whether there is room. When there is none, the run counts as dropped. */
  admit(): boolean
  drop(): void
  /** Resolves when the cassette is stored, or has failed to be. `size` is about the memory that `make` holds. */
  write(make: () => Cassette, size: number): Promise<void>
  fault(error: unknown): void
  readonly flush: Effect.Effect<void>
}

interface Job {
  readonly make: () => Cassette
  readonly done: () => void
}

/** Must be built outside any run. */
export const make = Effect.fnUntraced(function* (
  settings: Settings
): Effect.fn.Return<Writer, never, CassetteStore | Scope.Scope> {
  const store = yield* CassetteStore
  const context = yield* Effect.context()
  const jobs = yield* Queue.unbounded<Job>()
  const empty = yield* Latch.make(true)
  let waiting = 0
  let bytes = 0

  const report = (cause: Cause.Cause<unknown>) => {
    const error = Cause.squash(cause)
    const reason = error instanceof Error ? `${error.name}: ${error.message}` : "an unknown fault"
    return Effect.andThen(Metric.update(metrics.failed, 1), Effect.logWarning(`cassette not stored: ${reason}`))
  }

  const put = Effect.fnUntraced(function* (job: Job) {
    const cassette = Redaction.redact(job.make(), settings.redact, process.env)
    const { key, size } = yield* Effect.timeout(store.put(cassette), putTimeout)
    const [status, route] = [Summary.status(cassette), Summary.route(cassette)]
    const pointer = { id: cassette.id, store: store.name, key, size, status, route }
    yield* Metric.update(metrics.kept, 1)
    yield* Effect.logInfo(Pointer.format(pointer))
    yield* Effect.tryPromise(async () => settings.onStored?.(pointer)).pipe(
      Effect.timeout(putTimeout),
      Effect.ignore({ log: "Warn", message: "cassette: onStored failed" })
    )
  })

  const work = Effect.flatMap(Queue.take(jobs), (job) =>
    put(job).pipe(Effect.catchCause(report), Effect.ensuring(Effect.sync(job.done)))
  )
  for (let worker = 0; worker < concurrency; worker++) yield* Effect.forkScoped(Effect.forever(work))

  const drop = () => metrics.dropped.updateUnsafe(1, context)
  const admit = () => {
    const hasRoom = waiting < settings.queueSize && bytes < maxQueuedBytes
    if (!hasRoom) drop()
    return hasRoom
  }

  return {
    admit,
    drop,
    write: (make, size) =>
      new Promise((resolve) => {
        if (!admit()) return resolve()
        waiting++
        bytes += size
        empty.closeUnsafe()
        const done = () => {
          bytes -= size
          if (--waiting === 0) empty.openUnsafe()
          resolve()
        }
        Queue.offerUnsafe(jobs, { make, done })
      }),
    fault: (error) => void Effect.runForkWith(context)(report(Cause.die(error))),
    flush: Effect.timeoutOrElse(empty.await, {
      duration: settings.flushMs,
      orElse: () => Effect.logWarning(`cassette: closed with ${waiting} not yet stored`)
    })
  }
})
