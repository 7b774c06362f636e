import { Effect, Fiber, Layer, ManagedRuntime, Metric } from "effect"
import { App, CassetteStore, FileStore, MemoryStore, Recorder, Seams, SqlSeam, SqlStore } from "effect-cassette"
import { SqlClient } from "effect/sql"
import assert from "node:assert/strict"
import * as Fs from "node:fs"
import { join } from "node:path"
import { after, test } from "node:test"
import { program, record } from "./support/harness.ts"
import { current, launch, runtimes } from "./support/runtimes.ts"
import { contract } from "./support/stores/contract.ts"
import { freshPath, place, postgres, sqlite, stores, unique } from "./support/stores/layers.ts"
import { day, env, sample, using } from "./support/stores/using.ts"

// PGlite takes seconds to start, so its tests share one database, each with a table of its own.
const pglite = ManagedRuntime.make(
  Layer.unwrap(Effect.promise(async () => (await import("@effect/sql-pglite")).PgliteClient.layer()))
)
after(() => pglite.dispose())
const onPglite = async ({ name }) =>
  Layer.provideMerge(SqlStore.layer({ table: name }), Layer.succeedContext(await pglite.context()))
const all = { ...stores, pglite: { open: onPglite } }

for (const [name, { open, skip }] of Object.entries(all)) {
  contract(
    (clause, body) => test(`the ${name} store ${clause}`, { skip }, body),
    () => open(place())
  )
}

const cassettesIn = (dir) => Fs.readdirSync(dir).filter((name) => name.endsWith(".cassette.json"))

test("the folder and its files are for their owner only", () => {
  const dir = join(freshPath(), "nested")
  return using(FileStore.layer({ dir, maxCount: 1 }), async ({ put }) => {
    await put("a")
    await put("b")
    assert.equal(Fs.statSync(dir).mode & 0o777, 0o700)
    assert.deepEqual(
      Fs.readdirSync(dir).map((name) => Fs.statSync(join(dir, name)).mode & 0o777),
      [0o600, 0o600]
    )
  })
})

test("retention by count deletes the oldest, and only its own files", () => {
  const dir = freshPath()
  const foreign = ["notes.txt", "mine.cassette.json", "draft.tmp"]
  Fs.mkdirSync(dir)
  for (const name of foreign) Fs.writeFileSync(join(dir, name), "mine")
  return using(FileStore.layer({ dir, maxCount: 3 }), async ({ put, ids, store, run, warnings }) => {
    for (let n = 0; n < 30; n++) await put(`n${n}`, { at: n * 1000 })
    assert.deepEqual(await ids(), ["n29", "n28", "n27"])
    assert.equal((await run(store.removed)).length, 27)
    for (const name of foreign) assert.equal(Fs.readFileSync(join(dir, name), "utf8"), "mine")
    assert.deepEqual(warnings, [])
  })
})

test("retention by bytes and by age counts what earlier processes wrote", async () => {
  const dir = freshPath()
  const { size } = await using(FileStore.layer({ dir }), async ({ put }) => {
    for (const age of [9, 3, 2]) await put(`d${age}`, { at: Date.now() - age * day })
    return put("d1", { at: Date.now() - day })
  })
  await using(FileStore.layer({ dir, maxCount: 1 }), ({ ids }) => ids())
  assert.equal(cassettesIn(dir).length, 4, "a reader deletes nothing")
  await using(FileStore.layer({ dir, maxAgeDays: 5 }), async ({ put, ids }) => {
    await put("e0", { at: Date.now() - 1000 })
    assert.deepEqual(await ids(), ["e0", "d1", "d2", "d3"])
  })
  await using(FileStore.layer({ dir, maxBytes: size * 2 }), async ({ put, ids }) => {
    await put("f0")
    assert.deepEqual(await ids(), ["f0", "e0"])
  })
  await using(FileStore.layer({ dir, maxBytes: 1 }), async ({ put, ids }) => {
    await put("late", { at: 0 })
    assert.deepEqual(await ids(), ["late"], "the cassette just written always stays")
  })
})

