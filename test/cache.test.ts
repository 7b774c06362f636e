import { Cache, Context, Deferred, Effect, Exit, Layer, Option, Schema } from "effect"
import { App, CacheSeam, HonoApp, Replayer, Seam, Seams } from "effect-cassette"
import { KeyValueStore, Persistable, PersistedCache, Persistence, RateLimiter } from "effect/persistence"
import { Hono } from "hono"
import assert from "node:assert/strict"
import { test } from "node:test"
import { assertVerdict, program, record, replay, start, until } from "./support/harness.ts"
import { database, needs, redis, unique } from "./support/services/backends.ts"
import { callsOf, failure, threeWays } from "./support/services/contract.ts"

const onPostgres = needs("TEST_DATABASE_URL")
const onRedis = needs("TEST_REDIS_URL")
const Store = KeyValueStore.KeyValueStore
const stores = Seams.make(CacheSeam.make())

for (const [name, [live, options]] of Object.entries({
  memory: [KeyValueStore.layerMemory, {}],
  PostgreSQL: [Layer.provide(KeyValueStore.layerSql(), database()), onPostgres]
})) {
  test(`KeyValueStore behaves alike three ways on ${name}`, options, async () => {
    const effect = Effect.gen(function* () {
      const store = yield* Store
      const typed = KeyValueStore.toSchemaStore(KeyValueStore.prefix(store, "p:"), Schema.NullOr(Schema.Number))
      yield* store.set("empty", "")
      yield* store.set("bytes", Uint8Array.of(0, 255))
      yield* typed.set("null", null)
      const seen = [
        [yield* store.get("empty"), yield* store.get("absent"), yield* typed.get("null"), yield* typed.get("absent")],
        [yield* store.modify("empty", (text) => `${text}!`), yield* store.modify("absent", () => "never")],
        [...(yield* store.modifyUint8Array("bytes", (bytes) => bytes.reverse()))],
        [...(yield* store.getUint8Array("bytes"))],
        [yield* store.has("empty"), yield* store.size, (yield* store.keys).toSorted()]
      ]
      yield* store.remove("empty")
      yield* store.clearPrefix("p:")
      seen.push(yield* store.keys)
      yield* store.clear
      return [...seen, yield* store.isEmpty]
    })
    const expected = [
      ["", undefined, Option.some(null), Option.none()],
      ["!", undefined],
      [255, 0],
      [255, 0],
      [true, 3, ["bytes", "empty", "p:null"]],
      ["bytes"],
      true
    ]
    await threeWays(effect, expected, { seams: stores, live })
  })
}

test("a write is stored without what the memory store returns, and a changed modification diverges", async () => {
  const app = (f) =>
    program(Store.use((store) => Effect.asVoid(Effect.andThen(store.set("k", "a"), store.modify("k", f)))))
  const setup = { seams: stores, live: KeyValueStore.layerMemory }
  const { cassette } = await record(
    app((text) => `${text}b`),
    setup
  )
  assert.deepEqual(callsOf(cassette, "cache")[0].value, { $: "undefined" })
  assertVerdict(
    await replay(
      app((text) => `${text}c`),
      cassette,
      setup
    ),
    "diverged"
  )
})

class Price extends Schema.Class("Price")({ cents: Schema.Number }) {
  get euros() {
    return this.cents / 100
  }
}
class PriceOf extends Persistable.Class()("PriceOf", {
  primaryKey: ({ sku }) => sku,
  success: Schema.NullOr(Price),
  error: Schema.String
}) {}
const priceOf = (sku) => new PriceOf({ sku })

for (const [name, [live, options]] of Object.entries({
  memory: [Persistence.layerBackingMemory, {}],
  PostgreSQL: [Layer.provide(Persistence.layerBackingSql, database()), onPostgres],
  Redis: [Layer.provide(Persistence.layerBackingRedis, redis()), onRedis]
})) {
  test(`Persistence behaves alike three ways on ${name}`, options, async () => {
    const storeId = unique()
    const exits = [Exit.succeed(new Price({ cents: 1 })), Exit.succeed(null), Exit.fail("gone")]
    const [tea, free, gone] = ["tea", "free", "gone"].map(priceOf)
    const effect = Effect.gen(function* () {
      const store = yield* (yield* Persistence.Persistence).make({ storeId, timeToLive: () => "1 minute" })
      yield* store.set(tea, exits[0])
      yield* store.setMany([
        [free, exits[1]],
        [gone, exits[2]]
      ])
      const all = yield* store.getMany([tea, free, gone, priceOf("absent")])
      yield* store.remove(tea)
      const left = [yield* store.get(tea), yield* store.get(free)]
      yield* store.clear
      return [all, left, yield* store.get(free)]
    })
    const expected = [[...exits, undefined], [undefined, exits[1]], undefined]
    const seams = Seams.make(CacheSeam.persistence())
    await threeWays(Effect.scoped(effect), expected, { seams, live, above: Persistence.layer })
  })
}

