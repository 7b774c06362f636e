import { Effect, Layer, Logger, Result } from "effect"
import { App, Cassette, CassetteStore, HonoApp, Recorder, Replayer, Seams } from "effect-cassette"
import { Hono } from "hono"
import assert from "node:assert/strict"

/** Starts `app` behind a recorder. `close` gives the cassettes as they are read back from their text. */
export const start = async (app, { seams = Seams.make(), live = Layer.empty, ...options } = {}) => {
  const files = []
  const put = (cassette) => Effect.sync(() => ({ key: String(files.push(Cassette.stringify(cassette))), size: 0 }))
  const server = await App.start(
    app.pipe(
      Layer.provide(Recorder.layer(seams, live, options)),
      Layer.provide(Layer.mock(CassetteStore, { name: "test", put })),
      Layer.provide(Logger.layer([]))
    )
  )
  return {
    files,
    fetch: server.fetch,
    request: (path, init) => server.fetch(new Request(new URL(path, "http://localhost"), init)),
    /** Waits until `count` cassettes are stored, for runs whose work outlives their response. */
    stored: (count = 1) => until(() => files.length >= count),
    close: async () => {
      await server.close()
      return files.map((file) => Result.getOrThrow(Cassette.parse(file)))
    }
  }
}

/** Records one request, whatever its status, and reads its response as a client would. */
export const record = async (app, { path = "/", init, ...options } = {}) => {
  const server = await start(app, { record: "always", ...options })
  try {
    const response = await server.request(path, init)
    const text = await response.text()
    await server.stored()
    return { response, text, file: server.files[0], cassette: Result.getOrThrow(Cassette.parse(server.files[0])) }
  } finally {
    await server.close()
  }
}

export const replay = (app, cassette, { seams = Seams.make(), match } = {}) =>
  Effect.runPromise(Replayer.make(app, seams, { match }).replay(cassette))

export const assertVerdict = ({ report }, verdict) => assert.equal(report.verdict, verdict, Replayer.format(report))

/** Records one request and asserts that it reproduces. */
export const roundTrip = async (app, options = {}) => {
  const recorded = await record(app, options)
  const replayed = await replay(app, recorded.cassette, options)
  assertVerdict(replayed, "reproduced")
  return { ...recorded, replayed }
}

/** An app from routes: `routes((app, run) => app.get("/", …))`. Errors become a 500 without being printed. */
export const routes = (define) =>
  HonoApp.layer(
    Effect.gen(function* () {
      const app = new Hono().onError((error, c) =>
        "getResponse" in error ? error.getResponse() : c.text("failed", 500)
      )
      define(app, yield* App.runner())
      return app
    })
  )

/** An app that answers every request with the result of `effect`, as JSON. */
export const program = (effect) => routes((app, run) => app.all("*", async (c) => c.json((await run(effect)) ?? null)))

export const until = async (condition, millis = 20_000) => {
  for (const deadline = Date.now() + millis; !(await condition()); await new Promise((wake) => setTimeout(wake, 1))) {
    assert.ok(Date.now() < deadline, `Timed out waiting for ${condition}`)
  }
}
