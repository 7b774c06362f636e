import { Context, Effect, Exit, Fiber, Layer, Logger, Random, Result } from "effect"
import { Cassette, CassetteStore, Recorder } from "effect-cassette"
import { Hono } from "hono"
import assert from "node:assert/strict"
import { mkdtempSync, readdirSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { test } from "node:test"
import { assertVerdict, until } from "./support/harness.ts"
import { ask, Probe, seams } from "./support/probe.ts"
import { current, launch, root, run, runtimes } from "./support/runtimes.ts"
import { serve } from "./support/serve.ts"

const Greeting = Context.Service("test/Greeting")

/** An app as it is before it has a recorder, but for the line that makes its runtime. */
const existing = () => {
  const [files, counts] = [[], { built: 0, released: 0, asked: 0 }]
  const answer = () => new Promise((give) => setTimeout(give, Math.random() * 3, ++counts.asked))
  const live = Layer.effect(
    Probe,
    Effect.acquireRelease(
      Effect.sync(() => (counts.built++, { ask: () => Effect.promise(answer) })),
      () => Effect.sync(() => counts.released++)
    )
  )
  const put = (cassette) => Effect.sync(() => ({ key: String(files.push(Cassette.stringify(cassette))), size: 0 }))
  const store = Layer.merge(Layer.mock(CassetteStore, { name: "test", put }), Logger.layer([]))
  const AppLayer = Layer.merge(Layer.effect(Greeting, ask("greeting")), Layer.effect(Probe, Probe))
  const runtime = Recorder.runtime(AppLayer, { seams, live, store, record: "always" })
  const app = new Hono().get("/", async (c) =>
    c.json([
      runtime.runSync(Greeting),
      runtime.runSync(Random.next),
      await runtime.runPromise(Effect.race(ask("a"), ask("b"))),
      await Promise.all([runtime.runPromise(ask("c")), runtime.runPromise(Fiber.join(runtime.runFork(ask("c"))))]),
      Exit.isFailure(await runtime.runPromiseExit(Effect.fail("no"))),
      Context.get(await runtime.context(), Greeting)
    ])
  )
  const cassettes = () => files.map((file) => Result.getOrThrow(Cassette.parse(file)))
  return { runtime, app, counts, cassettes, fetch: runtime.wrap(app.fetch) }
}

const get = async (fetch) => (await fetch(new Request("http://localhost/"))).json()

test("the drop-in boots once for its first requests, and each of them replays with no live layer", async () => {
  const production = existing()
  assert.equal(production.counts.built, 0)
  await Promise.all(Array.from({ length: 20 }, () => get(production.fetch)))
  await production.runtime.dispose()
  assert.deepEqual([production.counts.built, production.counts.released, production.cassettes().length], [1, 1, 20])

  const laptop = existing()
  const replayer = laptop.runtime.replayer(laptop.app.fetch)
  const replays = Effect.forEach(production.cassettes(), (cassette) => replayer.replay(cassette), { concurrency: 5 })
  for (const replayed of await Effect.runPromise(replays)) assertVerdict(replayed, "reproduced")
  assert.deepEqual(laptop.counts, { built: 0, released: 0, asked: 0 })
})

test("the drop-in replays beside its own live traffic, through the wrapped handler too", async () => {
  const { runtime, counts, cassettes, fetch } = existing()
  await get(fetch)
  await until(() => cassettes().length === 1)
  const asked = counts.asked
  const replayed = await Effect.runPromise(runtime.replayer(fetch).replay(cassettes()[0])).finally(runtime.dispose)
  assertVerdict(replayed, "reproduced")
  assert.deepEqual([counts.asked, cassettes().length], [asked, 1])
})

test("the drop-in runs effects outside any request, and interrupts them when it is disposed", async () => {
  const { runtime } = existing()
  const early = runtime.runFork(Effect.never)
  assert.equal(await runtime.runPromise(Greeting), 1)
  const late = runtime.runFork(Effect.never)
  await runtime.dispose()
  assert.deepEqual(
    [early, late].map((fiber) => fiber.pollUnsafe()?._tag),
    ["Failure", "Failure"]
  )
})

test("the plain example records a failing request, which the command replays with its upstream gone", async () => {
  let calls = 0
  const rates = await serve(() =>
    ++calls === 1 ? new Response("", { status: 503 }) : Response.json({ rates: { EUR: 1 } })
  )
  const cwd = mkdtempSync(join(tmpdir(), "plain-"))
  const server = launch([...runtimes[current], `${root}examples/plain/main.ts`], {
    cwd,
    env: { PORT: "0", RATES_URL: rates.url }
  })
  try {
    await until(() => server.output.stdout.includes("\n") || server.child.exitCode !== null)
    const [url] = server.output.stdout.match(/http:\S+/) ?? assert.fail(server.output.stderr)
    for (const [currency, status] of [
      ["XXX", 500],
      ["EUR", 200]
    ]) {
      const response = await fetch(`${url}/quote/${currency}`)
      assert.equal(response.status, status, await response.text())
    }
    await until(() => readdirSync(cwd, { recursive: true }).some((name) => name.endsWith(".cassette.json")))
    rates.close()
    const config = ["--config", `${root}examples/plain/cassette.config.ts`]
    const { code, stdout, stderr } = await run(current, [`${root}src/cli/main.ts`, "replay", "latest", ...config], {
      cwd
    })
    assert.equal(code, 0, stdout + stderr)
    assert.match(stdout, /reproduced/)
    assert.equal(calls, 3)
  } finally {
    server.child.kill()
    await server.exited
    rates.close()
    rmSync(cwd, { recursive: true })
  }
})