for (const [name, [live, options]] of Object.entries({
  memory: [RateLimiter.layerStoreMemory, {}],
  Redis: [Layer.suspend(() => Layer.provide(RateLimiter.layerStoreRedis({ prefix: unique() }), redis())), onRedis]
})) {
  test(`the rate limiter behaves alike three ways on ${name}`, options, async () => {
    const effect = RateLimiter.RateLimiter.use((limiter) =>
      Effect.forEach(["fixed-window", "token-bucket"], (algorithm) => {
        const consume = limiter.consume({ algorithm, key: algorithm, limit: 1, window: "1 minute" })
        return Effect.all([
          Effect.map(consume, (it) => it.remaining < 1),
          failure(consume, RateLimiter.RateLimiterError)
        ])
      })
    )
    const each = [true, [true, "RateLimiterError"]]
    await threeWays(effect, [each, each], {
      seams: Seams.make(CacheSeam.rateLimiter()),
      live,
      above: RateLimiter.layer
    })
  })
}

test("the stores' errors come back as their classes", async () => {
  const failing = (error) => () => Effect.fail(error)
  const reason = new RateLimiter.RateLimitStoreError({ message: "down" })
  const live = Layer.mergeAll(
    Layer.mock(Store, { get: failing(new KeyValueStore.KeyValueStoreError({ method: "get", message: "down" })) }),
    Layer.succeed(Persistence.BackingPersistence, {
      make: () => Effect.succeed({ get: failing(new Persistence.PersistenceError({ message: "down" })) })
    }),
    Layer.mock(RateLimiter.RateLimiterStore, { fixedWindow: failing(new RateLimiter.RateLimiterError({ reason })) })
  )
  const effect = Effect.gen(function* () {
    const backing = yield* (yield* Persistence.BackingPersistence).make("s")
    const limited = yield* Effect.flip((yield* RateLimiter.RateLimiterStore).fixedWindow({ key: "k" }))
    return [
      yield* failure((yield* Store).get("k"), KeyValueStore.KeyValueStoreError, "message"),
      yield* failure(backing.get("k"), Persistence.PersistenceError, "message"),
      [limited.reason instanceof RateLimiter.RateLimitStoreError, limited.message]
    ]
  })
  const expected = [
    [true, "KeyValueStoreError", "down"],
    [true, "PersistenceError", "down"],
    [true, "down"]
  ]
  const seams = Seams.make(CacheSeam.make(), CacheSeam.persistence(), CacheSeam.rateLimiter())
  await threeWays(effect, expected, { seams, live })
})

const Prices = Context.Service("Prices")
const seams = Seams.make(Seam.service(Prices), CacheSeam.persistence())
const lookup = (key) => Prices.use((prices) => prices.read(key.sku ?? key))

/** Builds a cache at boot, and gives it to `use` for each request. */
const cached = (make, use) =>
  HonoApp.layer(
    Effect.gen(function* () {
      const run = yield* App.runner()
      const cache = yield* make
      return new Hono()
        .onError((_error, c) => c.text("failed", 500))
        .get("/:step", async (c) => c.json((await run(use(cache, c.req.param("step")))) ?? null))
    })
  ).pipe(Layer.provide(Persistence.layer))

const watched = (options) =>
  Effect.map(Cache.make({ capacity: 10, lookup, ...options }), (cache) => CacheSeam.watch("prices", cache))

const serve = (app, read) => {
  let reads = 0
  const prices = Layer.succeed(Prices, { read: read ?? (() => Effect.sync(() => ++reads)) })
  return start(app, { seams, live: Layer.merge(prices, Persistence.layerBackingMemory), record: "always" })
}

/** Makes one request after the other, asserts that each replays alone, and gives the bodies and cassettes. */
const eachReplays = async (app, steps, read) => {
  const server = await serve(app, read)
  const bodies = []
  for (const step of steps) {
    bodies.push(await (await server.request(`/${step}`)).text())
    await server.stored(bodies.length)
  }
  const cassettes = await server.close()
  for (const cassette of cassettes) assertVerdict(await replay(app, cassette, { seams }), "reproduced")
  return { bodies, cassettes }
}

