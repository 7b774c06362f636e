import { Result } from "effect"
import { Cassette } from "effect-cassette"
import { TestCassette } from "effect-cassette/testing"
import * as fc from "fast-check"
import assert from "node:assert/strict"
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { after, test } from "node:test"
import * as zlib from "node:zlib"
import * as Export from "../src/formats/Export.ts"
import * as Import from "../src/formats/Import.ts"
import { session } from "./support/cli/project.ts"
import { root } from "./support/runtimes.ts"

const folder = mkdtempSync(join(tmpdir(), "cassette-import-"))
after(() => rmSync(folder, { recursive: true }))

const bytesOf = (file) => (file instanceof Uint8Array ? file : Buffer.from(file.trim ? file : JSON.stringify(file)))
const attempt = (file) => Result.try(() => Import.read(bytesOf(file), "sample"))
const read = (file) => Result.getOrThrow(Cassette.parse(Cassette.stringify(Result.getOrThrow(attempt(file)))))
const refusal = (file) => attempt(file).failure?.message
const replaying = (cassette, body) => {
  const file = join(folder, "played.cassette.json")
  writeFileSync(file, Cassette.stringify(cassette))
  return TestCassette.run("played", body, { file, mode: "replay" })
}
const play = (file, body) => replaying(read(file), body)
const { cli, stop } = session()
after(stop)

const url = "http://api.test/things"
const named = (pairs) => pairs.map(([name, value]) => ({ name, value }))
const har = (...entries) => ({ log: { entries } })
const entry = ({ headers = [], ...response } = {}, request = {}) => ({
  request: { method: "GET", url, ...request },
  response: { status: 200, headers: named(headers), ...response }
})
const binary = Buffer.from([0, 255, 254, 128, 10])
const bodyOf = async (response) => Buffer.from(await response.arrayBuffer())

const recordings = join(root, "../shared/recordings")
test("real recordings import whole, and answer each of their requests", { skip: !existsSync(recordings) }, async () => {
  const samples = readFileSync(join(recordings, "SOURCES.tsv"), "utf8").trim().split("\n").slice(1)
  assert.ok(samples.length > 0)
  for (const [name, , , , , count] of samples.map((line) => line.split("\t"))) {
    const file = readFileSync(join(recordings, name))
    const cassette = read(file)
    assert.equal(cassette.ledger.length, Number(count), name)
    // The requests and the answers come from the file itself, not from what was imported.
    const data = (await import("yaml")).parse(String(file), { logLevel: "silent" })
    await replaying(cassette, async () => {
      for (const { request, response } of data.log?.entries ?? data.http_interactions ?? data.interactions ?? data) {
        const body = request.postData?.text || request.body?.string || (request.body?.trim && request.body) || undefined
        const init = { method: request.method.toUpperCase(), body, redirect: "manual" }
        const call = fetch(request.url ?? request.uri, init)
        const status = Number(response.status.code ?? response.status)
        if (status === 0) {
          await assert.rejects(call, TypeError)
          continue
        }
        const answer = await call
        assert.equal(answer.status, status, name)
        const stored = response.content ? response.content.text : (response.body?.string ?? response.body)
        const expected = stored instanceof Uint8Array ? String(zlib.gunzipSync(stored)) : stored?.trim ? stored : ""
        assert.equal(await answer.text(), init.method === "HEAD" ? "" : expected, name)
      }
    })
  }
})

