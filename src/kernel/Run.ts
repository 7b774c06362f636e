/**
 * A run is a request, a job attempt, a test or the boot. Seams talk to it without knowing whether it is a
 * ledger, which asks the live service, or a tape, which asks the cassette.
 */
import * as Context from "effect/Context"
import type * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Scheduler from "effect/Scheduler"
import type * as Tracer from "effect/Tracer"
import { AsyncLocalStorage } from "node:async_hooks"
import type * as Cassette from "../cassette/Cassette.ts"
import type { Gauge, Operation } from "./Operation.ts"

/** It must not throw, and may be called outside its run. `Callbacks` is for what is no fiber and no promise. */
export type Deliver<A, E> = (exit: Exit.Exit<A, E>) => void

/** Cuts a call off. Its `Deliver` still runs once, when the cancellation has finished. */
export type Cancel = () => void

/** Starts the real work. Work that returns no `Cancel` is abandoned at once when its call is cut off. */
export type Live<A, E> = (done: Deliver<A, E>) => Cancel | void

/** A piece of a stream: bytes or values. `undefined` is the end. */
export type Chunk = Uint8Array | ReadonlyArray<unknown> | undefined

/** One entry in the making, or being played. */
export interface Call<A = unknown, E = unknown> {
  answer(live: Live<A, E>, deliver: Deliver<A, E>): Cancel
  /** The next piece of the stream that belongs to this call. */
  chunk<C extends Chunk>(live: Live<C, E>, deliver: Deliver<C, E>): Cancel
  /** All the bytes that are left of that stream. */
  rest(live: Live<Uint8Array, E>, deliver: Deliver<Uint8Array, E>): Cancel
  /** The run does not wait for this call, as for a timer that was unreferenced. */
  detach(): void
}

/** What a web framework knows about a request. It is asked only for what is needed. */
export interface Framework {
  error(): unknown
  route(): { readonly route: string; readonly params: Record<string, string> } | undefined
  notes(variables: ReadonlyArray<string>): Iterable<readonly [Cassette.Note["kind"], string, unknown]>
}

export abstract class Run {
  /** A replay: nothing may reach the outside. */
  abstract readonly offline: boolean
  abstract readonly id: string
  /** The run that built the app's layers. */
  readonly boot: Run
  /** Calls made after this are live and unrecorded. A tape is never closed. */
  closed = false

  /** On a boot: the part of the globals that its app has turned off. */
  without: string | undefined
  /** Its writes reach the real environment even in a replay, as those of a test must. */
  writesEnv = false
  framework: Framework | undefined
  /** The response's body is known to be a stream. */
  streaming = false
  /** The latest stream that the app took from a response which `fetch` had decoded. */
  decoded: ReadableStream | null | undefined
  /** The first span, where the app has a tracer. */
  span: Tracer.Span | undefined
  /** What the app asked for: to keep this run, or to keep no more than its route. */
  wish: "keep" | "omit" | undefined
  /** The handler has given its response. */
  responded = false
  /** The first error that escaped: from the handler, a streamed body or work that outlived the response. */
  failure: { readonly error: unknown } | undefined
  onFailure: (() => void) | undefined
  /** In a replay: why the cassette cannot be replayed after all. */
  refusal: string | undefined

  #dispatcher: Scheduler.SchedulerDispatcher | undefined

  constructor(boot: Run | undefined) {
    this.boot = boot ?? this
  }

  get dispatcher(): Scheduler.SchedulerDispatcher {
    return (this.#dispatcher ??= new Scheduler.MixedScheduler("async", (task) => {
      this.defer(task)
      return () => {}
    }).makeDispatcher())
  }

  fail(error: unknown): void {
    if (this.failure !== undefined) return
    this.failure = { error }
    this.onFailure?.()
  }

  /** A line that the app wrote to the console. */
  logged(level: string, values: ReadonlyArray<unknown>): void {
    this.note("log", level, values)
    // Once a response is on its way, this is all that Hono's stream helpers leave of a failure.
    const isLate = this.streaming || this.responded
    if (isLate && level === "error" && values.length === 1 && values[0] instanceof Error) this.fail(values[0])
  }

  abstract begin<Args, A, E>(op: Operation<Args, A>, args: Args): Call<A, E>
  /** A synchronous call. What `live` throws is thrown again. */
  abstract read<Args, A>(op: Operation<Args, A>, args: Args, live: () => A): A
  abstract sample<A extends number | bigint>(gauge: Gauge<A>, live: () => A): A
  /** Takes back the last reading, because it was not the app's own. */
  abstract unsample(gauge: Gauge): void
  /** Runs `task` in a later turn. No answer is handed over while tasks wait. */
  abstract defer(task: () => void): void
  /** The run is not over until `work` has settled. */
  abstract hold(work: PromiseLike<unknown>): void
  abstract note(kind: Cassette.Note["kind"], name: string, value: unknown): void
}

// `null` masks the run. Effect carries this storage across every fiber boundary.
const storage = new AsyncLocalStorage<Run | null>()
let quiet = false

/** Answers fibers that are in no run of their own. Only a replay layer that is composed by hand sets it. */
export const Fallback: Context.Reference<Run | undefined> = Context.Reference<Run | undefined>(
  "effect-cassette/Run/Fallback",
  { defaultValue: () => undefined }
)

export const current = (): Run | undefined => {
  const run = quiet ? null : storage.getStore()
  if (run === null) return undefined
  return run !== undefined && !run.closed ? run : Fiber.getCurrent()?.getRef(Fallback)
}

/** The run that this code started in, even if it is closed. */
export const enclosing = (): Run | undefined => storage.getStore() ?? undefined

export const within = <Args extends Array<unknown>, A>(run: Run, f: (...args: Args) => A, ...args: Args): A =>
  storage.run(run, f, ...args)

/** Runs `f`, and all that it starts, outside any run. */
export const unrecorded = <Args extends Array<unknown>, A>(f: (...args: Args) => A, ...args: Args): A =>
  storage.run(null, f, ...args)

/** A cheaper `unrecorded`, for a function that starts nothing. */
export const quietly = <A>(f: () => A): A => {
  const before = quiet
  quiet = true
  try {
    return f()
  } finally {
    quiet = before
  }
}

const stockScheduler = new Scheduler.MixedScheduler()

class Router implements Scheduler.SchedulerDispatcher {
  #stock: Scheduler.SchedulerDispatcher | undefined

  get #target() {
    return current()?.dispatcher ?? (this.#stock ??= stockScheduler.makeDispatcher())
  }

  scheduleTask(task: () => void, priority: number) {
    this.#target.scheduleTask(task, priority)
  }

  flush() {
    this.#target.flush()
  }
}

class RoutingScheduler extends Scheduler.MixedScheduler {
  override makeDispatcher(): any {
    return new Router()
  }
}

/** Sends each fiber task to the run that scheduled it, so that the run knows when it is idle. */
export const scheduler: Scheduler.Scheduler = new RoutingScheduler()
