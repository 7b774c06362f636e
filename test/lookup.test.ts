import { Effect, Layer } from "effect"
import { Cassette, CassetteStore, FileStore, MemoryStore } from "effect-cassette"
import assert from "node:assert/strict"
import { execFileSync } from "node:child_process"
import * as Fs from "node:fs"
import { join } from "node:path"
import { test } from "node:test"
import { gunzipSync, gzipSync } from "node:zlib"
import { Project } from "../src/cli/Project.ts"
import { current, launch, root, run } from "./support/runtimes.ts"
import { freshPath } from "./support/stores/layers.ts"
import { day, find, sample, using } from "./support/stores/using.ts"

const down = Layer.effect(CassetteStore, Effect.fail(new Error("connection refused")))

/** A store that behaves as one across a network, and a look-up with one cache. */
const remote = (body, traits) =>
  using(MemoryStore.layer(), (tools) => {
    const shared = {
      cache: freshPath(),
      store: Layer.succeed(CassetteStore, { ...tools.store, local: false, ...traits })
    }
    return body({
      ...tools,
      ...shared,
      store: tools.store,
      lookUp: (ref, options) => find(ref, { ...shared, ...options })
    })
  })

test("the command reads a file without the store, and replaces it in place", async () => {
  const project = Object.assign(new Project({}), { store: down })
  const file = `${freshPath()}.gz`
  Fs.writeFileSync(file, gzipSync(Cassette.stringify(sample("zipped"))))
  assert.equal((await project.find(file)).id, "zipped")
  await project.withFound(file, (found) => Effect.runPromise(found.replace(sample("changed"))))
  assert.equal(JSON.parse(gunzipSync(Fs.readFileSync(file))).id, "changed")

  Fs.writeFileSync(file, Cassette.stringify(sample("a")).replace('"a"', '"b"'))
  await assert.rejects(project.find(file), { _tag: "Refused", message: /checksum/ })
  assert.equal((await project.locate(file, { edited: true })).cassette.id, "b")
  await assert.rejects(project.find("no/such.json"), { message: /file: there is none/ })
})

test("a find is cached, and serves by id, prefix, key and `latest` with the store down", () =>
  remote(async ({ put, lookUp }) => {
    const { key } = await put("req-42")
    assert.equal((await lookUp("req-42")).source, "store")
    for (const ref of ["req-42", "req", key, "latest"]) {
      const { source, cassette, notes } = await lookUp(ref, { store: down })
      assert.deepEqual([source, cassette.id], ["cache", "req-42"])
      assert.match(notes.join(), /cached copy/)
    }
    await put("newer", { at: Date.now() + 1 })
    assert.equal((await lookUp("latest")).cassette.id, "newer")
  }))

test("a damaged or unwritable cache does not block the store", () =>
  remote(async ({ put, lookUp, cache }) => {
    const { key } = await put("a")
    await lookUp("a")
    Fs.truncateSync(join(cache, key), 9)
    assert.equal((await lookUp("a")).source, "store")
    assert.equal((await lookUp("a")).source, "cache")
    assert.match((await lookUp("a", { cache: join(cache, key) })).notes.join(), /cache store could not write/)
  }))

test("a damaged cassette is refused, not missing", () => {
  const dir = freshPath()
  return using(FileStore.layer({ dir }), async ({ put }) => {
    Fs.truncateSync(join(dir, (await put("a")).key), 9)
    await assert.rejects(find("a", { store: FileStore.layer({ dir }) }), { _tag: "Refused" })
  })
})

test("a repeated id gives the newest, and a key gives another", () =>
  remote(async ({ put, lookUp }) => {
    const old = await put("twice", { at: 1000 })
    const { key } = await put("twice", { at: 2000 })
    const newest = await lookUp("twice")
    assert.deepEqual(
      [newest.location, newest.notes],
      [key, [`This is the newest of 2 with this id. The next is --key ${old.key}`]]
    )
    assert.equal((await lookUp("twice", { key: old.key })).location, old.key)
    assert.match(
      (await lookUp("twice", { key: "nonsense" })).notes.join(),
      /not one of its keys.*not the cassette of --key/
    )
    await assert.rejects(lookUp("other", { key }), { message: /--key: it holds the id "twice"/ })
  }))

test("a whole id wins over a prefix, even when it was pruned", () =>
  remote(async ({ put, lookUp, store, run }) => {
    const { key } = await put("req-1")
    await put("req-10")
    await assert.rejects(lookUp("req"), { reason: "ambiguous", message: /^(?=.*"req-1" )(?=.*"req-10" )/s })
    assert.equal((await lookUp("req-1", { cache: freshPath() })).cassette.id, "req-1")
    await run(store.remove([key]))
    await assert.rejects(lookUp("req-1"), { reason: "pruned" })
    assert.match((await lookUp("req")).notes.join(), /"req" is taken as the start of "req-10"/)
    for (let n = 0; n < 20; n++) await put(`many-${n}`)
    await assert.rejects(
      lookUp("many"),
      ({ message }) => message.split("\n").length === 12 && message.endsWith("and more")
    )
  }))