test("writers that share a folder keep it to one limit", async () => {
  const dir = freshPath()
  const write = (writer) =>
    using(FileStore.layer({ dir, maxCount: 10 }), async ({ put, warnings }) => {
      for (let n = 0; n < 25; n++) await put(`${writer}${n}`)
      assert.deepEqual(warnings, [])
    })
  await Promise.all(["a", "b", "c"].map(write))
  assert.equal(cassettesIn(dir).length, 10)
})

test("what a killed writer left is cleaned up, and a live writer's file is not", () => {
  const dir = freshPath()
  const [old, young] = ["0", "1"].map((digit) => join(dir, `.cassette-${digit.repeat(16)}.tmp`))
  Fs.mkdirSync(dir)
  for (const file of [old, young]) Fs.writeFileSync(file, "{")
  Fs.utimesSync(old, 1, 1)
  return using(FileStore.layer({ dir }), async ({ put }) => {
    await put("a")
    assert.deepEqual([old, young].map(Fs.existsSync), [false, true])
  })
})

test("a damaged file is a warning in a listing", () => {
  const dir = freshPath()
  return using(FileStore.layer({ dir }), async ({ put, ids, warnings }) => {
    await put("whole")
    const { key } = await put("damaged")
    Fs.truncateSync(join(dir, key), 20)
    assert.deepEqual(await ids(), ["whole"])
    assert.match(warnings.join(), /Skipped damaged_.*not valid JSON/)
  })
})

test("a folder that cannot be written is a StoreError, and the store recovers with it", () => {
  const dir = freshPath()
  Fs.writeFileSync(dir, "")
  return using(FileStore.layer({ dir }), async ({ put, ids }) => {
    await assert.rejects(put("a"), { _tag: "StoreError", message: /The file store could not write: E[A-Z]+/ })
    Fs.rmSync(dir)
    await put("b")
    assert.deepEqual(await ids(), ["b"])
  })
})

test("a write that runs out of room leaves nothing behind", async () => {
  const dir = freshPath()
  const script = [...runtimes[current], "test/support/stores/full-disk.ts"]
  const limited = ["sh", "-c", `trap '' XFSZ; ulimit -f 16384; exec "$@"`, "sh", ...script]
  const { stdout } = await launch(limited, { env: { CASSETTE_DIR: dir } }).exited
  assert.match(stdout, /StoreError: The file store could not write: .*(EFBIG|too large)/)
  assert.deepEqual(Fs.readdirSync(dir), [])
})

test("a cassette too large to be read back is not written", () =>
  using(MemoryStore.layer(), ({ put }) =>
    assert.rejects(put("big", { release: "x".repeat(2 ** 25) }), { message: /more than 32 MiB/ })
  ))

test("the memory store is bounded", () =>
  using(MemoryStore.layer({ maxCount: 2 }), async ({ put, ids }) => {
    for (const at of [1, 2, 3]) await put(`n${at}`, { at })
    assert.deepEqual(await ids(), ["n3", "n2"])
  }))

test("variables override options, and both are checked at startup", async () => {
  const dir = freshPath()
  const start = (options, variables, body = () => {}) =>
    using(Layer.provide(FileStore.layer(options), env(variables)), body)
  await start({ dir: freshPath(), maxCount: 9 }, { CASSETTE_DIR: dir, CASSETTE_MAX_COUNT: "1" }, ({ put }) =>
    put("a").then(() => put("b"))
  )
  assert.equal(cassettesIn(dir).length, 1)
  for (const name of ["CASSETTE_MAX_COUNT", "CASSETTE_MAX_BYTES", "CASSETTE_MAX_AGE_DAYS"]) {
    await assert.rejects(start({}, { [name]: "1k" }), { message: new RegExp(`${name}.*"1k".*whole number`) })
  }
  for (const CASSETTE_MAX_COUNT of ["1e3", "0x10", "1.000", "+5"]) {
    await assert.rejects(start({}, { CASSETTE_MAX_COUNT }), { message: /whole number/ })
  }
  await assert.rejects(start({ maxCount: 0 }, {}), { _tag: "StoreError" })
  await assert.rejects(start({ dir: "" }, {}), { _tag: "StoreError" })
})

