import * as NodeHttpClient from "@effect/platform-node/NodeHttpClient"
import { zValidator } from "@hono/zod-validator"
import { Effect, Layer, Stream } from "effect"
import { App, HttpSeam, Seams } from "effect-cassette"
import { FetchHttpClient, HttpBody, HttpClient, HttpClientRequest } from "effect/http"
import assert from "node:assert/strict"
import { after, test } from "node:test"
import { z } from "zod"
import { assertVerdict, program, record, replay, roundTrip, routes, start } from "./support/harness.ts"
import { spaced, upstream, utf16 } from "./support/http/upstream.ts"
import { serve } from "./support/serve.ts"
import { current } from "./support/runtimes.ts"

const { url, received, close } = await upstream()
after(close)

const seams = Seams.make(HttpSeam.make())
const world = { seams, live: FetchHttpClient.layer }
const plain = (work) => routes((app) => app.all("*", async (c) => c.json((await work(c)) ?? null)))

/** Live, recording and replaying give the same result, and the replay sends nothing. */
const threeWays = async (app, live = FetchHttpClient.layer) => {
  const stock = await App.start(app.pipe(Layer.provide(live)))
  const expected = await (await stock.fetch(new Request("http://localhost/"))).text()
  await stock.close()
  const { text, cassette } = await record(app, { seams, live })
  assert.equal(text, expected)
  const sent = received.length
  assertVerdict(await replay(app, cassette, { seams }), "reproduced")
  assert.equal(received.length, sent)
  return JSON.parse(expected)
}

const post = (body, headers, path = "/echo") => fetch(url + path, { method: "POST", body, headers, duplex: "half" })
const json = async (response) => (await response).json()
const bytes = async (path) => Array.from(await (await fetch(url + path)).bytes())
const failure = (promise) =>
  promise.then(
    () => "no error",
    (error) => [error.name, error instanceof Error]
  )
const pieces = (...texts) => new Blob(texts).stream()
const form = (title = "a\nb", content = "file content") => {
  const data = new FormData()
  data.append("title", title)
  data.append("file", new File([content], "notes.csv", { type: "text/csv" }))
  return data
}

const fetches = {
  "JSON and a list of headers": [() => json(post("{}", [["X-Tag", "t"]])).then(({ tag }) => tag), "t"],
  "a Request": [
    () => json(fetch(new Request(`${url}/echo`, { method: "POST", body: "abc" }))).then(({ size }) => size),
    3
  ],
  "a read-once stream": [() => json(post(pieces("ab", "cd"))).then(({ size }) => size), 4],
  "a Blob": [() => json(post(new Blob(["abc"]))).then(({ size }) => size), 3],
  "a form with a file": [() => json(post(form())).then(({ method }) => method), "POST"],
  gzip: [async () => (await fetch(`${url}/gzip`)).text(), "unzipped once"],
  "gzipped UTF-16 with a BOM": [() => bytes("/utf16"), [...utf16]],
  "oddly spaced JSON, byte for byte": [() => bytes("/spaced"), [...Buffer.from(spaced)]],
  "a .gz file": [() => bytes("/file.gz"), [0x1f, 0x8b, 8, 0, 0xff, 0xfe]],
  cookies: [
    async () => (await fetch(`${url}/cookies`)).headers.getSetCookie(),
    ["a=1; Expires=Wed, 21 Oct 2099 07:28:00 GMT", "b=2"]
  ],
  "statuses without a body": [
    () =>
      Promise.all(
        [204, 205, 304].map((is) => fetch(`${url}/status?is=${is}`).then(async (r) => r.status + (await r.text())))
      ),
    ["204", "205", "304"]
  ],
  "a status past 599": [async () => (await fetch(`${url}/status?is=999`)).status, 999],
  HEAD: [
    () => fetch(`${url}/head`, { method: "HEAD" }).then(async (r) => [r.headers.get("content-length"), await r.text()]),
    ["1234", ""]
  ],
  "a redirect": [() => post("x", {}, "/redirect").then((r) => [r.url, r.redirected]), [`${url}/echo?id=7`, true]],
  "a manual redirect": [() => fetch(`${url}/redirect`, { redirect: "manual" }).then((r) => r.status), 303],
  "a clone": [
    () => fetch(`${url}/gzip`).then((r) => Promise.all([r.clone().text(), r.text()])),
    ["unzipped once", "unzipped once"]
  ],
  "a second read": [
    () => fetch(`${url}/gzip`).then(async (r) => [await r.text(), r.bodyUsed, await failure(r.text())])
  ],
  "a reset connection": [() => failure(fetch(`${url}/reset`))],
  "a torn body": [async () => failure((await fetch(`${url}/torn`)).text())],
  "an invalid URL": [() => failure(fetch("not a url"))],
  "a timeout": [() => failure(fetch(`${url}/hang`, { signal: AbortSignal.timeout(20) })), ["TimeoutError", true]],
  "the app's own abort reason": [
    () => {
      const [controller, reason] = [new AbortController(), new Error("enough")]
      setTimeout(() => controller.abort(reason), 20)
      return fetch(`${url}/hang`, { signal: controller.signal }).catch((error) => error === reason)
    },
    true
  ],
  "an endless event stream": [
    async () => {
      const reader = (await fetch(`${url}/events`)).body.getReader()
      const { value } = await reader.read()
      void reader.read()
      await reader.cancel()
      return Buffer.from(value).toString().slice(0, 7)
    },
    "data: 1"
  ]
}

