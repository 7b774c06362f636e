import { Config, ConfigProvider, Effect, Layer, Redacted } from "effect"
import { HttpSeam, Mailer, MailSeam, Seam, Seams, Secrets, SqlSeam } from "effect-cassette"
import { FetchHttpClient } from "effect/http"
import { SqlClient } from "effect/sql"
import * as fc from "fast-check"
import assert from "node:assert/strict"
import { after, before, test } from "node:test"
import { brotliCompressSync, deflateSync, gzipSync } from "node:zlib"
import { roundTrip, routes } from "./support/harness.ts"
import { assertNoLeak } from "./support/secrets/leaks.ts"
import { serve } from "./support/serve.ts"
import { sqlite } from "./support/sql/databases.ts"

const bytesOf = (min, max) => fc.uniqueArray(fc.nat(255), { minLength: min, maxLength: max }).map(Buffer.from)
const tokens = fc.noBias(
  fc
    .tuple(bytesOf(12, 60), fc.constantFrom("hex", "base64", "base64url"))
    .map(([bytes, encoding]) => bytes.toString(encoding))
)
const passwords = fc
  .shuffledSubarray("abcxyzQRS 0789&\"'<>%+/\\=#é€".split(""), { minLength: 8, maxLength: 24 })
  .map((characters) => `K${characters.join("")}4`)

