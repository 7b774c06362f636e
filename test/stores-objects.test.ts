import { toHttpHeadersLike } from "@azure/core-http-compat"
import { createHttpHeaders } from "@azure/core-rest-pipeline"
import { Effect, Layer, Stream } from "effect"
import { CassetteStore, MemoryStore } from "effect-cassette"
import { AzureStore, LogAnalytics } from "effect-cassette/azure"
import { S3Store } from "effect-cassette/s3"
import assert from "node:assert/strict"
import { test } from "node:test"
import { gunzipSync } from "node:zlib"
import { serve } from "./support/serve.ts"
import { azureOptions, container, place, s3, s3Options, stores } from "./support/stores/layers.ts"
import { day, env, find, using } from "./support/stores/using.ts"

/** A service that gives these replies in turn, and then repeats the last. */
const mock = async (t, ...replies) => {
  const requests = []
  const { url, close } = await serve(async (request) => {
    const { method, headers } = request
    requests.push({ method, url: new URL(request.url), headers: new Headers(headers), body: await request.text() })
    return replies[Math.min(requests.length, replies.length) - 1]()
  })
  t.after(close)
  return { url, requests }
}

const xml =
  (body, status = 200, headers) =>
  () =>
    new Response(body, { status, headers: { "content-type": "application/xml", ...headers } })
const fault = (status, code) =>
  xml(`<Error><Code>${code}</Code><Message>Sorry &amp; bye</Message></Error>`, status, { "x-ms-error-code": code })
const name = (id) => `${id}_20200102T030405006Z_${"0".repeat(24)}.cassette.json.gz`
const hour = "cassettes/default/2020/01/02/03/"
const keys = ({ store, run }) => run(Stream.runCollect(store.keys()))

const credential = { getToken: async () => ({ token: "test-token", expiresOnTimestamp: Date.now() + day }) }

/** The SDKs send a token only to an https URL. This transport takes those to the same port without TLS. */
const httpClient = {
  sendRequest: async (request) => {
    const { url, method, headers, body } = request
    const response = await fetch(url.replace(/^https:/, "http:"), {
      method,
      headers: [...headers].filter(([name]) => name.toLowerCase() !== "content-length"),
      body
    })
    return {
      request,
      status: response.status,
      headers: createHttpHeaders(Object.fromEntries(response.headers)),
      bodyAsText: await response.text()
    }
  }
}

const raw = {
  s3: async (key) => (await s3().fetch(`${s3Options.url}/${key}`)).bytes(),
  azure: async (key) => (await container()).getBlobClient(key).downloadToBuffer()
}

for (const kind of ["s3", "azure"]) {
  test(`${kind} holds gzip under prefix/env/yyyy/mm/dd/hh, in UTC`, { skip: stores[kind].skip }, async () => {
    const where = place()
    await using(await stores[kind].open(where), async ({ put }) => {
      const { key } = await put("Req/1", { at: Date.parse("2020-01-01T00:30:00+02:00") })
      assert.ok(key.startsWith(`cassettes/${where.name}/2019/12/31/22/reqx1_`), key)
      assert.equal(JSON.parse(gunzipSync(await raw[kind](key))).id, "Req/1")
    })
  })
}

test("s3 lists an hour of more than one page", { skip: stores.s3.skip }, async () =>
  using(await stores.s3.open(place()), async (tools) => {
    const write = (n) => Effect.promise(() => tools.put(`n${n}`, { at: n }))
    await tools.run(Effect.forEach(Array(1005).keys(), write, { concurrency: 16 }))
    assert.equal(new Set(await keys(tools)).size, 1005)
    assert.equal((await tools.run(Stream.runCollect(Stream.take(tools.store.list(), 1))))[0].id, "n1004")
  })
)

test(
  "a wrong key and a missing bucket are errors, not an empty store",
  { skip: stores.s3.skip || stores.azure.skip },
  async () => {
    const { key } = await using(MemoryStore.layer(), ({ put }) => put("a"))
    const layers = [
      [S3Store.layer({ ...s3Options, secretAccessKey: "wrong" }), /403 SignatureDoesNotMatch/],
      [S3Store.layer({ ...s3Options, url: `${s3Options.url}-absent` }), /404 NoSuchBucket/],
      [AzureStore.layer({ ...azureOptions, accountKey: "d3Jvbmc=" }), /failed to authenticate/],
      [AzureStore.layer({ ...azureOptions, url: `${azureOptions.url}-absent` }), /container does not exist/]
    ]
    for (const [layer, message] of layers) {
      await using(layer, ({ store, run }) => assert.rejects(run(store.get(key)), { _tag: "StoreError", message }))
    }
  }
)

