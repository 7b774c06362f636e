// The shop behind @xag/flight-recorder: one door for each service, and the request and the job as its tools.
// Where there is a choice, it gets the cheaper one: it sees no BEGIN, span, sleep or cryptography.
import * as flight from "@xag/flight-recorder"
import { Clock, ConfigProvider, Context, Effect, Layer } from "effect"
import { App, Mailer } from "effect-cassette"
import { SecureRandom } from "effect/crypto"
import { HttpClient, HttpClientResponse } from "effect/http"
import { KeyValueStore, PersistedQueue } from "effect/persistence"
import { SqlClient } from "effect/sql"
import { Shop } from "../examples/shop/app.ts"

const { now } = Date
const stockClock = Clock.Clock.defaultValue()
const clock = Object.assign(Object.create(stockClock), { currentTimeNanosUnsafe: () => BigInt(now()) * 1_000_000n })

let work
const doors = flight.wrap({ call: () => work() }, ["call"])
const door = (args, live) =>
  Effect.contextWith((context) =>
    Effect.promise(async () => {
      work = () => Effect.runPromiseWith(context)(live())
      return doors.call(...args)
    })
  )

const jobTool = flight.tool("job", (_job, run) => run())
const attempt = (job, handle) =>
  Effect.contextWith((context) => Effect.promise(() => jobTool(job, () => Effect.runPromiseWith(context)(handle(job)))))

/** With no `live` context, the doors can only replay. */
const services = (live) => {
  const get = (key) => Context.getUnsafe(live, key)
  const sql = (strings, ...values) =>
    door([strings.join("?"), values], () => get(SqlClient.SqlClient)(strings, ...values))
  const http = (request) =>
    door([request.method, request.url, { ...request.headers }, request.body.text], () =>
      Effect.flatMap(get(HttpClient.HttpClient).execute(request), ({ status, headers, text }) =>
        Effect.map(text, (body) => ({ status, headers: { ...headers }, body }))
      )
    ).pipe(Effect.map((answer) => HttpClientResponse.fromWeb(request, new Response(answer.body, answer))))
  const queue = (real) => ({
    offer: (job) => door(["offer", job], () => real.offer(job)),
    take: (handle) => (live ? real.take((job) => attempt(job, handle)) : Effect.never)
  })
  // How a transaction ended is an answer too: without it, a commit that failed would replay as one that held.
  const withTransaction = (body) =>
    Effect.flatMap(Effect.exit(live ? get(SqlClient.SqlClient).withTransaction(body) : body), (exit) =>
      Effect.andThen(
        door(["commit"], () => Effect.succeed(exit._tag)),
        exit
      )
    )
  return Context.empty().pipe(
    Context.add(Clock.Clock, clock),
    Context.add(SqlClient.SqlClient, Object.assign(sql, { withTransaction })),
    Context.add(Mailer.Mailer, { send: (message) => door(["send", message], () => get(Mailer.Mailer).send(message)) }),
    Context.add(HttpClient.HttpClient, HttpClient.makeWith(Effect.flatMap(http), Effect.succeed)),
    Context.add(KeyValueStore.KeyValueStore, {
      get: (key) => door(["get", key], () => get(KeyValueStore.KeyValueStore).get(key)),
      set: (key, value) => door(["set", key, value], () => get(KeyValueStore.KeyValueStore).set(key, value))
    }),
    Context.add(SecureRandom.SecureRandom, {
      uuidV7: () => door(["uuid"], () => get(SecureRandom.SecureRandom).uuidV7())
    }),
    Context.add(PersistedQueue.PersistedQueueFactory, {
      make: (options) =>
        Effect.map(live ? get(PersistedQueue.PersistedQueueFactory).make(options) : Effect.undefined, queue)
    })
  )
}

const handle =
  (server) =>
  async ({ method, url, headers, body }, original) => {
    const response = await server.fetch(original ?? new Request(url, { method, headers, body }))
    return { status: response.status, headers: [...response.headers], body: await response.text() }
  }

export const record = async (live, directory: string) => {
  const doorsLayer = Layer.effectContext(Effect.map(Effect.context(), services))
  const server = await App.start(Shop.pipe(Layer.provide(doorsLayer), Layer.provide(live)))
  flight.install(flight.boundaryOf(), { directory })
  const tool = flight.tool("request", handle(server))
  const fetch = async (request: Request) => {
    const body = request.method === "GET" ? undefined : await request.text()
    const input = { method: request.method, url: request.url, headers: [...request.headers], body }
    const answer = await tool(input, body === undefined ? request : undefined)
    return new Response(answer.body, answer)
  }
  const close = async () => {
    const tape = flight.tapePath()
    flight.uninstall()
    await server.close()
    return tape
  }
  return { fetch, close }
}

/** Gives a function that boots the shop and replays the last request of `tape`. */
export const replayer = (tape: string, env) => {
  const call = flight.loadTape(tape).calls.findLast(({ fn }) => fn === "request")
  // The handler reads the clock once, for its token. The peer also notes what the live driver and the worker read.
  call.events = call.events.filter((event, at) => at === 0 || event.k === "fx")
  const layer = Shop.pipe(
    Layer.provide([Layer.succeedContext(services(undefined)), ConfigProvider.layer(ConfigProvider.fromEnvRecord(env))])
  )
  return async () => {
    const server = await App.start(layer)
    const report = await flight.replayCall({ call, fn: handle(server) })
    await server.close()
    if (!report.ok) throw new Error(`The peer's replay failed: ${report.divergence?.message ?? report.error}`)
  }
}