test("a cold, a warm and an expired request each replay, with the cache's own functions", async () => {
  const get = (cache, step) => Effect.delay(Cache.get(cache, { sku: "tea" }), step === "late" ? 400 : 0)
  const { bodies, cassettes } = await eachReplays(cached(watched({ timeToLive: 390 }), get), ["cold", "warm", "late"])
  assert.deepEqual(bodies, ["1", "1", "2"])
  assert.deepEqual(
    cassettes.map((cassette) => callsOf(cassette, "Prices").length),
    [1, 0, 1]
  )
})

test("what one request sets, invalidates or refreshes, the next one sees", async () => {
  const steps = {
    set: (cache) => Cache.set(cache, "tea", 9),
    peek: (cache) =>
      Effect.all([Cache.has(cache, "tea"), Cache.getOption(cache, "tea"), Cache.getSuccess(cache, "tea")]).pipe(
        Effect.map(([has, ...found]) => [has, ...found.map(Option.getOrNull)])
      ),
    drop: (cache) => Cache.invalidate(cache, "tea"),
    twice: (cache) => Effect.all([Cache.get(cache, "tea"), Cache.get(cache, "tea")], { concurrency: 2 }),
    refresh: (cache) => Cache.refresh(cache, "tea")
  }
  const app = cached(watched(), (cache, step) => steps[step](cache))
  const { bodies } = await eachReplays(app, ["set", "peek", "drop", "peek", "twice", "refresh", "twice"])
  assert.deepEqual(bodies, ["null", "[true,9,9]", "null", "[false,null,null]", "[1,1]", "2", "[2,2]"])
})

test("a request that shares another's look-up replays, and so does one that gets its failure", async () => {
  for (const exit of [Exit.succeed(5), Exit.fail(new Error("down"))]) {
    const gate = Deferred.makeUnsafe()
    let arrived = 0
    const app = cached(watched(), (cache) => Effect.suspend(() => (arrived++, Cache.get(cache, "tea"))))
    const server = await serve(app, () => Deferred.await(gate))
    const bodies = ["/a", "/b"].map(async (path) => (await server.request(path)).text())
    await until(() => arrived === 2)
    Deferred.doneUnsafe(gate, exit)
    assert.deepEqual(await Promise.all(bodies), Array(2).fill(Exit.isSuccess(exit) ? "5" : "failed"))
    await server.stored(2)
    const cassettes = await server.close()
    assert.deepEqual(
      cassettes.map((cassette) => callsOf(cassette, "Prices").length).toSorted((a, b) => a - b),
      [0, 1]
    )
    for (const cassette of cassettes) assertVerdict(await replay(app, cassette, { seams }), "reproduced")
  }
})

test("a look-up that fails runs again on replay, so a fix to it shows", async () => {
  const app = (parse) => cached(watched({ lookup: (key) => Effect.map(lookup(key), parse) }), Cache.get)
  const { cassettes } = await eachReplays(
    app((price) => price.amount.cents),
    ["tea"]
  )
  const fixed = await replay(
    app((price) => price),
    cassettes[0],
    { seams }
  )
  assertVerdict(fixed, "mismatch")
  assert.equal(fixed.response.status, 200)
})

test("a warm request that asks for another key diverges", async () => {
  const app = (key) => cached(watched(), (cache) => Cache.get(cache, key))
  const { cassettes } = await eachReplays(app("tea"), ["cold", "warm"])
  assertVerdict(await replay(app("coffee"), cassettes[1], { seams }), "diverged")
})

test("a PersistedCache replays cold and warm, with the classes of its key's Schema", async () => {
  const make = PersistedCache.make((key) => Effect.map(lookup(key), (cents) => new Price({ cents })), {
    storeId: "prices",
    timeToLive: () => "1 minute"
  })
  const use = (cache, step) =>
    step === "drop" ? cache.invalidate(priceOf("tea")) : Effect.map(cache.get(priceOf("tea")), (price) => price.euros)
  const app = cached(
    Effect.map(make, (cache) => CacheSeam.watch("prices", cache)),
    use
  )
  const { bodies } = await eachReplays(app, ["cold", "warm", "drop", "cold"])
  assert.deepEqual(bodies, ["0.01", "0.01", "null", "0.02"])
})

test("for a cache that is not watched, the report names the extra call and the likely cause", async () => {
  const app = cached(Cache.make({ capacity: 1, lookup, timeToLive: "1 minute" }), Cache.get)
  const server = await serve(app)
  for (const count of [1, 2]) {
    await (await server.request("/tea")).text()
    await server.stored(count)
  }
  const warm = await replay(app, (await server.close())[1], { seams })
  assertVerdict(warm, "diverged")
  assert.match(Replayer.format(warm.report), /Prices.*read[^]*cache/)
})