for (const [name, [work, expected]] of Object.entries(fetches)) {
  test(`fetch: ${name}`, async () => {
    const result = await threeWays(plain(work))
    if (expected) assert.deepEqual(result, expected)
  })
}

const tagOf = (effect) =>
  Effect.match(effect, { onSuccess: () => "no error", onFailure: (error) => [error._tag, error.reason?._tag] })
const get = (path, read) => Effect.flatMap(HttpClient.get(url + path), read)
const send = (body) =>
  Effect.flatMap(HttpClient.post(`${url}/echo`, { body }), (r) => Effect.map(r.json, ({ size }) => size > 0))

const contract = Effect.all({
  json: Effect.flatMap(HttpClient.get(`${url}/echo`, { urlParams: { a: 1 } }), (r) =>
    Effect.map(r.json, ({ path }) => [path, r.url])
  ),
  bodies: Effect.forEach(
    [
      HttpBody.jsonUnsafe({ a: 1 }),
      HttpBody.formData(form()),
      HttpBody.stream(Stream.encodeText(Stream.make("a", "b")))
    ],
    send
  ),
  cookies: get("/cookies", (r) => Effect.succeed(Object.keys(r.cookies.cookies))),
  gzip: get("/gzip", (r) => Effect.map(r.arrayBuffer, (buffer) => buffer.byteLength)),
  events: get("/events?count=2", (r) => Stream.mkString(Stream.decodeText(r.stream))),
  endless: get("/events", (r) => Stream.runCount(Stream.take(r.stream, 1))),
  empty: get("/status?is=204", (r) => r.text),
  redirect: get("/redirect", (r) => Effect.succeed([r.status, r.url])),
  reset: tagOf(HttpClient.get(`${url}/reset`)),
  torn: tagOf(get("/torn", (r) => r.text)),
  invalid: tagOf(HttpClient.get("not a url")),
  timeout: tagOf(Effect.timeout(HttpClient.get(`${url}/hang`), 20))
})

const clients = {
  fetch: FetchHttpClient.layer,
  "node:http": NodeHttpClient.layerNodeHttp,
  undici: NodeHttpClient.layerUndici
}
for (const [name, live] of Object.entries(clients)) {
  // Bun's own `undici` has no dispatcher.
  test(`HttpClient on ${name}`, { skip: name === "undici" && current === "bun" }, async () => {
    const result = await threeWays(program(contract), live)
    assert.deepEqual(result.reset, ["HttpClientError", "TransportError"])
    assert.deepEqual(result.torn, ["HttpClientError", "DecodeError"])
    assert.equal(result.events, "data: 1\n\ndata: 2\n\n")
  })
}

test("a live client keeps its base URL, its headers and its status filter", async () => {
  const live = Layer.effect(
    HttpClient.HttpClient,
    Effect.map(HttpClient.HttpClient, (client) =>
      client.pipe(
        HttpClient.mapRequest((request) =>
          request.pipe(HttpClientRequest.prependUrl(url), HttpClientRequest.setHeader("x-tag", "live"))
        ),
        HttpClient.filterStatusOk
      )
    )
  ).pipe(Layer.provide(FetchHttpClient.layer))
  const work = Effect.all([
    Effect.flatMap(HttpClient.get("/echo"), (r) => Effect.map(r.json, ({ tag }) => tag)),
    Effect.map(Effect.flip(HttpClient.get("/status?is=503")), (error) => [error.reason._tag, error.response.status])
  ])
  assert.deepEqual(await threeWays(program(work), live), ["live", ["StatusCodeError", 503]])
})

test("an entry of fetch answers HttpClient, and the reverse", async () => {
  const viaFetch = plain(() => json(post('{"a":1}', { "content-type": "application/json" })))
  const viaClient = program(
    Effect.flatMap(HttpClient.post(`${url}/echo`, { body: HttpBody.jsonUnsafe({ a: 1 }) }), (r) => r.json)
  )
  assertVerdict(await replay(viaClient, (await record(viaFetch, world)).cassette, world), "reproduced")
  assertVerdict(await replay(viaFetch, (await record(viaClient, world)).cassette, world), "reproduced")
})