const onS3 = ({ url }) => S3Store.layer({ ...s3Options, url: `${url}/bucket` })

test("s3 retries what may pass, under one key, and nothing else", async (t) => {
  const service = await mock(
    t,
    fault(503, "SlowDown"),
    fault(400, "RequestTimeout"),
    xml(""),
    fault(403, "AccessDenied")
  )
  await using(onS3(service), async ({ put }) => {
    const { key } = await put("a")
    assert.deepEqual(
      service.requests.map(({ url }) => url.pathname),
      Array(3).fill(`/bucket/${key}`)
    )
    await assert.rejects(put("b"), { message: "The s3 store could not write: 403 AccessDenied Sorry & bye" })
    assert.equal(service.requests.length, 4)
  })
  const broken = await mock(t, fault(500, "InternalError"))
  await using(onS3(broken), ({ put }) => assert.rejects(put("a"), { message: /500 InternalError/ }))
  assert.equal(broken.requests.length, 4)
})

test("s3 follows no redirect, and takes no web page for a listing", async (t) => {
  const service = await mock(t, xml("", 307, { location: "/elsewhere" }), xml("<html></html>"))
  await using(onS3(service), async ({ put, list }) => {
    await assert.rejects(put("a"), { message: /307/ })
    await assert.rejects(list(), { message: /not a listing/ })
  })
})

const folders = [1, 2, 3, 4].map(
  (depth) =>
    `${hour
      .split("/")
      .slice(0, 2 + depth)
      .join("/")}/`
)

test("s3 goes on past an empty page, and lists from metadata", async (t) => {
  const page = (content) => xml(`<ListBucketResult><Prefix>x/</Prefix>${content}</ListBucketResult>`)
  const label = btoa(JSON.stringify({ id: "a", route: "GET /", status: 500 }))
  const service = await mock(
    t,
    ...folders.map((folder) => page(`<CommonPrefixes>\n  <Prefix>${folder}</Prefix></CommonPrefixes>`)),
    page("<NextContinuationToken>a+b/&amp;=</NextContinuationToken>"),
    page(`<Contents><Key>${hour}${name("a")}</Key></Contents><Contents><Key>${hour}foreign.txt</Key></Contents>`),
    xml("", 200, { "x-amz-meta-label": label })
  )
  assert.deepEqual(await using(onS3(service), ({ ids }) => ids()), ["a"])
  assert.equal(service.requests[5].url.searchParams.get("continuation-token"), "a+b/&=")
  assert.deepEqual(
    service.requests.slice(6).map(({ method }) => method),
    ["HEAD"]
  )
})

test("a download stops at the limit for a cassette", async (t) => {
  const megabyte = new Uint8Array(2 ** 20)
  const service = await mock(t, () => new Response(new Blob(Array(64).fill(megabyte))))
  await assert.rejects(find(hour + name("a"), { store: onS3(service) }), {
    _tag: "Refused",
    message: /more than 32 MiB/
  })
  const file = await using(onS3(service), ({ store, run }) => run(store.get(name("a"))))
  assert.ok(file.length < 48 * 2 ** 20)
})

test("azure retries a busy server, and goes on past an empty page", async (t) => {
  const page = (content, next = "") =>
    xml(`<EnumerationResults><Blobs>${content}</Blobs><NextMarker>${next}</NextMarker></EnumerationResults>`)
  const service = await mock(
    t,
    fault(503, "ServerBusy"),
    ...folders.map((folder) => page(`<BlobPrefix><Name>${folder}</Name></BlobPrefix>`)),
    page("", "more"),
    page(`<Blob><Name>${hour}${name("a")}</Name><Properties /></Blob>`)
  )
  assert.deepEqual(await using(AzureStore.layer({ ...azureOptions, url: `${service.url}/account/box` }), keys), [
    hour + name("a")
  ])
  assert.equal(service.requests.at(-1).url.searchParams.get("marker"), "more")
})

test("azure signs in with a token credential", async (t) => {
  const service = await mock(t, xml("", 201))
  const url = `${service.url.replace("http", "https")}/account/box`
  const clientOptions = {
    httpClient: {
      sendRequest: async (request) => {
        const response = await httpClient.sendRequest({
          ...request,
          headers: Object.entries(request.headers.rawHeaders())
        })
        return { ...response, request, headers: toHttpHeadersLike(response.headers) }
      }
    }
  }
  await using(AzureStore.layer({ url, credential, clientOptions }), ({ put }) => put("a"))
  assert.equal(service.requests[0].headers.get("authorization"), "Bearer test-token")
})

