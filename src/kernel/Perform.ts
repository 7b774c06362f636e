/** Makes a call through the current run, in whichever style the service has. Outside a run, the call is just live. */
import * as Cause from "effect/Cause"
import * as Channel from "effect/Channel"
import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Pull from "effect/Pull"
import * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import * as Finalizers from "./Finalizers.ts"
import type { Gauge, Operation } from "./Operation.ts"
import * as Run from "./Run.ts"

/** `call.answer`, `call.chunk` or `call.rest`, bound to its call. */
export type Ask<A, E> = (live: Run.Live<A, E>, deliver: Run.Deliver<A, E>) => Run.Cancel

/** Runs `effect` on a fiber of its own, so that the app's fiber takes the same steps as it will on replay. */
const liveEffect =
  <A, E, R>(context: Context.Context<R>, effect: () => Effect.Effect<A, E, R>): Run.Live<A, E> =>
  (done) => {
    const fiber = Effect.runForkWith(context)(Effect.suspend(effect))
    fiber.addObserver(done)
    return () => fiber.interruptUnsafe()
  }

const livePromise =
  <A>(promise: () => PromiseLike<A>): Run.Live<A, unknown> =>
  (done) => {
    const fail = (error: unknown) => done(Exit.fail(error))
    try {
      promise().then((value) => done(Exit.succeed(value)), fail)
    } catch (error) {
      fail(error)
    }
  }

/** Interrupting it cancels the call, and waits until the cancellation has finished. */
export const askEffect = <A, E, R>(ask: Ask<A, E>, live: () => Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.withFiber((fiber) => answered(ask, liveEffect(fiber.context as Context.Context<R>, live)))

const answered = <A, E>(ask: Ask<A, E>, live: Run.Live<A, E>) =>
  Effect.callback<A, E>((resume) => {
    let deliver: Run.Deliver<A, E> | undefined = resume
    const cancel = ask(live, (exit) => {
      const waiting = deliver
      deliver = undefined
      waiting?.(exit)
    })
    if (deliver === undefined) return undefined
    return Effect.callback<void>((cancelled) => {
      if (deliver === undefined) return cancelled(Effect.void)
      deliver = () => cancelled(Effect.void)
      cancel()
    })
  })

/** A promise cannot be interrupted: when a replay ends first, it stays pending. */
export const askPromise = <A>(ask: Ask<A, unknown>, live: () => PromiseLike<A>): Promise<A> =>
  new Promise((resolve, reject) => {
    ask(livePromise(live), (exit) => {
      if (exit._tag === "Success") resolve(exit.value)
      else if (!Cause.hasInterruptsOnly(exit.cause)) reject(Cause.squash(exit.cause))
    })
  })

export const effect = <Args, A, E, R>(
  op: Operation<Args, NoInfer<A>>,
  args: Args,
  live: () => Effect.Effect<A, E, R>
): Effect.Effect<A, E, R> =>
  Effect.withFiber((fiber) => {
    const call = Run.current()?.begin<Args, A, E>(op, args)
    if (call === undefined) return live()
    return answered(
      (start, deliver) => call.answer(start, deliver),
      liveEffect(fiber.context as Context.Context<R>, live)
    )
  })

/** `effect` for a user's own service, which may add finalizers to its caller's Scope. */
export const ownEffect: typeof effect = (op, args, live) => effect(op, args, () => Finalizers.unrecorded(live()))

export const promise = <Args, A>(op: Operation<Args, NoInfer<A>>, args: Args, live: () => Promise<A>): Promise<A> => {
  const call = Run.current()?.begin<Args, A, unknown>(op, args)
  return call ? askPromise((start, deliver) => call.answer(start, deliver), live) : live()
}

export const sync = <Args, A>(op: Operation<Args, NoInfer<A>>, args: Args, live: () => A): A => {
  const run = Run.current()
  return run ? run.read(op, args, live) : live()
}

export const sample = <A extends number | bigint>(gauge: Gauge<A>, live: () => A): A => {
  const run = Run.current()
  return run ? run.sample(gauge, live) : live()
}

/** One entry for the whole stream: its chunks, and as its answer the end of the stream's finalizers. */
export const stream = <Args, A, E, R>(
  op: Operation<Args, void>,
  args: Args,
  live: () => Stream.Stream<A, E, R>
): Stream.Stream<A, E, R> =>
  Stream.suspend(() => {
    const call = Run.current()?.begin<Args, void, E>(op, args)
    if (call === undefined) return live()
    const scope = Scope.makeUnsafe()
    let pull: Pull.Pull<ReadonlyArray<A>, E> | undefined
    const open = () => Effect.flatMap(Scope.provide(Stream.toPull(live()), scope), (opened) => (pull = opened))
    const next = askEffect(
      (start, deliver) => call.chunk(start, deliver),
      () => Pull.catchDone(pull ?? open(), () => Effect.undefined) as Effect.Effect<ReadonlyArray<A> | undefined, E, R>
    )
    const close = (exit: Exit.Exit<unknown, unknown>) =>
      Effect.orDie(
        askEffect<void, E, never>(
          (start, deliver) => call.answer(start, deliver),
          () => Scope.close(scope, exit)
        )
      )
    return Stream.fromChannel(
      Channel.fromTransform(
        Effect.fnUntraced(function* (_upstream, outer) {
          yield* Scope.addFinalizerExit(outer, close)
          return Effect.provideContext(
            Effect.flatMap(next, (chunk) => (chunk ? Effect.succeed(chunk as readonly [A]) : Cause.done())),
            yield* Effect.context<R>()
          )
        })
      )
    )
  })