test("a store with no index is searched for a day, then by date and hour", () =>
  remote(
    async ({ put, lookUp }) => {
      await put("old", { at: Date.parse("2020-02-29T23:30:00Z") })
      const scan = (options) => lookUp("old", { cache: freshPath(), ...options })
      await assert.rejects(scan(), { reason: "unknown", message: /not found in the last 24 hours/ })
      await assert.rejects(scan({ date: "2020-02-29", hour: 22 }), { reason: "unknown" })
      assert.equal((await scan({ date: "2020-02-29" })).source, "scan")
      assert.equal((await scan({ date: "2020-02-29", hour: 23 })).source, "scan")
      const bad = [
        { hour: 1 },
        { date: "today" },
        { date: "2021-02-29" },
        ...[24, -1, 1.5, NaN].map((hour) => ({ date: "2020-02-29", hour }))
      ]
      for (const options of bad) await assert.rejects(scan(options), { reason: "invalid" })
    },
    { unindexed: true }
  ))

test("the final error names each step, and claims no more than it knows", async () => {
  const steps =
    /cache: not found\n.*--key: not given\n.*store: failed: connection refused\n.*Log Analytics: .*\n.*scan: no --date/
  await assert.rejects(find("a", { store: down }), { reason: "unknown", message: steps })
  const store = FileStore.layer({ dir: freshPath(), maxCount: 1 })
  await using(store, ({ put }) => put("a", { at: 0 }).then(() => put("b")))
  await assert.rejects(find("a", { store }), {
    reason: "pruned",
    message: /recorded at 1970-01-01T00:00:00.000Z, and has been pruned/
  })
  await assert.rejects(find("A", { store }), { reason: "missing", message: /never existed/ })
})

test("replacing a cached find reaches the store too, or says that it did not", () =>
  remote(async ({ put, get, lookUp }) => {
    const { key } = await put("a")
    const releasing = (release) => (found) => found.replace({ ...found.cassette, release })
    await lookUp("a")
    await lookUp("a", { after: releasing("two") })
    assert.deepEqual([(await get(key)).release, (await lookUp("a")).cassette.release], ["two", "two"])
    await assert.rejects(lookUp("a", { store: down, after: releasing("three") }), {
      message: /store's copy is unchanged/
    })
  }))

const command = async (cwd, ...args) => {
  const { code, stdout } = await run(current, [`${root}src/cli/main.ts`, ...args, "--json"], { cwd })
  return { code, ...JSON.parse(stdout) }
}

test("cassette fetch and cassette prune", async () => {
  const cwd = freshPath()
  await using(FileStore.layer({ dir: join(cwd, ".cassettes") }), async ({ put, ids }) => {
    for (const age of [0, 1, 20]) await put(`d${age}`, { at: Date.now() - age * day })
    const { file } = await command(cwd, "fetch", "d1")
    await command(cwd, "fetch", "d1", "--out", "copy.json")
    assert.equal(Fs.readFileSync(join(cwd, file), "utf8"), Fs.readFileSync(join(cwd, "copy.json"), "utf8"))
    await put("d1", { at: Date.now() - day / 2 })
    assert.notEqual((await command(cwd, "fetch", "d1")).file, file, "it asks the store before the cache")

    assert.equal((await command(cwd, "prune", "--older-than", "1h", "--dry-run")).count, 3)
    assert.equal((await command(cwd, "prune", "--older-than", "soon")).code, 2)
    assert.equal((await command(cwd, "prune")).count, 1)
    assert.match((await command(cwd, "fetch", "d20")).error, /has been pruned/)
    assert.equal((await command(cwd, "prune", "--keep", "1")).count, 2)
    assert.deepEqual(await ids(), ["d0"])
  })
})

test("fetch --out writes into a pipe, and leaves it a pipe", async () => {
  const cwd = freshPath()
  await using(FileStore.layer({ dir: join(cwd, ".cassettes") }), ({ put }) => put("piped"))
  const pipe = join(cwd, "pipe")
  execFileSync("mkfifo", [pipe])
  const [{ stdout }] = await Promise.all([launch(["cat", pipe]).exited, command(cwd, "fetch", "piped", "--out", pipe)])
  assert.deepEqual([JSON.parse(stdout).id, Fs.statSync(pipe).isFIFO()], ["piped", true])
})
