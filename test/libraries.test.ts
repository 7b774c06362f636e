// Ordinary middleware and libraries from npm, unchanged, each in front of a failure.
import { zValidator } from "@hono/zod-validator"
import { Effect } from "effect"
import { HonoApp, Recorder } from "effect-cassette"
import { Hono } from "hono"
import { bodyLimit } from "hono/body-limit"
import { compress } from "hono/compress"
import { cors } from "hono/cors"
import { csrf } from "hono/csrf"
import { etag } from "hono/etag"
import { proxy } from "hono/proxy"
import { requestId } from "hono/request-id"
import { NONCE, secureHeaders } from "hono/secure-headers"
import { streamSSE } from "hono/streaming"
import { testClient } from "hono/testing"
import { timeout } from "hono/timeout"
import { timing } from "hono/timing"
import assert from "node:assert/strict"
import { test } from "node:test"
import Stripe from "stripe"
import { z } from "zod"
import { assertVerdict, record, replay, routes, start } from "./support/harness.ts"
import { serve } from "./support/serve.ts"

const json = { "content-type": "application/json" }
const failing = async (c) => c.json({ failed: await c.req.text(), padding: "x".repeat(2000) }, 500)

/** Records a request that fails, over a real socket, and asserts that it reproduces. */
const reproduces = async (define, init, status = 500) => {
  const app = routes(define)
  const recorded = await start(app, { record: "always" })
  const server = await serve(recorded.fetch)
  const response = await fetch(server.url, { method: "POST", body: '{"n":1}', ...init })
  const text = await response.text()
  await recorded.stored()
  await server.close()
  const [cassette] = await recorded.close()
  assert.equal(response.status, status, text)
  assertVerdict(await replay(app, cassette), "reproduced")
  return { response, text, cassette }
}

const middleware = {
  cors: [() => cors({ origin: "https://a.example" }), { headers: { origin: "https://a.example" } }],
  csrf: [() => csrf({ origin: "https://a.example" }), { headers: { origin: "https://a.example" } }],
  "csrf, refusing": [() => csrf(), { headers: { origin: "https://b.example" } }, 403],
  compress: [() => compress(), { headers: { "accept-encoding": "gzip" } }],
  bodyLimit: [() => bodyLimit({ maxSize: 100 }), {}],
  requestId: [() => requestId(), {}],
  secureHeaders: [() => secureHeaders({ contentSecurityPolicy: { scriptSrc: [NONCE] } }), {}],
  timing: [() => timing(), {}],
  timeout: [() => timeout(5000), {}],
  zValidator: [() => zValidator("json", z.object({ n: z.number() })), { headers: json }],
  "zValidator, refusing": [() => zValidator("json", z.object({ n: z.string() })), { headers: json }, 400]
}

for (const [name, [make, init, status]] of Object.entries(middleware)) {
  test(name, async () => {
    await reproduces((app) => app.use(make()).post("/", failing), init, status)
  })
}

test("etag", async () => {
  const tagged = (app) =>
    app
      .use(async (c, next) => (await next(), (c.res = c.text(c.res.headers.get("etag"), 500))))
      .use(etag())
      .get("/", (c) => c.text("page"))
  const { text } = await reproduces(tagged, { method: "GET", body: undefined })
  assert.match(text, /^"[\da-f]{40}"$/)
})

test("bodyLimit on a chunked body, under and over the limit", async () => {
  const chunked = () => ({ body: new Blob(["0123456789"]).stream(), duplex: "half" })
  await reproduces((app) => app.use(bodyLimit({ maxSize: 100 })).post("/", failing), chunked())
  await reproduces((app) => app.use(bodyLimit({ maxSize: 5 })).post("/", failing), chunked(), 413)
})

test("timeout, firing", async () => {
  const slow = (c) => new Promise((resolve) => setTimeout(() => resolve(c.text("late")), 60))
  await reproduces((app) => app.use(timeout(5)).post("/", slow), {}, 504)
})

test("streamSSE with an error handler", async () => {
  const events = (c) =>
    streamSSE(
      c,
      async (stream) => {
        await stream.writeSSE({ data: String(Math.random()) })
        await stream.sleep(2)
        throw new Error("the feed broke")
      },
      async () => Recorder.keep()
    )
  const { text } = await reproduces((app) => app.post("/", events), {}, 200)
  assert.match(text, /event: error\ndata: the feed broke/)
})

test("an inner app, a sub-app with its own error handler, and a proxy", async () => {
  const inner = new Hono().onError((error, c) => c.text(error.message, 502)).post("/", () => assert.fail("inner"))
  const { cassette } = await reproduces((app) => app.route("/", inner), {}, 502)
  assert.equal(cassette.outcome.error.message, "inner")
  await reproduces((app) => app.all("/", (c) => new Hono().post("/", failing).fetch(new Request(c.req.url, c.req.raw))))
  const upstream = await serve(async (request) => new Response(`no ${await request.text()}`, { status: 503 }))
  try {
    assert.equal(
      (await reproduces((app) => app.post("/", (c) => proxy(upstream.url, { raw: c.req.raw })), {}, 503)).text,
      'no {"n":1}'
    )
  } finally {
    await upstream.close()
  }
})

test("stripe, with a retry and a declined card", async () => {
  const key = "sk_test_51HqLyjWDarjtT1zdp7dcAbCdEf"
  let calls = 0
  const mock = await serve(() =>
    ++calls === 1
      ? Response.json({ error: { type: "api_error" } }, { status: 500, headers: { "stripe-should-retry": "true" } })
      : Response.json(
          { error: { type: "card_error", code: "card_declined", message: "Your card was declined." } },
          { status: 402 }
        )
  )
  process.env.TEST_STRIPE_KEY = key
  const app = routes((app) => {
    const stripe = new Stripe(process.env.TEST_STRIPE_KEY, {
      host: "127.0.0.1",
      port: mock.port,
      protocol: "http",
      httpClient: Stripe.createFetchHttpClient()
    })
    app.get("/", async (c) => c.json(await stripe.paymentIntents.create({ amount: 900, currency: "eur" })))
  })
  const { cassette, file } = await record(app).finally(() => (delete process.env.TEST_STRIPE_KEY, mock.close()))
  assert.deepEqual([calls, cassette.outcome.error.message], [2, "Your card was declined."])
  assert.ok(!file.includes(key.slice(8)))
  assertVerdict(await replay(app, cassette), "reproduced")
})

test("app.request and testClient go through the recorder, and a handler's own app.request stays in its run", async () => {
  const inner = new Hono().get("/dice", (c) => c.text(String(Math.random())))
  inner.get("/", async (c) => c.text(await (await inner.request("/dice")).text(), 500))
  const app = HonoApp.layer(Effect.succeed(inner))
  const recorded = await start(app)
  const outer = Object.assign(new Hono(), { fetch: recorded.fetch })
  const texts = [await (await outer.request("/")).text(), await (await testClient(outer).index.$get()).text()]
  const cassettes = await recorded.close()
  assert.deepEqual(
    cassettes.map(({ outcome }) => outcome.response.body.text),
    texts
  )
  for (const cassette of cassettes) assertVerdict(await replay(app, cassette), "reproduced")
})
