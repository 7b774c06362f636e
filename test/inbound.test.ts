import { Effect } from "effect"
import { App } from "effect-cassette"
import * as fc from "fast-check"
import { setCookie } from "hono/cookie"
import { stream, streamSSE } from "hono/streaming"
import assert from "node:assert/strict"
import { test } from "node:test"
import { gzipSync } from "node:zlib"
import { assertVerdict, record, replay, roundTrip, routes, start, until } from "./support/harness.ts"
import { current } from "./support/runtimes.ts"
import { dial, serve } from "./support/serve.ts"

const hex = (bytes) => Buffer.from(bytes).toString("hex")
const drain = async (body) => hex(Buffer.concat(await Array.fromAsync(body ?? [])))

const readers = {
  none: async () => null,
  text: (c) => c.req.text(),
  json: (c) => c.req.json(),
  textThenJson: async (c) => [await c.req.text(), await c.req.json()],
  parseBody: (c) => c.req.parseBody(),
  rawText: (c) => c.req.raw.text(),
  rawJson: (c) => c.req.raw.json(),
  rawBytes: async (c) => hex(await c.req.raw.bytes()),
  rawBuffer: async (c) => hex(await c.req.raw.arrayBuffer()),
  rawBlob: async (c) => c.req.raw.blob().then(async (blob) => [blob.type, hex(await blob.arrayBuffer())]),
  rawForm: async (c) => [...(await c.req.raw.formData())],
  rawStream: (c) => drain(c.req.raw.body),
  twice: async (c) => [await c.req.raw.text(), await c.req.raw.text()],
  clone: async (c) => [await c.req.raw.clone().text(), await c.req.raw.text()],
  rebuilt: (c) => new Request(c.req.raw, { method: c.req.method, body: c.req.raw.body, duplex: "half" }).text()
}

const responders = {
  text: (c) => c.text("plain"),
  json: (c) => c.json({ ok: false }, 503),
  empty: (c) => c.body(null, 204),
  bytes: (c) => c.body(new Uint8Array([0xff, 0xfe]), 500),
  bare: () => new Response("bare", { status: 500, statusText: "Odd" }),
  redirect: (c) => c.redirect("/next"),
  stream: (c) =>
    stream(c, async (out) => {
      await out.write("a")
      await out.sleep(2)
      await out.write("b")
    }),
  cookies: (c) => {
    for (const name of ["a", "b", "c"]) setCookie(c, name, "1", { expires: new Date(0) })
    c.res = new Response("replaced", c.res)
  },
  throws: () => assert.fail("thrown")
}

const echo = (seen) =>
  routes((app) =>
    app.all("/:reader/:responder", async (c) => {
      const body = await readers[c.req.param("reader")](c).catch((error) => `${error.name}`)
      const { method, headers } = c.req.raw
      // Deno moves a stream into a new Request without marking the old one as used.
      const bodyUsed = c.req.param("reader") === "rebuilt" || c.req.raw.bodyUsed
      seen.push({ method, path: c.req.path, query: c.req.queries(), headers: [...headers], bodyUsed, body })
      return responders[c.req.param("responder")](c)
    })
  )

const form = "application/x-www-form-urlencoded"

const requests = fc.record({
  method: fc.constantFrom("GET", "HEAD", "POST", "POST", "PUT", "DELETE"),
  reader: fc.constantFrom(...Object.keys(readers)),
  responder: fc.constantFrom(...Object.keys(responders)),
  query: fc.webQueryParameters(),
  headers: fc.subarray([
    "x-a: 1",
    "x-a: 2",
    "cookie: theme=dark",
    "accept: */*",
    "content-encoding: gzip",
    "x-latin: \xe9"
  ]),
  type: fc.constantFrom("application/json", "text/plain; charset=latin1", form),
  body: fc.oneof(
    fc.constantFrom("", '{ "a":  1 }', '\ufeff{"a":1}', "a=1&a=%C3%A9").map((text) => Buffer.from(text)),
    fc.uint8Array({ maxLength: 64 }).map((bytes) => gzipSync(bytes))
  ),
  framing: fc.constantFrom("length", "length", "chunked", "aborted")
})