for (const name of ["sqlite", "pglite", "postgres"]) {
  const { open, skip } = all[name]

  test(`${name} pages through cassettes of one millisecond`, { skip }, async () =>
    using(await open(place()), async ({ put, ids }) => {
      await Promise.all(Array.from({ length: 450 }, (_, n) => put(`n${n}`, { at: 1000 + Math.floor(n / 300) })))
      for (const filter of [{}, { idPrefix: "n" }, { since: 1000, until: 1002, route: "/orders" }]) {
        const found = await ids(filter)
        assert.deepEqual([found.length, new Set(found).size], [450, 450])
      }
    })
  )

  test(`a write to ${name} survives the rollback of the transaction around it`, { skip }, async () =>
    using(await open(place()), async ({ store, run, ids }) => {
      // Forked, because a database with one connection makes the write wait for the transaction.
      const failing = Effect.forkDetach(store.put(sample("kept"))).pipe(
        Effect.tap(Effect.sleep(50)),
        Effect.flatMap(Effect.fail)
      )
      const writing = await run(Effect.flip(SqlClient.SqlClient.use((sql) => sql.withTransaction(failing))))
      await run(Fiber.join(writing))
      assert.deepEqual(await ids(), ["kept"])
    })
  )
}

test(
  "instances that create the table at once all succeed, whatever names they transform",
  { skip: stores.postgres.skip },
  async () => {
    const shout = (name) => name.toUpperCase()
    const client = await postgres({ transformQueryNames: shout, transformResultNames: shout })
    const layer = Layer.provide(SqlStore.layer({ table: unique() }), client)
    await Promise.all(Array.from({ length: 8 }, (_, n) => using(layer, ({ put }) => put(`n${n}`))))
    assert.equal((await using(layer, ({ ids }) => ids())).length, 8)
  }
)

test("a SQL store on the app's recorded client puts nothing on the ledger", async () => {
  const put = Effect.provide(
    CassetteStore.use((store) => store.put(sample("a"))),
    SqlStore.layer()
  )
  const count = SqlClient.SqlClient.use((sql) => sql`SELECT count(*) AS n FROM cassettes`)
  const live = await sqlite(":memory:")
  const { text, cassette } = await record(program(Effect.andThen(put, count)), {
    seams: Seams.make(SqlSeam.make()),
    live
  })
  assert.equal(text, '[{"n":1}]')
  assert.equal(cassette.ledger.filter(({ seam }) => seam === "sql").length, 1)
})

test("the hook is told once a cassette can be read, and metrics count the kept and the failed", () => {
  const dir = freshPath()
  const counts = () => ["kept", "failed"].map((name) => Effect.runSync(Metric.value(Recorder.metrics[name])).count)
  return using(FileStore.layer({ dir }), async ({ run }) => {
    const readable = []
    const onStored = ({ key }) => readable.push(Fs.existsSync(join(dir, key)))
    const failOnce = async () => {
      const recorded = Layer.provide(
        program(Effect.die("boom")),
        Recorder.layer(Seams.make(), Layer.empty, { onStored })
      )
      const server = await App.start(Layer.provide(recorded, Layer.succeedContext(await run(Effect.context()))))
      await server.fetch(new Request("http://localhost/"))
      await server.close()
    }
    const [kept, failed] = counts()
    await failOnce()
    assert.deepEqual([readable, counts()], [[true], [kept + 1, failed]])
    Fs.rmSync(dir, { recursive: true })
    Fs.writeFileSync(dir, "in the folder's place")
    await failOnce()
    assert.deepEqual([readable, counts()], [[true], [kept + 1, failed + 1]])
  })
})

test("a SQL listing reads no cassette", async () =>
  using(await stores.sqlite.open(place()), async ({ put, ids, run }) => {
    await put("a")
    await run(SqlClient.SqlClient.use((sql) => sql`UPDATE cassettes SET body = ''`))
    assert.deepEqual(await ids(), ["a"])
  }))