test("a stream replays in the chunks in which it arrived", async () => {
  const app = plain(async () => Array.fromAsync((await fetch(`${url}/events?count=3`)).body, (chunk) => chunk.length))
  assert.ok(JSON.parse((await roundTrip(app)).text).length > 1)
})

test("a body that is not read is not downloaded", async () => {
  const { cassette } = await roundTrip(plain(async () => (await fetch(`${url}/events`)).body.cancel()))
  assert.equal(cassette.ledger.find(({ seam }) => seam === "http").stream, undefined)
})

test("an upload that was never finished replays its failure", async () => {
  const gone = await upstream()
  gone.close()
  const endless = () =>
    new ReadableStream(
      { pull: (controller) => new Promise((done) => setTimeout(() => done(controller.enqueue(Buffer.from("x"))), 5)) },
      { highWaterMark: 0 }
    )
  const { text } = await roundTrip(
    plain(() => failure(fetch(gone.url, { method: "POST", body: endless(), duplex: "half" })))
  )
  assert.notEqual(text, '"no error"')
})

test("a request that is passed on over real sockets replays", async () => {
  const app = plain((c) => json(fetch(`${url}/echo`, c.req.raw)))
  const recorder = await start(app, { record: "always" })
  const server = await serve(recorder.fetch)
  const echo = await json(fetch(server.url, { method: "POST", body: "abc", headers: { "x-tag": "t" } }))
  server.close()
  assert.deepEqual([echo.method, echo.size, echo.tag], ["POST", 3, "t"])
  assertVerdict(await replay(app, (await recorder.close())[0]), "reproduced")
})

test("a fetched response can be returned as it is, and given a header", async () => {
  const tag = (c, next) => next().then(() => c.header("x-tag", "t"))
  const { response, text } = await roundTrip(routes((app) => app.get("/", tag, () => fetch(`${url}/cookies`))))
  assert.deepEqual([text, response.headers.get("x-tag"), response.headers.getSetCookie().length], ["ok", "t", 2])
})

test("a list of headers is stored as the object is, and a sent body byte for byte", async () => {
  const stored = async (headers) =>
    (await roundTrip(plain(() => json(post(spaced, headers))))).cassette.ledger.find(({ seam }) => seam === "http").args
  const headers = { "X-Tag": "t", "content-type": "application/json" }
  const args = await stored(Object.entries(headers))
  assert.deepEqual(args, await stored(headers))
  assert.deepEqual([args.headers["x-tag"], args.body.text, received.at(-1).body], ["t", spaced, spaced])
})

test("UTF-16 keeps its bytes and its BOM while a secret is being replaced", async () => {
  const init = { headers: { authorization: "Bearer q8Zr4mVx2Lp9Tk7Wb3Nc6Hd1" } }
  const { text, file } = await roundTrip(
    plain(() => bytes("/utf16")),
    { init }
  )
  assert.deepEqual([JSON.parse(text), file.includes("q8Zr")], [[...utf16], false])
})

test("a response that is replaced while it holds three cookies sends each once", async () => {
  const cookies = ["a=1; Expires=Wed, 21 Oct 2099 07:28:00 GMT", "b=2; Expires=Thu, 22 Oct 2099 07:28:00 GMT", "c=3"]
  const replacing = (c, next) => next().then(() => void (c.res = new Response("other", c.res)))
  const headers = cookies.map((cookie) => ["set-cookie", cookie])
  const { response, text } = await roundTrip(
    routes((app) => app.get("/", replacing, () => new Response("", { headers })))
  )
  assert.deepEqual([text, response.headers.getSetCookie()], ["other", cookies])
})

