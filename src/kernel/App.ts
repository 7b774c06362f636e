/** The app as a service, and the hook through which a recorder or a replayer opens its runs. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import * as Scope from "effect/Scope"
import { Ledger, type Limits, unlimited } from "./Ledger.ts"
import type { Operation } from "./Operation.ts"
import * as Perform from "./Perform.ts"
import * as Run from "./Run.ts"
import * as Telemetry from "./Telemetry.ts"

/** A web-standard handler. Servers pass their own values after the request. */
export type Fetch = (request: Request, env?: any, executionContext?: any) => Response | Promise<Response>

export class App extends Context.Service<App, { readonly fetch: Fetch }>()("effect-cassette/App") {}

export interface Task<I> {
  readonly kind: "job" | "run"
  readonly name: string
  /** The id of the run that caused this one. */
  parent?(input: I): string | undefined
}

export interface Hook {
  /** A replay, offline or live: workers take no jobs. */
  readonly replaying?: true
  fetch(handler: Fetch): Fetch
  /** Each call of the result is a run of its own. */
  task<I, A, E>(task: Task<I>, handler: (input: I) => Effect.Effect<A, E>): (input: I) => Effect.Effect<A, E>
}

export const Hook: Context.Reference<Hook | undefined> = Context.Reference<Hook | undefined>("effect-cassette/Hook", {
  defaultValue: () => undefined
})

/** The app for any `fetch` handler. `HonoApp.layer` is built on it. */
export const make = (fetch: Fetch): Effect.Effect<App["Service"]> =>
  Hook.useSync((hook) => ({ fetch: hook ? hook.fetch(fetch) : fetch }))

/** The services for the app's runs. */
export const services = <R>(): Effect.Effect<Context.Context<R>, never, R> => Effect.map(Effect.context<R>(), forRuns)

const forRuns = <R>(context: Context.Context<R>) => (Context.get(context, Hook) ? Telemetry.isolate(context) : context)

/** Gives `effect` the services for runs of `context`, over those of its caller, which are mostly the same ones. */
export const provide = <A, E, R>(effect: Effect.Effect<A, E, R>, context: Context.Context<R>): Effect.Effect<A, E> =>
  Effect.updateContext(effect, (outer: Context.Context<never>) =>
    outer === context ? forRuns(context) : Context.merge(outer, forRuns(context))
  )

export type Runner<R> = <A, E>(
  effect: Effect.Effect<A, E, R>,
  options?: { readonly signal?: AbortSignal }
) => Promise<A>

/**
 * Runs effects from a handler, with the services that the app was built with. Closing the app interrupts them.
 *
 * ```ts
 * const run = yield* App.runner<Orders>()
 * app.post("/orders", async (c) => c.json(await run(placeOrder(await c.req.json()))))
 * ```
 */
export const runner = Effect.fnUntraced(function* <R = never>(): Effect.fn.Return<Runner<R>, never, R | Scope.Scope> {
  const run = Effect.runPromiseWith(yield* services<R>())
  const onFiberStart = Fiber.runIn(yield* Scope.fork(yield* Effect.scope, "parallel"))
  return (effect, options) => run(effect, { signal: options?.signal, onFiberStart })
})

/** A replayed boot runs no task. It gets the result of one that it waited for, and waits for ever for the others. */
const AtBoot: Operation = { seam: "task", name: "run", role: "event" }

/**
 * Names a unit of work, such as a cron tick or a script. Each call of the result is recorded like a request, and
 * a replay calls `handler` with the recorded input. Inside another run it is simply part of that run.
 *
 * ```ts
 * const sweep = yield* App.task("sweep", (day: string) => deleteCartsBefore(day))
 * ```
 */
export const task = <I = void, A = void, E = never, R = never>(
  name: string | Task<I>,
  handler: (input: I) => Effect.Effect<A, E, R>
): Effect.Effect<(input: I) => Effect.Effect<A, E>, never, R> =>
  Effect.map(Effect.context<R>(), (context) => {
    const work = (input: I) =>
      provide(
        Effect.suspend(() => handler(input)),
        context
      )
    const named: Task<I> = typeof name === "string" ? { kind: "run", name } : name
    const hooked = Context.get(context, Hook)?.task(named, work)
    return (input) =>
      Effect.withFiber((fiber) => {
        const run = Run.current()
        if (hooked === undefined || (run && (run.boot !== run || fiber.getRef(Run.Fallback)))) return work(input)
        return Perform.effect(AtBoot, named.name, () => hooked(input))
      })
  })

/** Runs `effect` on a fiber that belongs to `run`, or to no run. Interruption passes through. */
export const inRun = <A, E, R>(run: Run.Run | undefined, effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.withFiber((parent) => {
    const fork = Effect.runForkWith(parent.context as Context.Context<R>)
    const fiber = run ? Run.within(run, fork, effect) : Run.unrecorded(fork, effect)
    return (
      fiber.pollUnsafe() ??
      Effect.onExitPrimitive(Fiber.join(fiber), () => (fiber.pollUnsafe() ? undefined : Fiber.interrupt(fiber)))
    )
  })

/** The boot's ledger. It stays closed, and costs nothing, unless a recorder opens it. */
export class Boot extends Ledger {
  override closed = true
  startable = true

  open(limits: Limits): void {
    this.limits = limits
    this.left = limits.maxEffectBytes
    this.closed = false
  }
}

export interface Started<R> {
  readonly context: Context.Context<R>
  readonly close: () => Promise<void>
}

/** Builds `layer` inside `boot`, in a scope that `close` ends. */
export const build = <R, E>(
  layer: Layer.Layer<R, E>,
  boot: Run.Run
): Promise<Started<R>> & Pick<Started<R>, "close"> => {
  const scope = Scope.makeUnsafe()
  const fiber = Run.within(boot, () => Effect.runFork(Layer.buildWithScope(layer, scope)))
  const close = () => Effect.runPromise(Effect.andThen(Fiber.interrupt(fiber), Scope.close(scope, Exit.void)))
  const started = Effect.runPromise(
    Effect.onError(Fiber.join(fiber), (cause) => Scope.close(scope, Exit.failCause(cause)))
  )
  return Object.assign(
    started.then((context) => ({ context, close })),
    { close }
  )
}

/** Builds any layer with a boot ledger, which takes every call made until the layer is ready. */
export const boot = async <R, E>(layer: Layer.Layer<R, E>): Promise<Started<R>> => {
  const ledger = new Boot(undefined, unlimited)
  try {
    return await build(layer, ledger)
  } finally {
    ledger.closed = true
    ledger.startable = false
  }
}

export interface Server extends AsyncDisposable {
  readonly fetch: Fetch
  /** Writes the cassettes that are still on their way, then releases the layers. */
  readonly close: () => Promise<void>
}

/**
 * Builds the app's layers and gives its handler.
 *
 * ```ts
 * const server = await App.start(Shop.pipe(Layer.provide(Recorder.layer(seams, Live)), Layer.provide(FileStore.layer())))
 * Bun.serve({ fetch: server.fetch })
 * ```
 */
export const start = async <E>(layer: Layer.Layer<App, E>): Promise<Server> => {
  const { context, close } = await boot(layer)
  return { fetch: Context.get(context, App).fetch, close, [Symbol.asyncDispose]: close }
}