test("HAR: bodies come back as the client would have read them", async () => {
  const coded = (coding, content) =>
    entry({
      headers: [
        ["Content-Encoding", coding],
        ["Content-Length", "1"]
      ],
      content
    })
  const base64 = (bytes) => ({ text: bytes.toString("base64"), encoding: "base64" })
  const chunks = (encoding) => {
    const zipped = zlib.gzipSync("hello")
    return JSON.stringify([zipped.subarray(0, 7), zipped.subarray(7)].map((chunk) => chunk.toString(encoding)))
  }
  const cases = [
    [entry({ content: base64(binary) }), binary],
    [entry({ content: { text: binary.toString("hex"), _isBinary: true } }), binary],
    [entry({ content: base64(zlib.gzipSync("a file")) }), zlib.gzipSync("a file")],
    [coded("gzip", { text: "hello" }), "hello"],
    [coded("br", base64(binary)), binary],
    [coded("br", base64(Buffer.from("3 items"))), "3 items"],
    [coded("br", base64(zlib.brotliCompressSync(""))), ""],
    [coded("zstd", base64(Buffer.from("decoded"))), "decoded"],
    [coded("gzip", { text: '["d41d8cd98f00b204"]' }), '["d41d8cd98f00b204"]'],
    [coded("gzip", { text: chunks("hex") }), "hello"],
    [coded("gzip", { text: chunks("base64"), encoding: "base64" }), "hello"],
    [coded("deflate", base64(zlib.deflateSync("hello"))), "hello"],
    [coded("deflate", base64(zlib.deflateRawSync("hello"))), "hello"],
    [coded("zstd", base64(zlib.zstdCompressSync("hello"))), "hello"],
    [coded("X-Gzip, br", base64(zlib.brotliCompressSync(zlib.gzipSync("hello")))), "hello"]
  ]
  await play(har(...cases.map(([item]) => item)), async () => {
    for (const [item, expected] of cases) {
      const response = await fetch(url)
      assert.deepEqual(await bodyOf(response), Buffer.from(expected), JSON.stringify(item))
      assert.equal(response.headers.get("content-encoding"), null)
      if (item.response.headers.length > 0) assert.equal(response.headers.get("content-length"), `${expected.length}`)
    }
  })
})

test("HAR: headers, charsets and a byte-order mark", async () => {
  const headers = [
    [":status", "200"],
    ["Set-Cookie", "a=1; Expires=Wed, 21 Oct 2037 07:28:00 GMT\nb=2"],
    ["set-cookie", "c=3"],
    ["Vary", "Accept"],
    ["Vary", "Origin"],
    ["X-Name", "日本"],
    ["Content-Type", "text/plain; charset=ISO-8859-1"]
  ]
  const browser = {
    headers: named([
      [":authority", "api.test"],
      ["User-Agent", "A browser"],
      ["Accept", "text/html"]
    ])
  }
  const file = har(
    entry({ headers, content: { text: "café" } }, { ...browser, url: `${url}#top` }),
    entry(
      {
        headers: [
          ["Content-Length", "900"],
          ["Content-Encoding", "gzip"]
        ]
      },
      { method: "HEAD" }
    ),
    entry({ cookies: [{ name: "theme", value: "dark", path: "/" }] })
  )
  await play(`\uFEFF${JSON.stringify(file)}`, async () => {
    const response = await fetch(url)
    assert.deepEqual(response.headers.getSetCookie(), ["a=1; Expires=Wed, 21 Oct 2037 07:28:00 GMT", "b=2", "c=3"])
    assert.equal(response.headers.get("vary"), "Accept, Origin")
    assert.equal(String(Buffer.from(response.headers.get("x-name"), "latin1")), "日本")
    assert.equal(response.headers.get("content-type"), "text/plain; charset=utf-8")
    assert.equal(await response.text(), "café")
    assert.equal((await fetch(url, { method: "HEAD" })).headers.get("content-length"), "900")
    assert.deepEqual((await fetch(url)).headers.getSetCookie(), ["theme=dark; Path=/"])
  })
})

const upload = () => {
  const form = new FormData()
  form.append("title", "Notes")
  form.append("file", new File(["one line"], "notes.txt", { type: "text/plain" }))
  return form
}

