import { ConfigProvider, Effect, Layer, Logger, ManagedRuntime, Result, Stream } from "effect"
import { Cassette, CassetteStore, Lookup } from "effect-cassette"
import { freshPath } from "./layers.ts"

export const day = 86_400_000

export const sample = (id, { at = Date.now(), status = 500, route = "/orders", error, ...rest } = {}) => ({
  format: 1,
  id,
  recordedAt: new Date(at).toISOString(),
  duration: 1,
  runtime: "test",
  input: { kind: "request", method: "POST", url: "http://localhost/", headers: {}, route },
  outcome: {
    response: { status, headers: {}, body: { $: "bytes", text: "" } },
    ...(error && { error: { $: "error", class: "TypeError", name: "TypeError", message: error, value: {} } })
  },
  ledger: [],
  boot: [],
  notes: [],
  omitted: [],
  redactions: [],
  ...rest
})

export const env = (variables) => ConfigProvider.layer(ConfigProvider.fromEnvRecord(variables))

/** Looks `ref` up, with a cache of its own unless one is given. */
export const find = (ref, { cache = freshPath(), after = Effect.succeed, ...options }) =>
  Lookup.find(ref, options).pipe(
    Effect.flatMap(after),
    Effect.scoped,
    Effect.provide(env({ CASSETTE_CACHE_DIR: cache })),
    Effect.runPromise
  )

/** Hands `body` the store of `layer`, with promises for its effects. */
export const using = async (layer, body) => {
  const warnings = []
  const logger = Logger.layer([Logger.make(({ message }) => warnings.push(String(message)))])
  const runtime = ManagedRuntime.make(Layer.provideMerge(layer, logger))
  const run = (effect) => runtime.runPromise(effect)
  try {
    const store = await run(CassetteStore.use(Effect.succeed))
    const list = (filter) => run(Stream.runCollect(store.list(filter)))
    return await body({
      store,
      run,
      warnings,
      list,
      put: (id, fields) => run(store.put(sample(id, fields))),
      get: async (key) => Result.getOrThrow(Cassette.parse(await run(store.get(key)))),
      ids: async (filter) => (await list(filter)).map(({ id }) => id)
    })
  } finally {
    await runtime.dispose()
  }
}