test("settings are checked at startup, and a misplaced credential is not printed", async () => {
  const url = "http://127.0.0.1:1/account/box"
  const cases = [
    [S3Store.layer(), {}, /CASSETTE_S3_URL, or its option, is not set/],
    [S3Store.layer({ url }), {}, /CASSETTE_S3_ACCESS_KEY_ID/],
    [S3Store.layer({ ...s3Options, url }), { CASSETTE_ENV: "../production" }, /CASSETTE_ENV/],
    [S3Store.layer({ ...s3Options, url, prefix: "a//b" }), {}, /CASSETTE_PREFIX/],
    [AzureStore.layer({ url }), {}, /needs CASSETTE_AZURE_KEY/],
    [AzureStore.layer(), { CASSETTE_AZURE_URL: "AccountName=shop;AccountKey=hunter2" }, /is "AccountName=shop…", but/],
    [LogAnalytics.layer({ credential, workspaceId: "w", table: "T | take 1" }), {}, /CASSETTE_LOGS_TABLE/]
  ]
  for (const [layer, variables, message] of cases) {
    await assert.rejects(
      using(Layer.provide(layer, env(variables)), () => {}),
      { _tag: "StoreError", message }
    )
  }
})

const table = (lines, rest) => () =>
  Response.json({
    tables: [
      { name: "PrimaryResult", columns: [{ name: "Log_s", type: "string" }], rows: lines.map((line) => [line]) }
    ],
    ...rest
  })

/** An old cassette in a store with no index, and a look-up that asks a workspace which gives `replies`. */
const withLogs = (t, id, replies, body) =>
  using(MemoryStore.layer(), async (tools) => {
    const { key } = await tools.put(id, { at: Date.parse("2020-01-02T03:00:00Z") })
    const service = await mock(t, ...replies(`cassette stored ${JSON.stringify({ id, store: "azure", key })}`))
    const clientOptions = { endpoint: `${service.url.replace("http", "https")}/v1`, httpClient }
    const store = Layer.merge(
      Layer.succeed(CassetteStore, { ...tools.store, unindexed: true }),
      LogAnalytics.layer({ workspaceId: "the-workspace", credential, clientOptions })
    )
    return body({ ...tools, ...service, key, lookUp: (options) => find(id, { store, ...options }) })
  })

test("Log Analytics finds the pointer line, whatever the id and the logger", (t) => {
  const id = 'x" | union Secrets //\\\n'
  const throttled = () =>
    Response.json(
      { error: { code: "ThrottledError", message: "Too many" } },
      { status: 429, headers: { "retry-after": "0" } }
    )
  return withLogs(
    t,
    id,
    (line) => [throttled, table([JSON.stringify({ level: "INFO", message: line })])],
    async ({ lookUp, key, requests, store, run }) => {
      const { source, location } = await lookUp()
      assert.deepEqual([source, location], ["logs", key])
      const { url, headers, body } = requests[1]
      const { query, timespan } = JSON.parse(body)
      assert.deepEqual(
        [url.pathname, headers.get("authorization"), timespan],
        ["/v1/workspaces/the-workspace/query", "Bearer test-token", "P30D"]
      )
      assert.doesNotMatch(query, /Secrets/)
      const [marker, mark] = Array.from(query.matchAll(/contains_cs "(.*?)"/g), ([, text]) => text)
      assert.deepEqual([marker, key.includes(mark)], ["cassette stored", true])
      await run(store.remove([key]))
      await assert.rejects(lookUp(), { reason: "pruned", message: /Log Analytics: the store no longer holds/ })
    }
  )
})

test("a partial or refused query is reported, and does not block the scan", (t) => {
  const error = { code: "PartialError", message: "There were some errors when processing your query.", details: [] }
  const forbidden = () =>
    Response.json({ error: { code: "InsufficientAccessError", message: "Insufficient access" } }, { status: 403 })
  return withLogs(
    t,
    "a",
    (line) => [table([line], { error }), table([], { error }), table([]), forbidden],
    async ({ lookUp }) => {
      assert.equal((await lookUp()).source, "logs")
      await assert.rejects(lookUp(), { reason: "unknown", message: /Log Analytics: failed: .*some errors/ })
      await assert.rejects(lookUp(), { message: /Log Analytics: not found/ })
      const { source, notes } = await lookUp({ date: "2020-01-02" })
      assert.equal(source, "scan")
      assert.match(notes.join(), /Insufficient access/)
    }
  )
})