test("HAR: request bodies match by meaning, and survive an export", async () => {
  const post = (text, postData) => entry({ content: { text } }, { method: "POST", postData })
  const raw = new Response(upload())
  const file = { name: "file", value: "one line", fileName: "notes.txt", contentType: "text/plain" }
  const imported = read(
    har(
      post("json", { mimeType: "application/json", text: '{"a":1,"b":2}' }),
      post("form", { mimeType: "application/x-www-form-urlencoded", params: named([["q", "a b&c"]]) }),
      post("parts", { mimeType: "multipart/form-data", params: [{ name: "title", value: "Notes" }, file] }),
      post("raw parts", { mimeType: raw.headers.get("content-type"), text: await raw.text() }),
      post("bytes", { text: binary.toString("base64"), encoding: "base64" })
    )
  )
  for (const cassette of [imported, read(Export.toHar(imported, "1.0.0"))]) {
    await replaying(cassette, async () => {
      const send = async (body, headers) => (await fetch(url, { method: "POST", body, headers })).text()
      assert.equal(await send(binary), "bytes")
      assert.equal(await send(upload()), "parts")
      assert.equal(await send(upload()), "raw parts")
      assert.equal(await send(new URLSearchParams({ q: "a b&c" })), "form")
      assert.equal(await send('{ "b": 2, "a": 1 }', { "content-type": "application/json" }), "json")
    })
  }
})

test("HAR: equal calls replay in the order of their start, and a failed call fails", async () => {
  const at = (startedDateTime, response) => ({ startedDateTime, ...entry(response) })
  const file = har(
    at("2024-01-01T12:00:00Z", { status: 0, _error: "net::ERR_CONNECTION_RESET" }),
    at("2024-01-01T13:00:00+02:00", { status: 429 })
  )
  assert.equal(read(file).ledger[0].recordedAt, "2024-01-01T11:00:00.000Z")
  await play(file, async () => {
    assert.equal((await fetch(url)).status, 429)
    await assert.rejects(fetch(url), (error) => error instanceof TypeError && /RESET/.test(error.cause.message))
  })
})

test("redirects that were recorded hop by hop can be followed or read", async () => {
  const file = har(
    entry({ status: 303, headers: [["Location", "/next"]] }, { method: "POST", postData: { text: "x" } }),
    entry({ status: 302, redirectURL: "http://other.test/end?id=7" }, { url: "http://api.test/next" }),
    entry({ content: { text: "arrived" } }, { url: "http://other.test/end?id=7" })
  )
  await play(file, async () => {
    const response = await fetch(url, { method: "POST", body: "x" })
    assert.deepEqual([response.url, response.redirected], ["http://other.test/end?id=7", true])
    assert.equal(await response.text(), "arrived")
  })
  await play(file, async () => {
    const response = await fetch(url, { method: "POST", body: "x", redirect: "manual" })
    assert.deepEqual([response.status, response.headers.get("location")], [303, "/next"])
  })
})

const ruby = `---
http_interactions:
- request: { method: put, uri: "${url}", body: { encoding: UTF-8, string: 1.10 }, headers: {} }
  response:
    status: { code: 201, message: !binary "Q3JlYXRlZA==" }
    headers:
      !binary "WC1Db3VudA==": [007]
      Set-Cookie: &cookies [a=1, b=2]
    body: { encoding: ASCII-8BIT, string: !binary "${binary.toString("base64")}" }
  recorded_at: Tue, 01 Nov 2011 04:49:54 GMT
- request: { method: get, uri: "${url}" }
  response:
    status: { code: 200 }
    headers: { Set-Cookie: *cookies }
    body: { encoding: ISO-8859-1, string: café }
`

test("Ruby VCR: binary tags, aliases, encodings and scalars as they are spelled", async () => {
  assert.equal(read(ruby).ledger[0].recordedAt, "2011-11-01T04:49:54.000Z")
  await play(ruby, async () => {
    const put = await fetch(url, { method: "PUT", body: "1.10" })
    assert.deepEqual([put.status, put.statusText, put.headers.get("x-count")], [201, "Created", "007"])
    assert.deepEqual(await bodyOf(put), binary)
    const get = await fetch(url)
    assert.deepEqual(get.headers.getSetCookie(), ["a=1", "b=2"])
    assert.deepEqual(await bodyOf(get), Buffer.from("café", "latin1"))
  })
})