const hexOf = (text, prefix) => Array.from(Buffer.from(text), (byte) => prefix + byte.toString(16).padStart(2, "0"))
const spellings = {
  plain: (text) => text,
  percent: encodeURIComponent,
  "percent, every byte": (text) => hexOf(text, "%").join(""),
  form: (text) => new URLSearchParams({ q: text }).toString(),
  json: (text) => JSON.stringify(text),
  "json, every character": (text) => text.replace(/./g, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`),
  html: (text) => text.replace(/[&<>"']/g, (c) => `&#${c.charCodeAt(0)};`),
  base64: (text) => Buffer.from(text).toString("base64"),
  base64url: (text) => Buffer.from(text).toString("base64url"),
  hex: (text) => hexOf(text, "").join("")
}
const packings = {
  none: Buffer.from,
  gzip: gzipSync,
  deflate: deflateSync,
  "utf-16": (text) => Buffer.from(`\ufeff${text}`, "utf16le"),
  brotli: brotliCompressSync
}

const multipart = (name, value) => {
  const body = new FormData()
  body.set(name, value)
  return { init: { method: "POST", body } }
}
const json = (data) => ({ init: { method: "POST", body: JSON.stringify(data) } })
const header = (name, value) => ({ init: { headers: { [name]: value } } })
const sql = (statement) => SqlClient.SqlClient.use(statement)

/** The one place in a run that gives the secret away. */
const sources = {
  "a bearer token": [tokens, (secret) => header("authorization", `Bearer ${secret}`)],
  "a basic password": [passwords, (secret) => header("authorization", `Basic ${spellings.base64(`ada:${secret}`)}`)],
  "a key as a basic user": [
    tokens.map((token) => `${token}1`),
    (secret) => header("authorization", `Basic ${btoa(`${secret}:X`)}`)
  ],
  "a header": [tokens, (secret) => header("x-auth-token", secret)],
  "a cookie": [tokens, (secret) => header("cookie", `theme=dark; s=${encodeURIComponent(secret)}`)],
  "a query key": [tokens, (secret) => ({ path: `/?a=1&api_key=${encodeURIComponent(secret)}` })],
  "a route parameter": [tokens, (secret) => ({ path: `/reset/${encodeURIComponent(secret)}` })],
  "a JSON field": [passwords, (password) => json({ users: [{ login: { password } }] })],
  "JSON inside JSON": [tokens, (secret) => json({ payload: JSON.stringify({ stripeSecretKey: secret }) })],
  "a form field": [passwords, (password) => ({ init: { method: "POST", body: new URLSearchParams({ password }) } })],
  "a multipart field": [passwords, (secret) => multipart("password", secret)],
  "a result column": [passwords, (secret) => ({ row: secret, effect: sql((sql) => sql`SELECT password FROM t`) })],
  "an SQL parameter": [
    tokens,
    (secret) => ({
      given: secret,
      effect: sql((sql) => sql`UPDATE t SET note = ${"n"}, password = ${world.given()}`)
    })
  ],
  "a Set-Cookie": [tokens, (secret) => ({ cookie: `id=${encodeURIComponent(secret)}; Path=/` })],
  "a URL's password": [passwords, (secret) => ({ given: `amqp://ada:${encodeURIComponent(secret)}@queue/` })],
  "a variable": [tokens, (secret) => ({ env: { WHATEVER: secret }, effect: Config.String("WHATEVER") })],
  "a Redacted": [passwords, (secret) => ({ given: Redacted.make(secret) })]
}

/** What the world outside answers in the current case. */
let planted
const world = Seam.wrap("world", {
  given: () => planted.given,
  quote: () => planted.quote,
  nested: () => ({ list: [new Map([["a", planted.quote]])], [planted.quote]: 1, bytes: planted.file }),
  refuse() {
    throw Object.assign(new Error(`refused ${planted.quote}`, { cause: new Error(planted.quote) }), {
      detail: planted.quote
    })
  }
})

let upstream
before(async () => {
  upstream = await serve(() => {
    const { bytes, cut, cookie, packing } = planted
    const chunks = [bytes.subarray(0, cut), bytes.subarray(cut)]
    const body = new ReadableStream({ pull: (out) => (chunks.length > 0 ? out.enqueue(chunks.shift()) : out.close()) })
    const encoding = packing === "brotli" && { "content-encoding": "br" }
    return new Response(body, { headers: { ...encoding, ...(cookie && { "set-cookie": cookie }) } })
  })
})
after(() => upstream.close())

/** Passes the secret on, where no name gives it away, to each place that a cassette has. */
const spread = (effect) =>
  routes((app, run) => {
    const handler = async (c) => {
      await c.req.arrayBuffer()
      await run(effect)
      world.given()
      world.nested()
      const quote = world.quote()
      await (await fetch(upstream.url, { method: "POST", body: quote })).arrayBuffer()
      await run(sql((sql) => sql`INSERT INTO t (note) VALUES (${quote}) RETURNING note`))
      await run(Mailer.Mailer.use((mailer) => mailer.send({ from: "a@a.test", to: "b@a.test", subject: quote })))
      await run(Effect.annotateLogs(Effect.logError(quote), { quote }))
      c.set("note", quote)
      world.refuse()
    }
    app.onError((error, c) => c.text(error.message, 500))
    app.all("/reset/:token", handler).all("/", handler)
  })

const seams = Seams.make(SqlSeam.make(), HttpSeam.make(), MailSeam.make())
const plantings = fc.record({
  layers: fc.array(fc.constantFrom(...Object.keys(spellings)), { minLength: 1, maxLength: 2 }),
  lead: fc.constantFrom("", "a ", "to ", "got "),
  packing: fc.constantFrom(...Object.keys(packings)),
  cut: fc.integer({ min: 1, max: 16 })
})

for (const [index, [name, [secrets, plant]]] of Object.entries(sources).entries()) {
  test(`${name} leaves no trace in any place or spelling, and the run reproduces`, async () => {
    const property = fc.asyncProperty(secrets, plantings, async (secret, { layers, lead, packing, cut }) => {
      const { path, init, effect = Effect.void, env = {}, row = "", ...rest } = plant(secret)
      const quote = `<${layers.reduce((text, layer) => spellings[layer](text), lead + secret)}>`
      const bytes = packings[packing](quote)
      // Nothing tells that bytes are Brotli but a header.
      planted = { ...rest, quote, bytes, file: packing === "brotli" ? null : bytes, packing, cut }
      const table = sql((sql) => sql`CREATE TABLE t AS SELECT ${row} AS password, '' AS note`)
      const live = Layer.mergeAll(
        Layer.provideMerge(Layer.effectDiscard(table), sqlite()),
        ConfigProvider.layer(ConfigProvider.fromEnvRecord(env)),
        Mailer.layerMemory,
        FetchHttpClient.layer
      )
      const { file, text, cassette } = await roundTrip(spread(effect), { seams, live, path, init })
      assert.equal(text, `refused ${quote}`)
      assertNoLeak(file, [secret])
      assert.deepEqual(Secrets.scan(cassette), [])
      // The check can see through this spelling.
      const unredacted = JSON.stringify([{ quote }])
      assert.throws(() => assertNoLeak(unredacted, [secret]), /The cassette holds/)
    })
    // `SEED` and `RUNS` are for a longer search.
    await fc.assert(property, {
      seed: index + Number(process.env.SEED ?? 0),
      numRuns: Number(process.env.RUNS ?? 8),
      endOnFailure: true
    })
  })
}