const send = async (port, seen, { method, reader, responder, query, headers, type, body, framing }) => {
  const { socket, closed, received } = await dial(port)
  const before = seen.length
  const hasBody = method !== "GET" && method !== "HEAD"
  const length =
    framing === "chunked"
      ? "transfer-encoding: chunked"
      : `content-length: ${body.length + (framing === "aborted" ? 9 : 0)}`
  const head = [
    `${method} /${reader}/${responder}?${query} HTTP/1.1`,
    "host: shop.test",
    "connection: close",
    ...headers
  ]
  const chunk = (bytes) => (bytes.length > 0 ? [`${bytes.length.toString(16)}\r\n`, bytes, "\r\n"] : [])
  const framed =
    framing === "chunked" ? [...chunk(body.subarray(0, 3)), ...chunk(body.subarray(3)), "0\r\n\r\n"] : [body]
  const lines = [
    ...head,
    ...(hasBody ? [`content-type: ${reader === "rawForm" ? form : type}`, length] : []),
    "",
    ""
  ].join("\r\n")
  socket.write(Buffer.concat([lines, ...(hasBody ? framed : [])].map((part) => Buffer.from(part, "latin1"))))
  const isAborted = hasBody && framing === "aborted"
  if (isAborted) setTimeout(() => socket.destroy(), 15)
  await closed
  await until(() => seen.length > before)
  // The case and order of header names mean nothing, and a runtime may join two small chunks into one.
  const [top, ...rest] = received().split("\r\n\r\n")
  const fields = top.split("\r\n").map((line) => line.replace(/^[\w-]+:/, (name) => name.toLowerCase()))
  const client = {
    head: fields.filter((line) => !line.startsWith("date:")).toSorted(),
    body: rest.join("\r\n\r\n").replace("1\r\na\r\n1\r\nb", "2\r\nab")
  }
  return { handler: seen.at(-1), client: isAborted ? null : client }
}

test("the client and the handler see the same with the recorder as without it", async () => {
  const [plainSeen, recordedSeen] = [[], []]
  const plain = await App.start(echo(plainSeen))
  const recorded = await start(echo(recordedSeen), { record: "always" })
  const servers = [await serve(plain.fetch), await serve(recorded.fetch)]
  try {
    for (const request of await fc.sample(requests, { seed: 3, numRuns: 200 })) {
      const expected = await send(servers[0].port, plainSeen, request)
      assert.deepEqual({ request, ...(await send(servers[1].port, recordedSeen, request)) }, { request, ...expected })
    }
    await recorded.stored(200)
  } finally {
    for (const server of servers) await server.close()
    await plain.close()
  }
  for (const cassette of await recorded.close()) assertVerdict(await replay(echo([]), cassette), "reproduced")
})

test("a body is never read ahead of the handler", async () => {
  let pulled = 0
  const body = new ReadableStream({ pull: (out) => out.enqueue(new Uint8Array([65 + pulled++])) }, { highWaterMark: 0 })
  const app = routes((app) => app.post("/", async (c) => c.body((await c.req.raw.body.getReader().read()).value)))
  const { cassette } = await roundTrip(app, { init: { method: "POST", body, duplex: "half" } })
  assert.equal(cassette.input.body.data.text, "A")
  assert.ok(pulled <= 2, `${pulled} chunks were pulled`)
})