const asJson = { "content-type": "application/json" }
const matching = {
  "a redirect that is no longer followed": [
    () => fetch(`${url}/redirect`),
    () => fetch(`${url}/redirect`, { redirect: "manual" }),
    false
  ],
  "query keys in another order": [() => fetch(`${url}/a?x=1&y=2`), () => fetch(`${url}/a?y=2&x=1`), true],
  "one key's values in another order": [() => fetch(`${url}/a?x=1&x=2`), () => fetch(`${url}/a?x=2&x=1`), false],
  "an ignored query key": [
    () => fetch(`${url}/a?t=1&x=1`),
    () => fetch(`${url}/a?t=2&x=1`),
    true,
    { ignoreQuery: ["t"] }
  ],
  "a query key beside an ignored one": [
    () => fetch(`${url}/a?t=1&x=1`),
    () => fetch(`${url}/a?t=2&x=2`),
    false,
    { ignoreQuery: ["t"] }
  ],
  "JSON keys in another order": [() => post('{"a":1,"b":2}', asJson), () => post('{ "b": 2, "a": 1 }', asJson), true],
  "a JSON value of another type": [() => post('{"a":1}', asJson), () => post('{"a":"1"}', asJson), false],
  "a JSON integer past 2^53": [
    () => post("[9007199254740992]", asJson),
    () => post("[9007199254740993]", asJson),
    false
  ],
  "an ignored JSON path": [
    () => post('{"m":[{"at":1}]}'),
    () => post('{"m":[{"at":2}]}'),
    true,
    { ignorePaths: ["$.m[*].at"] }
  ],
  "form fields in another order": [
    () => post(new URLSearchParams("a=1&b=2")),
    () => post(new URLSearchParams("b=2&a=1")),
    true
  ],
  "a form that has no content type": [() => post("a=1&b=2"), () => post("b=2&a=1"), true],
  "text that is no form": [() => post("a=1 &b=2"), () => post("b=2&a=1 "), false],
  "another multipart boundary": [
    () => post(form()),
    () => fetch(new Request(`${url}/echo`, { method: "POST", body: form() })),
    true
  ],
  "a changed multipart field": [() => post(form()), () => post(form("other")), false],
  "a changed file": [() => post(form()), () => post(form(undefined, "FILE content")), false],
  "a changed streamed body": [() => post(pieces("a")), () => post(pieces("b")), false],
  "volatile headers": [
    () => post("", { "x-amz-date": "1", "user-agent": "a" }),
    () => post("", { "x-amz-date": "2" }),
    true
  ],
  "a changed header": [() => post("", { "x-tenant": "a" }), () => post("", { "x-tenant": "b" }), false],
  "an ignored header": [() => post("", { "x-tenant": "a" }), () => post(""), true, { ignoreHeaders: ["X-Tenant"] }]
}

for (const [name, [first, second, matches, match]] of Object.entries(matching)) {
  test(`${name}: ${matches ? "matches" : "diverges"}`, async () => {
    const app = (call) =>
      plain(() =>
        call().then(
          ({ status }) => status,
          () => 200
        )
      )
    const { cassette } = await record(app(first))
    assertVerdict(await replay(app(second), cassette, { match }), matches ? "reproduced" : "diverged")
  })
}

test("a sent file is kept by content only on request", async () => {
  const app = plain(() => post(form()).then(({ status }) => status))
  assert.doesNotMatch((await roundTrip(app)).file, /file content/)
  assert.match((await roundTrip(app, { uploads: "content" })).file, /file content/)
})

const about = ({ title, file }) => [title, file.name, file.size, file instanceof File]
const validated = zValidator("form", z.object({ title: z.string(), file: z.file().max(100) }))
const uploads = {
  "a validator's input": [
    async (c) => (await validated(c, async () => {}))?.status ?? about(c.req.valid("form")),
    "reproduced"
  ],
  parseBody: [async (c) => about(await c.req.parseBody()), "reproduced"],
  formData: [async (c) => about(Object.fromEntries(await c.req.formData())), "reproduced"],
  "a clone's form": [async (c) => (await c.req.raw.clone().formData()).get("file").size, "reproduced"],
  "the file's text": [async (c) => (await (await c.req.parseBody()).file.text()).length, "refused"],
  "the file, swallowing the error": [
    async (c) =>
      c.req
        .formData()
        .then((data) => data.get("file").bytes())
        .catch(() => {})
        .then(() => 1),
    "refused"
  ],
  "the file through a Response": [
    async (c) => (await new Response((await c.req.parseBody()).file).text()).length > 0,
    "refused"
  ],
  "the raw bytes": [async (c) => (await c.req.arrayBuffer()) && 1, "refused"],
  "the raw stream": [async (c) => (await Array.fromAsync(c.req.raw.body)) && 1, "refused"]
}

for (const [name, [handler, verdict]] of Object.entries(uploads)) {
  test(`a received file, read as ${name}: ${String(verdict)}`, async () => {
    const [app, init, stock] = [plain(handler), { method: "POST", body: form() }, Response]
    const { cassette, file } = await record(app, { init })
    assert.doesNotMatch(file, /file content/)
    const replayed = await replay(app, cassette)
    assertVerdict(replayed, verdict)
    if (verdict === "refused") assert.match(replayed.report.reason, /CASSETTE_UPLOADS=content/)
    assert.equal(Response, stock)
    await roundTrip(app, { init, uploads: "content" })
  })
}
