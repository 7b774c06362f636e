/** Makes a call through the current run, in whichever style the service has. Outside a run, the call is just live. */
import * as Cause from "effect/Cause"
import * as Channel from "effect/Channel"
import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Pull from "effect/Pull"
import * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import * as Finalizers from "./Finalizers.ts"
import type { Gauge, Operation } from "./Operation.ts"
import * as Run from "./Run.ts"

/** `call.answer`, `call.chunk` or `call.rest`, bound to its call. */
export type Ask<A, E> = (live: Run.Live<A, E>, deliver: Run.Deliver<A, E>) => Run.Cancel

type Answering<A, E> = Pick<Run.Call<A, E>, "answer">

/** Runs `effect` on a fiber of its own, so that the app's fiber takes the same steps as it will on replay. */
const liveEffect = <A, E, R>(effect: () => Effect.Effect<A, E, R>): Run.Live<A, E> => {
  const context = Fiber.getCurrent()!.context as Context.Context<R>
  return (done) => {
    const fiber = Effect.runForkWith(context)(Effect.suspend(effect))
    const exit = fiber.pollUnsafe()
    if (exit) return done(exit)
    fiber.addObserver(done)
    return () => fiber.interruptUnsafe()
  }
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

/** The body of an `Effect.callback`. Interrupting it cancels the call, and waits until the cancellation has finished. */
const awaitAnswer = <A, E>(
  call: Answering<A, E>,
  live: Run.Live<A, E>,
  resume: Run.Deliver<A, E>
): Effect.Effect<void> | undefined => {
  let deliver: Run.Deliver<A, E> | undefined = resume
  const cancel = call.answer(live, (exit) => {
    const waiting = deliver
    deliver = undefined
    waiting?.(exit)
  })
  if (deliver === undefined) return undefined
  // Suspended, because most calls are never interrupted, and a callback is slow to make on Bun.
  return Effect.suspend(() =>
    Effect.callback<void>((cancelled) => {
      if (deliver === undefined) return cancelled(Effect.void)
      deliver = () => cancelled(Effect.void)
      cancel()
    })
  )
}

export const askEffect = <A, E, R>(answer: Ask<A, E>, live: () => Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.callback((resume) => awaitAnswer({ answer }, liveEffect(live), resume))

/** A promise cannot be interrupted: when a replay ends first, it stays pending. */
export const askPromise = <A>(answer: Ask<A, unknown>, live: () => PromiseLike<A>): Promise<A> =>
  promiseAnswer({ answer }, live)

const promiseAnswer = <A>(call: Answering<A, unknown>, live: () => PromiseLike<A>) =>
  new Promise<A>((resolve, reject) => {
    call.answer(livePromise(live), (exit) => {
      if (exit._tag === "Success") resolve(exit.value)
      else if (!Cause.hasInterruptsOnly(exit.cause)) reject(Cause.squash(exit.cause))
    })
  })

export const effect = <Args, A, E, R>(
  op: Operation<Args, NoInfer<A>>,
  args: Args,
  live: () => Effect.Effect<A, E, R>
): Effect.Effect<A, E, R> =>
  Effect.callback((resume) => {
    const run = Run.current()
    return run ? awaitAnswer(run.begin<Args, A, E>(op, args), liveEffect(live), resume) : resume(live())
  })

/** `effect` for live work that needs no fiber, because it only waits for one that is there. */
export const callback = <Args, A, E>(
  op: Operation<Args, NoInfer<A>>,
  args: Args,
  live: (done: Run.Deliver<A, E>) => void
): Effect.Effect<A, E> =>
  Effect.callback((resume) => {
    const run = Run.current()
    return run ? awaitAnswer(run.begin<Args, A, E>(op, args), live, resume) : live(resume)
  })

/** `effect` for a user's own service, which may add finalizers to its caller's Scope. */
export const ownEffect: typeof effect = (op, args, live) => effect(op, args, () => Finalizers.unrecorded(live()))

export const promise = <Args, A>(op: Operation<Args, NoInfer<A>>, args: Args, live: () => Promise<A>): Promise<A> => {
  const call = Run.current()?.begin<Args, A, unknown>(op, args)
  return call ? promiseAnswer(call, live) : live()
}

export const sync = <Args, A>(op: Operation<Args, NoInfer<A>>, args: Args, live: () => A): A => {
  const run = Run.current()
  return run ? run.read(op, args, live) : live()
}

export const sample = <A extends number | bigint>(gauge: Gauge<A>, live: () => A): A => {
  const run = Run.current()
  return run ? run.sample(gauge, live) : Run.quietly(live)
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
