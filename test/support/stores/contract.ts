import { Effect, Layer, Stream } from "effect"
import { CassetteStore, prune } from "effect-cassette"
import assert from "node:assert/strict"
import { day, find, sample, using } from "./using.ts"

const hostileIds = [
  ["../../escape", "/absolute/path", "a\\b", "..", ".", "", "CON", "nul.txt", "a:b*?<>|", "-rf", "trailing. "],
  ["Case", "case", "é", "e\u0301", "日本", "中国", "a\0b", "\ud800", "\ud801", "%2e%2e", "'; --", "line\nbreak"],
  ["x".repeat(5000), `${"x".repeat(5000)}y`]
].flat()

const clauses = {
  async "starts empty"({ ids, run, store }) {
    assert.deepEqual(await ids(), [])
    assert.deepEqual(await run(store.removed), [])
  },

  async "gives back what it was given, and describes it"({ store, run, get, list }) {
    const cassette = sample("one", { release: "v1\0", error: "no \ud800 address", route: "/orders/:id" })
    const { key, size } = await run(store.put(cassette))
    assert.deepEqual(await get(key), cassette)
    assert.equal((await run(store.get(key))).length, size)
    const [route, error] = ["POST /orders/:id", "TypeError: no \ud800 address"]
    assert.deepEqual(await list(), [
      { id: "one", key, size, recordedAt: cassette.recordedAt, route, status: 500, release: "v1\0", error }
    ])
  },

  async "keeps hostile ids apart, under plain keys"({ store, put, ids }) {
    const stored = await Promise.all(hostileIds.map((id) => put(id, { route: `/${id}` })))
    for (const { key } of stored) assert.match(key, /^(\w+\/)*\w[\w-]{40,100}\.cassette\.json(\.gz)?$/)
    for (const id of hostileIds) assert.deepEqual(await ids({ id }), [id])
    for (const id of ["..", "a\0b", "\ud801", "x".repeat(5000)]) {
      assert.equal((await find(id, { store: Layer.succeed(CassetteStore, store) })).cassette.id, id)
    }
    assert.deepEqual(await ids({ idPrefix: "Ca" }), ["Case"])
    assert.deepEqual(await ids({ route: "/a\0b" }), ["a\0b"])
  },

  async "never overwrites a repeated id"({ store, run, list }) {
    const cassette = sample("twice")
    await run(Effect.all(Array(10).fill(store.put(cassette)), { concurrency: 10 }))
    assert.equal(new Set((await list({ id: "twice" })).map(({ key }) => key)).size, 10)
  },

  async "lists newest first across hours and years, and filters"({ put, ids, run, store }) {
    const times = {
      z: "2019-12-31T23:59:59.999Z",
      a: "2020-01-01T00:00:00Z",
      y: "2020-01-01T00:30:00Z",
      b: "2020-02-01T09:00:00Z"
    }
    const at = (id) => Date.parse(times[id])
    await put("y", { at: at("y"), status: 404, route: "/users" })
    await put("z", { at: at("z"), status: 503 })
    await put("b", { at: at("b"), status: 200 })
    await put("a", { at: at("a") })
    assert.deepEqual(await ids(), ["b", "y", "a", "z"])
    assert.deepEqual(await ids({ since: at("a") }), ["b", "y", "a"])
    assert.deepEqual(await ids({ since: at("z"), until: at("y") }), ["a", "z"])
    assert.deepEqual(await ids({ id: "a", since: at("y") }), [])
    assert.deepEqual(await ids({ status: [500, 599] }), ["a", "z"])
    assert.deepEqual(await ids({ route: "/users" }), ["y"])
    assert.deepEqual(await ids({ route: "POST /users" }), ["y"])
    assert.deepEqual(await ids({ route: "GET /users" }), [])
    assert.equal((await run(Stream.runCollect(Stream.take(store.list(), 1))))[0].id, "b")
  },

  async "replaces in place"({ store, run, put, get, list }) {
    const { key } = await put("fixed", { error: "a secret" })
    const fixed = sample("fixed", { status: 201 })
    await run(store.replace(key, fixed))
    assert.deepEqual(await get(key), fixed)
    assert.deepEqual(
      (await list()).map((item) => [item.key, item.status, item.error]),
      [[key, 201, undefined]]
    )
  },

  async "touches nothing but its own keys"({ store, run, put }) {
    const { key } = await put("mine")
    for (const other of ["../x", "notes.txt", `../${key}`, ".cassettes-removed"]) {
      for (const effect of [store.get(other), store.remove([other]), store.replace(other, sample("x"))]) {
        assert.match((await run(Effect.flip(effect))).message, /is not one of its keys/)
      }
    }
  },

  async "prunes by age and by count"({ store, run, put, ids }) {
    for (const age of [0, 1, 15, 16, 17]) await put(`d${age}`, { at: Date.now() - age * day - 1000 })
    assert.equal((await run(prune({ dryRun: true }))).length, 3)
    assert.equal((await run(prune({ olderThan: 14 * day, keep: 4 }))).length, 1)
    const [key] = await run(prune())
    assert.deepEqual(await ids(), ["d0", "d1"])
    assert.equal(await run(store.get(key)), undefined)
    await run(store.remove([key]))
    await run(prune({ keep: 1 }))
    assert.deepEqual(await ids(), ["d0"])
    assert.match((await run(Effect.flip(prune({ keep: NaN })))).message, /must be numbers/)
  },

  async "answers a look-up, and knows what it pruned"({ store, run, put }) {
    const options = { store: Layer.succeed(CassetteStore, store) }
    const { key } = await put("req-1", { at: Date.now() - 1000 })
    await put("other")
    for (const ref of ["req-1", "req", key]) assert.equal((await find(ref, options)).location, key)
    assert.equal((await find("latest", options)).cassette.id, "other")
    await run(store.remove([key]))
    await assert.rejects(find("req-1", options), { reason: "pruned" })
    await assert.rejects(find("req-2", options), { reason: store.unindexed ? "unknown" : "missing" })
  }
}

/** Declares the tests that every store must pass. `open` gives the layer of an empty store. */
export const contract = (test, open) => {
  for (const [name, clause] of Object.entries(clauses)) test(name, async () => using(await open(), clause))
}
