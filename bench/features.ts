// Each seam, redaction and each store, on a usual input and on ten times as much.
// A ratio is the cost of a unit in the large input over that in the small one.
import { Clock, Config, Effect, Layer, Random, Schema } from "effect"
import { Mailer, Secrets } from "effect-cassette"
import { FetchHttpClient, HttpClient } from "effect/http"
import { KeyValueStore, PersistedQueue } from "effect/persistence"
import { SqlClient } from "effect/sql"
import assert from "node:assert/strict"
import { seams } from "../examples/shop/seams.ts"
import { assertVerdict, program, record, replay, start } from "../test/support/harness.ts"
import { serve } from "../test/support/serve.ts"
import { sqlite } from "../test/support/sql/databases.ts"
import { place, stores } from "../test/support/stores/layers.ts"
import { using } from "../test/support/stores/using.ts"
import { interleave, median, print, quick, row, type Row, timed } from "./measure.ts"

const upstream = await serve((request) => Response.json({ url: request.url }))
const live = Layer.mergeAll(
  sqlite(),
  FetchHttpClient.layer,
  KeyValueStore.layerMemory,
  Mailer.layerMemory,
  Layer.provide(PersistedQueue.layer, PersistedQueue.layerStoreMemory)
)
const setup = { seams, live, maxEffects: 1e9, maxEffectBytes: 1e9, maxBodyBytes: 1e9 }

const calls = {
  clock: () => Effect.andThen(Effect.sleep("1 micros"), Clock.currentTimeMillis),
  random: () => Random.next,
  env: (n) => Config.option(Config.String(`SETTING_${n}`)),
  globals: () => Effect.sync(() => [Date.now(), crypto.randomUUID()]),
  cache: (n) => KeyValueStore.KeyValueStore.use((cache) => cache.set(`key ${n}`, "value")),
  queue: (n) => Effect.flatMap(PersistedQueue.make({ name: "jobs", schema: Schema.Int }), (jobs) => jobs.offer(n)),
  HTTP: (n) => Effect.flatMap(HttpClient.get(`${upstream.url}/${n}`), (response) => response.json),
  SQL: (n) => SqlClient.SqlClient.use((sql) => sql`SELECT ${n} AS id, hex(randomblob(16)) AS api_token`),
  mail: (n) => Mailer.Mailer.use((mail) => mail.send({ from: "a@b.example", to: `${n}@b.example`, subject: "Hello" }))
}

const calling = (call, count: number) =>
  program(
    Effect.forEach(
      Array.from({ length: count }, (_, n) => n),
      call,
      { concurrency: 8, discard: true }
    )
  )

const rows: Array<Row> = []

/** `prepare` gives the work for a size. The small work runs as often as it takes to do as much as the large. */
const growth = async (name: string, [few, many]: Array<number>, prepare: (size: number) => Promise<() => unknown>) => {
  const [small, large] = [timed(await prepare(few), many / few), timed(await prepare(many))]
  const samples = (await interleave(quick ? 2 : 6, { small, large })).slice(1)
  const micros = (side: "small" | "large", size: number) =>
    `${((median(samples.map((sample) => sample[side])) * 1000) / size).toFixed(1)} µs`
  const ratios = samples.map((sample) => sample.large / many / (sample.small / few))
  rows.push(
    row(
      `${name} among ${many}, against ${few}`,
      1.2,
      ratios,
      `${micros("large", many)} against ${micros("small", few)}`
    )
  )
}

/** Closing writes the cassette at once, where `record` would add the recorder's wait for late work. */
const keeping = (call) => async (count: number) => async () => {
  const server = await start(calling(call, count), { ...setup, record: "always" })
  assert.equal((await server.request("/")).status, 200)
  assert.equal((await server.close()).length, 1)
}
const replaying = (call) => async (count: number) => {
  const app = calling(call, count)
  const { cassette } = await record(app, setup)
  return async () => assertVerdict(await replay(app, cassette, setup), "reproduced")
}

const usual = quick ? [20, 200] : [200, 2000]
for (const [name, call] of Object.entries(calls)) {
  await growth(`${name}: a call that is recorded and kept,`, usual, keeping(call))
  await growth(`${name}: a replayed call`, usual, replaying(call))
}
const widest = quick ? [100, 1000] : [100, 10_000]
await growth("a request's SQL call that is recorded and kept,", widest, keeping(calls.SQL))
await growth("a request's replayed SQL call", widest, replaying(calls.SQL))

const queries = async (count: number) => (await record(calling(calls.SQL, count), setup)).cassette
await growth("redaction: a call with a secret,", usual, async (count) => {
  const raw = { ...(await queries(count)), redactions: [] }
  return () => Secrets.redact(raw)
})

for (const [kind, { open, skip }] of Object.entries(stores)) {
  if (skip) continue
  await using(await open(place()), ({ store, run, get }) =>
    growth(`${kind} store: a call written and read back,`, usual, async (count) => {
      const cassette = await queries(count)
      return async () => get((await run(store.put(cassette))).key)
    })
  )
}
print(rows)