const zipped = zlib.gzipSync("hello").toString("base64")
const layouts = {
  "Ruby VCR as JSON": {
    http_interactions: [
      {
        request: { method: "post", uri: url, body: { encoding: "UTF-8", base64_string: "YT0x\n" } },
        response: {
          status: { code: 200, message: null },
          headers: { "X-Tool": ["yes"], "Content-Encoding": ["gzip"] },
          body: { encoding: "ASCII-8BIT", base64_string: zipped }
        }
      }
    ]
  },
  "Ruby VCR 1": `
- !ruby/struct:VCR::HTTPInteraction
  request: !ruby/struct:VCR::Request
    method: :post
    uri: http://api.test:80/things
    body: a=1
    headers:
  response: !ruby/struct:VCR::Response
    status: !ruby/struct:VCR::ResponseStatus
      code: 200
    headers: { x-tool: ["yes"] }
    body: hello`,
  "vcrpy before version 1": `
- request: !!python/object:vcr.request.Request
    body: a=1
    headers: !!python/object/apply:__builtin__.frozenset
    - - !!python/tuple [Accept, '*/*']
      - !!python/tuple [User-Agent, python]
    host: api.test
    method: POST
    path: /things
    port: 80
    protocol: http
  response:
    body: {string: !!python/unicode 'hello'}
    headers: ["X-Tool: yes\\r\\n", "Date: Mon, 04 Oct 2021 14:21:19 GMT\\r\\n"]
    status: {code: 200, message: OK}`,
  "vcrpy with a file as the body": `
interactions:
- request:
    body: !!python/object/new:_io.BytesIO
      state: !!python/tuple [!!binary "YT0x", 0, null]
    method: POST
    uri: ${url}
  response:
    body: { string: !!binary "${zipped}" }
    headers: { X-Tool: [yes], content-encoding: [gzip] }
    status: { code: 200, message: OK }`,
  "vcrpy for httpx, as JSON": {
    interactions: [
      {
        request: { method: "POST", uri: url, body: "a=1", headers: {} },
        response: { status_code: 200, content: "hello", headers: { "x-tool": "yes", "content-encoding": "gzip" } }
      }
    ]
  },
  "php-vcr as JSON": [
    {
      request: { method: "POST", url, headers: { Accept: null }, post_fields: { a: 1 } },
      response: { headers: { "X-Tool": "yes", "Content-Transfer-Encoding": "binary" }, body: btoa("hello") }
    }
  ]
}

for (const [name, file] of Object.entries(layouts)) {
  test(`${name} imports`, () =>
    play(file, async () => {
      const response = await fetch(url, { method: "POST", body: new URLSearchParams("a=1") })
      assert.deepEqual([response.status, response.headers.get("x-tool"), await response.text()], [200, "yes", "hello"])
    }))
}