test("a body that a new Request takes over is either recorded or named as missing", async () => {
  const app = routes((app) => app.post("/", async (c) => c.text(await new Request(c.req.raw).text())))
  const { text, cassette } = await record(app, { init: { method: "POST", body: "moved" } })
  const { report } = await replay(app, cassette)
  assert.equal(text, "moved")
  if (current === "bun") assert.equal(report.verdict, "reproduced")
  else assert.match(report.reason, /new Request\(request, \{ body/)
})

test("the request is kept as it arrived, whatever the handler does to its headers", async () => {
  const app = routes((app) =>
    app.get("/", (c) => {
      const tenant = c.req.header("x-tenant")
      c.req.raw.headers.delete("x-tenant")
      return c.text(tenant)
    })
  )
  const { cassette } = await roundTrip(app, { init: { headers: { "x-tenant": "acme" } } })
  assert.equal(cassette.input.headers["x-tenant"], "acme")
})

test("a client that hangs up on an event stream releases the handler, and the hang-up replays", async () => {
  let released = 0
  const app = routes((app, run) =>
    app.get("/", (c) =>
      streamSSE(c, async (events) => {
        for (let n = 0; !events.aborted; n++) {
          await events.writeSSE({ data: `tick ${n}` })
          await run(Effect.sleep(3))
        }
        released++
      })
    )
  )
  const recorded = await start(app, { record: "always" })
  const server = await serve(recorded.fetch)
  const { socket, received } = await dial(server.port)
  socket.write("GET / HTTP/1.1\r\nhost: localhost\r\n\r\n")
  await until(() => received().includes("tick 2"))
  socket.destroy()
  await recorded.stored()
  await server.close()
  const [cassette] = await recorded.close()
  assert.deepEqual([released, cassette.outcome.response.partial], [1, "aborted"])
  assertVerdict(await replay(app, cassette), "reproduced")
  assert.equal(released, 2)
})

test("a stream that fails after its 200 has gone out is kept by default, with the late failure", async () => {
  const app = routes((app) =>
    app.get("/", (c) =>
      streamSSE(c, async (events) => {
        await events.writeSSE({ data: "first" })
        await events.sleep(2)
        throw new Error("an expected late failure")
      })
    )
  )
  const { response, text, cassette } = await roundTrip(app, { record: "error" })
  assert.deepEqual([response.status, text], [200, "data: first\n\n"])
  assert.equal(cassette.outcome.error.message, "an expected late failure")
})

test("a handler's own stream is relayed as it comes, and cancelling it settles", async () => {
  let cancelled = false
  const body = () =>
    new ReadableStream({ start: (out) => out.enqueue(Buffer.from("one")), cancel: () => void (cancelled = true) })
  const app = routes((app) => app.get("/", () => new Response(body(), { status: 502 })))
  const server = await start(app)
  const reader = (await server.request("/")).body.getReader()
  assert.equal(Buffer.from((await reader.read()).value).toString(), "one")
  await reader.cancel()
  await until(() => cancelled)
  const [cassette] = await server.close()
  assertVerdict(await replay(app, cassette), "reproduced")
})

test("a fetched, large or stored body keeps its type and coding", async () => {
  const upstream = await serve(
    (request) =>
      new Response(gzipSync("zipped"), {
        status: Number(request.url.slice(-3)),
        headers: { "content-encoding": "gzip", "content-type": "text/plain" }
      })
  )
  const bodies = {
    fetched: (status) => fetch(`${upstream.url}/${status}`),
    rewrapped: (status) => fetch(`${upstream.url}/${status}`).then((response) => new Response(response.body, response)),
    large: (status) => new Response("x".repeat(300_000), { status }),
    blob: (status) => new Response(new Blob(["a", "b"], { type: "text/csv" }), { status })
  }
  const app = routes((app) => app.get("/:body/:status", (c) => bodies[c.req.param("body")](+c.req.param("status"))))
  const apps = [await App.start(app), await start(app)]
  const servers = await Promise.all(apps.map(({ fetch }) => serve(fetch)))
  const get = async (port, path) => {
    const { socket, closed, received } = await dial(port)
    socket.write(`GET ${path} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\r\n`)
    await until(() => received().includes("\r\n\r\n"))
    socket.destroy()
    await closed
    return ["content-encoding", "content-type"].map((name) => new RegExp(`${name}: (.*)`, "i").exec(received())?.[1])
  }
  try {
    for (const path of Object.keys(bodies).flatMap((body) => [`/${body}/200`, `/${body}/500`])) {
      assert.deepEqual(await get(servers[1].port, path), await get(servers[0].port, path), path)
    }
  } finally {
    for (const part of [upstream, ...servers, ...apps]) await part.close()
  }
})

test("a body that a generator makes replays, with the generator's calls", async () => {
  async function* lines() {
    for (let line = 0; line < 3; line++) {
      yield Buffer.from(`${Math.random()}\n`)
      await new Promise((wake) => setTimeout(wake, 3))
    }
  }
  const { text } = await roundTrip(routes((app) => app.get("/", () => new Response(ReadableStream.from(lines())))))
  assert.equal(text.split("\n").length, 4)
})
