/** Effect's `PersistedQueue`. An offer is a call, and each attempt at a job is a run of its own. */
import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as PersistedQueue from "effect/persistence/PersistedQueue"
import * as Schema from "effect/Schema"
import * as SchemaGetter from "effect/SchemaGetter"
import * as App from "../kernel/App.ts"
import type { Operation } from "../kernel/Operation.ts"
import * as Perform from "../kernel/Perform.ts"
import * as Run from "../kernel/Run.ts"
import * as Seam from "../kernel/Seam.ts"

type Factory = PersistedQueue.PersistedQueueFactory["Service"]
type Queue = PersistedQueue.PersistedQueue<any, any>
type Work = Effect.Effect<any, any, any>

/** `payload` is as the queue stores it. */
interface Job {
  readonly id: string
  readonly attempts: number
  readonly payload: unknown
}

const classes = [PersistedQueue.PersistedQueueError]
const Offer: Operation<{ queue: string; payload: unknown; id?: string | undefined }, string> = {
  seam: "queue",
  name: "offer",
  classes,
  acknowledge: ({ id }) => id ?? "00000000-0000-4000-8000-000000000000"
}
const Take: Operation<string, Job> = { seam: "queue", name: "take", classes, role: "event" }
const Settle: Operation<{ queue: string; ended: string }> = { seam: "queue", name: "settle", classes }

const maxParents = 10_000

/** A job has no room for metadata, so only this process knows which run queued it. It is asked for few of them. */
class Parents {
  readonly #links: Array<readonly [queue: string, job: string, parent: string]> = []
  #next = 0

  add(queue: string, job: string, parent: string): void {
    this.#links[this.#next] = [queue, job, parent]
    this.#next = (this.#next + 1) % maxParents
  }

  of(queue: string, job: string): string | undefined {
    for (let back = 1; back <= this.#links.length; back++) {
      const link = this.#links.at(this.#next - back)!
      if (link[1] === job && link[0] === queue) return link[2]
    }
    return undefined
  }
}

/** A `take` inside a request or a test: the job's arrival and its acknowledgement are two calls of that run. */
const takeInRun = (queue: string, take: (f: (job: Job) => Work) => Work, handle: (job: Job) => Work): Work =>
  Effect.uninterruptibleMask((restore) => {
    const arrived = Deferred.makeUnsafe<Job, unknown>()
    const ended = Deferred.makeUnsafe<unknown, unknown>()
    let taker: Fiber.Fiber<unknown, unknown> | undefined
    const hold = (job: Job) => Effect.andThen(Deferred.succeed(arrived, job), Deferred.await(ended))
    const arrival = Effect.gen(function* () {
      taker = yield* Effect.forkDetach(Effect.onError(take(hold), (cause) => Deferred.failCause(arrived, cause)))
      return yield* Deferred.await(arrived)
    })
    const settle = (exit: Exit.Exit<unknown, unknown>) =>
      Perform.effect(Settle, { queue, ended: exit._tag }, () =>
        Effect.andThen(
          Deferred.done(ended, exit),
          Effect.asVoid(Exit.isSuccess(exit) ? Fiber.join(taker!) : Fiber.await(taker!))
        )
      )
    return restore(Perform.effect(Take, queue, () => arrival)).pipe(
      Effect.onError(() => Effect.sync(() => Run.unrecorded(() => taker?.interruptUnsafe()))),
      Effect.flatMap((job) => Effect.onExit(restore(Effect.suspend(() => handle(job))), settle))
    )
  })

/** The live queue decodes, so that it still dead-letters a bad payload, and hands over both forms. */
const bothForms = (decode: (payload: unknown) => Effect.Effect<unknown, Schema.SchemaError, unknown>) =>
  Schema.decodeTo(Schema.Any, {
    encode: SchemaGetter.passthrough(),
    decode: SchemaGetter.transformEffect((payload: unknown) =>
      Effect.mapBoth(decode(payload), { onSuccess: (value) => ({ payload, value }), onFailure: ({ issue }) => issue })
    )
  })(Schema.Unknown)

const wrap = (live: Factory, offline: boolean): Factory => {
  const parents = new Parents()

  const make = Effect.fnUntraced(function* (options: Parameters<Factory["make"]>[0]): Effect.fn.Return<Queue> {
    const { name } = options
    const codec = Schema.toCodecJson(options.schema)
    const encode = Schema.encodeUnknownEffect(codec)
    const decode = Schema.decodeUnknownEffect(codec)
    const queue: Queue = offline
      ? Seam.absent("queue")
      : yield* App.inRun(undefined, live.make({ ...options, schema: bothForms(decode) }))
    const task: App.Task<Job> = { kind: "job", name, parent: ({ id }) => parents.of(name, id) }

    return {
      [PersistedQueue.TypeId]: PersistedQueue.TypeId,
      offer: (value, settings) =>
        Effect.flatMap(encode(value), (payload) => {
          const run = Run.current()
          const link = (id: string) => {
            if (run && run.boot !== run) parents.add(name, id, run.id)
            return id
          }
          return Perform.effect(Offer, { queue: name, payload, ...settings }, () =>
            Effect.map(queue.offer(payload, settings), link)
          )
        }),
      take: (f) =>
        Effect.withFiber(({ context }) => {
          let decoded: Work | undefined
          const handle = ({ id, attempts, payload }: Job) =>
            Effect.flatMap(decoded ?? decode(payload), (value) => f(value, { id, attempts })) as Work
          const take = (attempt: (job: Job) => Work) =>
            queue.take(({ payload, value }, metadata) => {
              decoded = Effect.succeed(value)
              return attempt({ ...metadata, payload })
            })
          const run = Run.current()
          const hook = Context.get(context, App.Hook)
          if (run && (run.boot !== run || !hook)) return takeInRun(name, take, handle)
          const attempt = hook?.task(task, (job) => App.provide(handle(job), context as Context.Context<any>)) ?? handle
          if (run?.offline || hook?.replaying) return Effect.never
          return run ? App.inRun(undefined, take(attempt)) : take(attempt)
        })
    }
  })
  return { make }
}

/**
 * Records `PersistedQueue`. A failing attempt gets its own cassette, whose `parent` is the run that queued the job.
 *
 * ```ts
 * export const seams = Seams.make(SqlSeam.make(), QueueSeam.make())
 * const Live = PersistedQueue.layer.pipe(Layer.provide(PersistedQueue.layerStoreSql()), Layer.provideMerge(Database))
 * ```
 */
export const make = (): Seam.Seam<PersistedQueue.PersistedQueueFactory> =>
  Seam.make("queue", PersistedQueue.PersistedQueueFactory, wrap)