test("each entry that cannot be imported whole is named", () => {
  const cut = { text: zipped.slice(0, 20), encoding: "base64" }
  const { ledger, omitted } = read(
    har(
      entry({}, { url: "data:text/plain,x" }),
      entry({ status: 101 }),
      null,
      entry({ headers: [["Content-Encoding", "gzip"]], content: cut }),
      entry({ content: { text: "<not base64>", encoding: "base64" } }),
      entry({ content: { size: 12 } })
    )
  )
  assert.equal(ledger.length, 1)
  const lines = omitted.map(({ what, why }) => `${what}: ${why}`)
  const expected = [
    /1 \(GET data:\).*URL/,
    /2 \(GET http:.*101/,
    /3: it is not a recorded call/,
    /4 .*damaged/,
    /5 .*base64/,
    /body of entry 6/
  ]
  assert.equal(lines.length, expected.length)
  for (const [index, pattern] of expected.entries()) assert.match(lines[index], pattern)
})

test("a damaged or malformed YAML entry is skipped alone, with a reason in words", () => {
  const call = (request, body) =>
    `- request: { method: post, url: "${url}", ${request} }\n  response: { body: ${body} }\n`
  const cut = '!binary "aGVs<API_KEY>bG8="'
  const { ledger, omitted } = read(
    call("", `{ string: ${cut} }`) +
      call("body: { a: 1 }", "a") +
      call(`post_fields: { a: ${cut} }`, "a") +
      call(`headers: { ${cut}: a }`, "a") +
      call("", "kept")
  )
  assert.equal(ledger.length, 1)
  assert.deepEqual(
    omitted.map(({ why }) => why.replace(" is missing, damaged or in an unknown form", "")),
    ["its response body", "its request body", "one of its form fields is damaged", "its request headers"]
  )
})

test("a URL's password is replaced where a body echoes it, and the call answers without it", async () => {
  const cassette = read(
    har(entry({ content: { text: "hello s3cr3t@Passw0rd" } }, { url: "http://bob:s3cr3t%40Passw0rd@api.test/things" }))
  )
  assert.doesNotMatch(Cassette.stringify(cassette), /s3cr3t|Passw0rd|bob/)
  assert.match(await replaying(cassette, async () => (await fetch(url)).text()), /^hello ./)
})

test("secrets are redacted, in skipped entries too", () => {
  const secret = "q8Zr4mVx2Lp9Tk7Wb3Nc6Hd1"
  const headers = named([["Authorization", `Bearer ${secret}`]])
  const content = { text: zlib.gzipSync(`{"access_token":"${secret}"}`).toString("base64"), encoding: "base64" }
  const other = "Jf5Ys0Ue8Ri2Oa4Pq7Mz1Xw3"
  const cassette = read(
    har(
      entry({ headers: [["Content-Encoding", "gzip"]], content }, { url: `${url}?api_key=${secret}`, headers }),
      entry({ status: 101 }, { url: `wss://user:${other}@api.test/?token=${other}` }),
      entry({}, { headers: { authorization: other } }),
      entry({}, { url: `http://user:${other}@api.test/` }),
      entry({}, { method: "POST", postData: { text: `user=ada&password=${other}` } })
    )
  )
  assert.equal(cassette.ledger.length, 3)
  assert.doesNotMatch(Cassette.stringify(cassette), new RegExp(`${secret}|${other}`))
})

test("files that are damaged or past a limit are refused", () => {
  const laughs = Array.from({ length: 12 }, (_, n) => `k${n + 1}: &k${n + 1} [${Array(9).fill(`*k${n}`).join(",")}]`)
  const bomb = { text: zlib.gzipSync(Buffer.alloc(33 << 20)).toString("base64"), encoding: "base64" }
  const cases = [
    ["", /neither HAR nor/],
    ['{"log":{"entries":[', /not valid JSON/],
    ["a:\n  - b\n c: [", /not valid YAML \(line 3/],
    [Buffer.from("\uFEFF{}", "utf16le"), /not UTF-8/],
    [`k0: &k0 x\n${laughs.join("\n")}`, /aliases expand/],
    ["a: &a [*a]", /no anchor/],
    [`a: ${"[".repeat(200)}${"]".repeat(200)}`, /nests deeper/],
    ["- ".repeat(20_000), /nests deeper/],
    ["? { toString: a }\n: b", /keys is a list or a map/],
    [new Uint8Array(65 << 20), /64 MiB/],
    [har(entry({ headers: [["Content-Encoding", "gzip"]], content: bomb })), /32 MiB/],
    [[1, 2], /No entry can be imported/]
  ]
  for (const [file, pattern] of cases) assert.match(refusal(file), pattern)
  read(ruby.replace("headers: {}", "headers: { __proto__: x }, __proto__: { polluted: yes }"))
  assert.equal({}.polluted, undefined)
})

test("a mutated file gives a cassette that reads back and exports, or a refusal", () => {
  const sample = har(entry({ headers: [["Set-Cookie", "a=1"]], content: { text: zipped, encoding: "base64" } }))
  const seeds = [ruby, sample, ...Object.values(layouts)].map((file) => String(bytesOf(file)))
  const junk = fc.oneof(fc.string(), fc.constantFrom("null", "[]", "{}", "-1", "1e999", "*a", "&a ", "!!binary ", "\n"))
  const edits = fc.array(fc.tuple(fc.nat(), junk), { minLength: 1, maxLength: 2 })
  const outcomes = { Success: 0, Failure: 0 }
  const property = fc.property(fc.constantFrom(...seeds), edits, (seed, changes) => {
    const tokens = seed.split(/("[^"]*"|\w+)/)
    for (const [at, text] of changes) tokens[at % tokens.length] = text
    const result = attempt(tokens.join(""))
    outcomes[result._tag]++
    if (Result.isFailure(result)) return assert.equal(result.failure._tag, "Refused", result.failure.stack)
    const cassette = Result.getOrThrow(Cassette.parse(Cassette.stringify(result.success)))
    assert.equal(read(Export.toHar(cassette, "1.0.0")).ledger.length, cassette.ledger.length)
  })
  fc.assert(property, { seed: 1, numRuns: 400 })
  assert.ok(outcomes.Success > 30 && outcomes.Failure > 30, JSON.stringify(outcomes))
})

test("the commands import, keep an existing file, and export HAR 1.2 with the inbound request", async () => {
  const [source, out] = [join(folder, "in.har"), join(folder, "new", "out.cassette.json")]
  writeFileSync(source, JSON.stringify(har(entry({ content: { text: "hi\u009b" } }), entry({ status: 101 }))))
  const first = await cli("import", source, "--out", out, "--json")
  assert.equal(JSON.parse(first.stdout).imported, 1)
  assert.match(first.stderr, /Entry 2 \(GET http:\/\/api.test\/things\) was left out/)

  const body = { $: "bytes", base64: binary.toString("base64") }
  const text = Cassette.stringify({
    ...Result.getOrThrow(Cassette.parse(readFileSync(out))),
    input: { kind: "request", method: "POST", url: "http://shop.test/a?b=1", headers: {}, body: { data: body } },
    outcome: { response: { status: 500, headers: { "set-cookie": ["a=1", "b=2"] }, body } }
  })
  writeFileSync(out, text)
  const second = await cli("import", source, "--out", out)
  assert.deepEqual([second.code, readFileSync(out, "utf8")], [2, text])
  assert.match(second.stderr, /--force/)

  const { log } = JSON.parse((await cli("export", out)).stdout)
  assert.deepEqual([log.version, log.creator.name, log.entries.length], ["1.2", "effect-cassette", 2])
  const has = (object, keys) =>
    assert.deepEqual(
      keys.split(" ").filter((key) => !(key in object)),
      []
    )
  for (const item of log.entries) {
    has(item, "startedDateTime time cache")
    has(item.request, "method url httpVersion cookies headers queryString headersSize bodySize")
    has(item.response, "status statusText httpVersion cookies headers redirectURL headersSize bodySize")
    has(item.response.content, "size mimeType")
    assert.equal(item.time, item.timings.send + item.timings.wait + item.timings.receive)
  }
  await play({ log }, async () => {
    const inbound = await fetch("http://shop.test/a?b=1", { method: "POST", body: binary })
    assert.deepEqual(
      [inbound.status, inbound.headers.getSetCookie(), await bodyOf(inbound)],
      [500, ["a=1", "b=2"], binary]
    )
    assert.equal(await (await fetch(url)).text(), "hi\u009b")
  })
})
