import { Config, ConfigProvider, Effect, Layer } from "effect"
import { Cassette, HttpSeam, Mailer, MailSeam, Replayer, Seam, Seams, Secrets } from "effect-cassette"
import { FetchHttpClient } from "effect/http"
import assert from "node:assert/strict"
import { randomBytes } from "node:crypto"
import { test } from "node:test"
import zlib from "node:zlib"
import { assertVerdict, program, record, replay, roundTrip, routes, start } from "./support/harness.ts"
import { assertNoLeak } from "./support/secrets/leaks.ts"
import { serve } from "./support/serve.ts"

const post = (data, headers) => ({ method: "POST", body: JSON.stringify(data), headers })
const echo = routes((app) => app.post("/", async (c) => c.json(await c.req.json())))

/** What a cassette keeps of a JSON request that the app sends back. */
const kept = async (data, redact) => {
  const { cassette, text } = await roundTrip(echo, { init: post(data), redact })
  assert.deepEqual(JSON.parse(text), data)
  return JSON.parse(cassette.input.body.data.text)
}
const replaced = async (data, redact) => {
  const stored = await kept(data, redact)
  return Object.keys(data).filter((key) => JSON.stringify(stored[key]) !== JSON.stringify(data[key]))
}

const withUpstream = async (answer, use) => {
  const upstream = await serve(answer)
  try {
    await use(upstream.url, { seams: Seams.make(HttpSeam.make()), live: FetchHttpClient.layer })
  } finally {
    upstream.close()
  }
}

test("names count by their words", async () => {
  const secret = ["x-auth-token", "stripeSecretKey", "PASSWORD", "refresh_token", "apiKey", "sessionId", "cvv"]
  const harmless = ["max_tokens", "author", "token_type", "passenger", "keyboard", "password_updated_at"]
  const data = Object.fromEntries([...secret, ...harmless].map((name, index) => [name, `value-${index}-x`]))
  assert.deepEqual(await replaced(data), secret)
})

test("shapes count under any name, and keep their structure", async () => {
  const pem = "MC4CAQAwBQYDK2VwBCIEIJ7k0hZq3nXw8Rt5yLm2Vb9cD4fGs6HjK1pQaUeWoTiN"
  const shapes = [
    ["postgres://ada:hunter2%21x@db/shop", "hunter2!x", /^postgres:\/\/ada:[^@]{11}@db\/shop$/],
    [
      "eyJhbGciOiJIUzI1NiJ9.e30.ZRrHA1JJJW8opsbCGfG_HACGpVUMN",
      "ZRrHA1JJJW8opsbC",
      /^eyJhbGciOiJIUzI1NiJ9\.e30\..{29}$/
    ],
    [`-----BEGIN PRIVATE KEY-----\n${pem}\n-----END PRIVATE KEY-----`, pem, /^-+BEGIN PRIVATE KEY-+\n.{64}\n-+END/],
    ["$2b$10$N9qo8uLOickgx2ZMRZoMyeIjZAgcfl7p92ldGxad68LJZdL17lhWy", "N9qo8uLOickgx2ZM", /^\$2b\$10\$\w{53}$/],
    [`sk_live_${"9fKq2LmZ".repeat(3)}`, "9fKq2LmZ9fKq", /^sk_live_\w{24}$/],
    ["4556 7375 8689 9855", "4556 7375 86", /^45\d\d \d{4} \d{4} 9855$/]
  ]
  const stored = await kept(shapes.map(([value]) => value))
  for (const [index, [, secret, form]] of shapes.entries()) {
    assert.match(stored[index], form)
    assertNoLeak(JSON.stringify(stored), [secret])
  }
  const doubled = (digit, index) => (index % 2 ? Number(digit) : Math.floor(digit / 5) + ((digit * 2) % 10))
  const digits = stored.at(-1).match(/\d/g)
  assert.equal(digits.map(doubled).reduce((a, b) => a + b) % 10, 0)
})

test("rules add and remove names, paths and shapes", async () => {
  const data = { iban: "NL91ABNA0417164300", pageToken: "page-2-of-9", token: "abc-123-xyz", card: "4556737586899855" }
  assert.deepEqual(await replaced(data), ["pageToken", "token", "card"])
  assert.deepEqual(await replaced(data, { secret: ["iban"], allow: ["pageToken", "card-number"] }), ["iban", "token"])

  const chart = { patient: { notes: "has gout" }, shop: { notes: "in stock" }, visits: [{ why: "a sore toe" }] }
  assert.deepEqual(await replaced(chart, { secret: ["$.patient.notes", "$.visits[*].why"] }), ["patient", "visits"])
  assert.deepEqual(await replaced(chart, { secret: ["$..notes"], allow: ["$.shop.notes"] }), ["patient"])
})

test("a rule can drop, mask or hash, wherever the value turns up", async () => {
  const data = { a: "first-value-1", b: "second-value-2", c: "third-value-3", all: "first-value-1|second-value-2|" }
  const rules = { drop: ["a"], mask: ["b"], hash: ["c"], salt: "pepper" }
  const stored = await kept(data, rules)
  assert.deepEqual({ ...stored, c: "" }, { a: "", b: "[REDACTED]", c: "", all: "|[REDACTED]|" })
  assert.match(stored.c, /^hmac-[\da-f]{32}$/)
  assert.equal((await kept(data, rules)).c, stored.c)
  assert.notEqual((await kept(data, { ...rules, salt: "other" })).c, stored.c)
})

test("a rule for `status` takes the field, and leaves the status of a response", async () => {
  await withUpstream(
    () => Response.json({ status: "bankrupt" }, { status: 202 }),
    async (url, options) => {
      const app = routes((app) => app.get("/", () => fetch(url)))
      for (const rule of ["status", "$..status"]) {
        const { file, replayed } = await roundTrip(app, { ...options, redact: { mask: [rule] } })
        assertNoLeak(file, ["bankrupt"])
        assert.equal(replayed.response.status, 202)
      }
    }
  )
})

test("a name counts at any depth", async () => {
  const app = routes((app) => app.post("/", async (c) => c.json((await c.req.text()).length)))
  const body = `${'{"a":['.repeat(5000)}{"password":"hunter2-x","credentials":{"b":["plum-42"]}}${"]}".repeat(5000)}`
  assertNoLeak((await roundTrip(app, { init: { method: "POST", body } })).file, ["hunter2-x", "plum-42"])
})

test("a wrong rule stops the start, and says what is wrong", async () => {
  for (const [redact, message] of [
    [{ hash: ["iban"] }, /needs a `salt`/],
    [{ secrets: ["iban"] }, /"secrets" is unknown/],
    [{ secret: "iban" }, /must be a list/],
    [{ drop: ["$.a[b"] }, /not a JSON path/]
  ]) {
    await assert.rejects(start(echo, { redact }), message)
  }
})

test("with bodies off none is kept, and a replay that needs one is refused", async () => {
  await withUpstream(
    () => new Response("the upstream's words"),
    async (url, options) => {
      const app = routes((app) =>
        app.post("/", async (c) => c.text(await (await fetch(url, post(await c.req.json()))).text()))
      )
      const { file, cassette } = await record(app, { ...options, init: post("my diary"), redact: { bodies: false } })
      assertNoLeak(file, ["my diary", "the upstream's words"])
      const { report } = await replay(app, cassette, options)
      assert.equal(report.verdict, "refused")
      assert.match(report.reason, /bodies: false/)
    }
  )
})

test("env is denied, but for settings and the structure of a URL", async () => {
  const settings = { DEBUG: "true", WORKERS: "12", NODE_ENV: "production", HTTP_PORT: "8080", WAIT_MS: "2500000" }
  const local = { LOCAL_URL: "http://127.0.0.1:4010/v1" }
  const denied = { DB_PW: "swordfish", DOOR_CODE: "482913", PIN: "4829", TENANT: "acme", A_MODE: "k3J9x0Qw7LmZ2pR8" }
  const HOOK_URL = "https://ada:hunter2@hooks.example.com:8443/services/T0AB12CD9/mylongprivatetopic?sig=Zm9vYmFy12"
  const env = { ...settings, ...local, ...denied, HOOK_URL }
  const app = program(Effect.all(Object.fromEntries(Object.keys(env).map((name) => [name, Config.String(name)]))))
  const live = ConfigProvider.layer(ConfigProvider.fromEnvRecord(env))
  const stored = async (redact) =>
    JSON.parse((await roundTrip(app, { live, redact })).cassette.outcome.response.body.text)

  const values = await stored()
  for (const [name, value] of Object.entries({ ...settings, ...local })) assert.equal(values[name], value)
  for (const [name, value] of Object.entries(denied)) {
    assert.notEqual(values[name], value)
    assert.equal(values[name].length, value.length)
  }
  assert.match(values.HOOK_URL, /^https:\/\/ada:\w{7}@[\w.]{17}:8443\/services\/\w{9}\/\w{18}\?sig=\w{10}$/)
  assertNoLeak(JSON.stringify(values), ["hunter2", "example", "T0AB12CD9", "mylongprivatetopic", "Zm9vYmFy12"])

  const ruled = await stored({ allow: ["TENANT"], secret: ["NODE_ENV"] })
  assert.equal(ruled.TENANT, "acme")
  assert.notEqual(ruled.NODE_ENV, "production")
})

test("a secret variable that the run never read is still found in an error", async () => {
  const { cassette } = await record(echo, { init: post("login failed for c0rrect-h0rse") })
  assertNoLeak(Cassette.stringify(Secrets.redact(cassette, {}, { SMTP_PASS: "c0rrect-h0rse" })), ["c0rrect-h0rse"])
})

test("a mail keeps its envelope and subject, and its text only when that is allowed", async () => {
  const mail = { from: "shop@a.test", to: "ada@a.test", subject: "Hello", text: "Say plum", html: "<b>Say pear</b>" }
  const app = program(Mailer.Mailer.use((mailer) => Effect.asVoid(mailer.send(mail))))
  const options = { seams: Seams.make(MailSeam.make()), live: Mailer.layerMemory }
  const sent = async (redact) => {
    const { cassette } = await roundTrip(app, { ...options, redact })
    assert.deepEqual(Secrets.scan(cassette, redact), [])
    return Cassette.decodeValue(cassette.ledger.find(({ seam }) => seam === "mail").args)
  }
  assert.deepEqual(await sent(), { ...mail, text: "", html: "" })
  assert.deepEqual(await sent({ allow: ["mail"] }), mail)
})

test("the cassette lists each place and why, and a second pass changes nothing", async () => {
  const { cassette } = await record(echo, { init: post({ user: { password: "Tr0ub4dor&3" } }) })
  assert.deepEqual(
    cassette.redactions.map(({ at, by, rule }) => [at, by, rule]),
    [
      ["input.body.user.password", "name", "password"],
      ["outcome.response.body.user.password", "name", "password"]
    ]
  )
  assert.deepEqual(Secrets.redact(cassette), cassette)
})

test("a secret in a route's own path is replaced", async () => {
  const token = "Zk81mQp4Lx93VbTt20HhYc7w"
  const app = routes((app) => app.get(`/hook/${token}`, (c) => c.text("ok")))
  const { file } = await record(app, { path: `/hook/${token}`, init: { headers: { "x-token": token } } })
  assertNoLeak(file, [token])
})

test("no secret stays in a compressed body that was cut, or that has several codings", async () => {
  const token = "Zk81mQp4Lx93VbTt20HhYc7w"
  const rows = (count) => Array.from({ length: count }, (_, index) => `row ${index * 7919}`).join(" ")
  const text = `access_token=${token} ${rows(500)}`
  // Random bytes make Zstandard store a block as it is.
  const raw = (before) => zlib.zstdCompressSync(Buffer.concat([before, Buffer.from(` ${token} `), randomBytes(9000)]))
  const skippable = Buffer.from("502a4d1800000000", "hex")
  const lastFrame = (bytes) => zlib.zstdDecompressSync(bytes.subarray(bytes.lastIndexOf("28b52ffd", "hex")))
  const cases = [
    ["deflate", zlib.deflateRawSync(text).subarray(0, -100), (bytes) => zlib.inflateRawSync(bytes, cut)],
    [
      "gzip, br",
      zlib.brotliCompressSync(zlib.gzipSync(text)),
      (bytes) => zlib.gunzipSync(zlib.brotliDecompressSync(bytes))
    ],
    ["br, identity", zlib.brotliCompressSync(text), zlib.brotliDecompressSync],
    ["gzip", Buffer.concat([zlib.gzipSync(rows(5)), Buffer.from(`\0${token}`)])],
    ["zstd", Buffer.concat([zlib.zstdCompressSync(rows(5)), zlib.zstdCompressSync(text)]), lastFrame],
    ["zstd", Buffer.concat([skippable, zlib.zstdCompressSync(text)]), lastFrame],
    ["zstd, gzip", zlib.gzipSync(raw(Buffer.alloc(0)).subarray(0, -100)), zlib.gunzipSync],
    ["zstd", raw(Buffer.alloc(0)).subarray(0, -100)],
    ["zstd", raw(randomBytes(140_000)).subarray(0, -100)]
  ]
  const cut = { finishFlush: zlib.constants.Z_SYNC_FLUSH }
  const app = routes((app) => app.post("/", async (c) => c.text(String((await c.req.arrayBuffer()).byteLength))))
  for (const [coding, body, open = (bytes) => bytes] of cases) {
    assert.ok(open(body).includes(token), coding)
    const headers = { "content-encoding": coding, "x-api-key": token }
    const { cassette } = await record(app, { init: { method: "POST", body, headers } })
    const { base64, text: stored } = cassette.input.body.data
    assert.ok(!open(base64 ? Buffer.from(base64, "base64") : Buffer.from(stored)).includes(token), coding)
  }
})

test("the first part of a Zstandard file keeps its size, and the cassette says what was blanked", async () => {
  const rows = Array.from({ length: 5000 }, (_, index) => `row ${index * 7919}`).join()
  const app = routes((app) => app.put("/", async (c) => c.json((await c.req.arrayBuffer()).byteLength)))
  const { cassette } = await roundTrip(app, {
    init: { method: "PUT", body: zlib.zstdCompressSync(rows).subarray(0, 2000) }
  })
  assert.deepEqual(cassette.redactions, [{ at: "input.body", by: "shape", rule: "cut-zstd-block", as: "drop" }])
  assert.deepEqual(Secrets.scan(cassette), [])
})

test("a replay that needs a blanked Zstandard block says so", async () => {
  const part = zlib.zstdCompressSync(Array.from({ length: 5000 }, (_, index) => index * 7919).join()).subarray(0, 2000)
  const app = routes((app) => app.get("/", (c) => c.body(part, 206)))
  const { report } = await replay(app, (await record(app)).cassette)
  assert.equal(report.verdict, "mismatch")
  assert.match(report.warnings.join(), /outcome.response.body ends inside a Zstandard block/)
})

test("compressed bytes that happen to spell a secret's name stay as they are", async () => {
  // The file name in a gzip header stands for such a chance.
  const plain = zlib.gzipSync("nothing secret")
  const named = Buffer.concat([plain.subarray(0, 10).with(3, 8), Buffer.from("\x01pw=Zk81mQp4\0"), plain.subarray(10)])
  const app = routes((app) => app.put("/", async (c) => c.text(String(zlib.gunzipSync(await c.req.arrayBuffer())))))
  const { cassette } = await roundTrip(app, { init: { method: "PUT", body: named } })
  assert.deepEqual(Buffer.from(cassette.input.body.data.base64, "base64"), named)
})

test("a Zstandard body that was cut is searched as far as it goes", async () => {
  const token = "Zk81mQp4Lx93VbTt20HhYc7w"
  const rows = Array.from({ length: 30_000 }, (_, index) => `row ${index * 7919}`)
  const body = zlib.zstdCompressSync(`access_token=${token} ${rows.join(" ")}`).subarray(0, -100)
  const app = routes((app) => app.post("/", async (c) => c.text(String((await c.req.arrayBuffer()).byteLength))))
  const { cassette } = await record(app, { init: { method: "POST", body } })
  const stored = String(zlib.zstdDecompressSync(Buffer.from(cassette.input.body.data.base64, "base64")))
  assert.match(stored, /^access_token=\w{24} row 0 /)
  assert.ok(!stored.includes(token))
})

test("when redaction fails nothing is written, and the client is answered", async () => {
  const tooLargeToSearch = zlib.gzipSync(Buffer.alloc(33 * 1024 * 1024))
  const app = routes((app) => app.post("/", async (c) => c.text(String((await c.req.arrayBuffer()).byteLength), 500)))
  const server = await start(app)
  const send = async (body) => (await server.request("/", { method: "POST", body })).text()
  assert.equal(await send(tooLargeToSearch), String(tooLargeToSearch.length))
  assert.equal(await send("next"), "4")
  assert.deepEqual(
    (await server.close()).map(({ input }) => input.body.data.text),
    ["next"]
  )
})

test("a report names the stand-in that may be the cause, and the line that it prints is the cure", async () => {
  const coupon = routes((app) =>
    app.post("/", async (c) => c.text("", (await c.req.json()).token === "spring-sale" ? 500 : 403))
  )
  const plan = program(Effect.map(Config.String("PLAN"), (plan) => plan === "enterprise"))
  const boots = Layer.provide(echo, Layer.effectDiscard(Config.Literals(["gold", "lead"], "TIER")))
  const live = ConfigProvider.layer(ConfigProvider.fromEnvRecord({ PLAN: "enterprise", TIER: "gold" }))
  for (const [app, place, name] of [
    [coupon, "input.body.token", "token"],
    [plan, "ledger[0].value", "PLAN"],
    [boots, "boot[0].value", "TIER"]
  ]) {
    const options = { live, init: post({ token: "spring-sale" }) }
    const { report } = await replay(app, (await record(app, options)).cassette)
    const text = Replayer.format(report)
    assert.ok(text.includes(`The value at ${place} was replaced`), text)
    assert.ok(text.includes(`redact: { allow: ["${name}"] }`), text)
    await roundTrip(app, { ...options, redact: { allow: [name] } })
  }
})

const hardCoded = `sk_live_${"9fKq2LmZ7cXw4RtB".repeat(2)}`

test("a key in the source is not stored, replays, and is not printed", async () => {
  await withUpstream(
    () => Response.json({}),
    async (url, options) => {
      const calling = (path) =>
        routes((app) =>
          app.get("/", async () => {
            await (await fetch(`${url}/${hardCoded}/${path}?api_key=my-own-key-77`, post({ with: hardCoded }))).text()
            throw new Error(`${hardCoded} was turned down`)
          })
        )
      const { file, cassette, replayed } = await roundTrip(calling("charges"), options)
      const changed = await replay(calling("refunds"), cassette, options)
      assertVerdict(changed, "diverged")
      assert.match(Replayer.format(changed.report), /refunds/)
      for (const text of [file, JSON.stringify(replayed.report), JSON.stringify(changed.report)]) {
        assertNoLeak(text, [hardCoded.slice(8), "my-own-key-77"])
      }
    }
  )
})

test("a text response that quotes a key from the source reproduces, and only the report masks it", async () => {
  const { file, replayed } = await roundTrip(routes((app) => app.get("/", (c) => c.text(`Use ${hardCoded} here`))))
  assertNoLeak(file, [hardCoded.slice(8)])
  assertNoLeak(JSON.stringify(replayed.report), [hardCoded.slice(8)])
  assert.equal(await replayed.response.text(), `Use ${hardCoded} here`)
})

test("a report masks a secret in a new call, and shows a value that the cassette keeps", async () => {
  const options = { seams: Seams.make(HttpSeam.make()), live: FetchHttpClient.layer, path: "/?token=page-2-of-9" }
  const { cassette } = await record(program(Effect.void), { ...options, redact: { allow: ["token"] } })
  const app = routes((app) =>
    app.get("/", (c) => fetch(`http://127.0.0.1/?api_key=my-own-key-77&token=${c.req.query("token")}`))
  )
  const { report } = await replay(app, cassette, options)
  assertNoLeak(JSON.stringify(report), ["my-own-key-77"])
  assert.match(Replayer.format(report), /api_key=\[REDACTED\]&token=page-2-of-9/)
})

test("a secret of a known shape that the cassette supplies is still compared", async () => {
  const bank = Seam.wrap("bank", { charge: () => true })
  const charging = (pick) => routes((app) => app.post("/", async (c) => c.json(bank.charge(pick(await c.req.json())))))
  const init = post([`sk_live_${"Ab3dEf6h".repeat(3)}`, `sk_live_${"Zy9xWv8u".repeat(3)}`])
  const { cassette } = await roundTrip(
    charging(([first]) => [first, hardCoded]),
    { init }
  )
  for (const pick of [([, second]) => [second, hardCoded], () => [hardCoded, hardCoded]]) {
    assertVerdict(await replay(charging(pick), cassette), "diverged")
  }
})

// Cases in which other recorders went wrong.

const key = "q7Vd02LmXw84RtB1nZc6Hs39KfPa5JyEu0GiTo2M"

test("a key in a URL's userinfo is gone, and the URL parses and matches", async () => {
  const client = Seam.wrap("client", { get: (url) => new URL(url).pathname })
  for (const userinfo of [`api:${key}`, `${key}:`, `${key}:X`, key]) {
    const app = routes((app) => app.get("/", (c) => c.text(client.get(`https://${userinfo}@api.test/v1`))))
    const { file, cassette } = await roundTrip(app)
    assertNoLeak(file, [key])
    const [url] = cassette.ledger.find(({ op }) => op === "get").args
    assert.equal(new URL(url).host, "api.test")
  }
})

test("header rules apply to an upstream's response", async () => {
  const headers = { "set-cookie": "sid=abc123xy; Path=/; HttpOnly", "x-tenant": "acme-north-7" }
  await withUpstream(
    () => new Response("", { headers }),
    async (url, options) => {
      const app = routes((app) => app.get("/", async (c) => c.json((await fetch(url)).headers.getSetCookie())))
      for (const secret of [["x-tenant"], ["x-tenant", "cookie"]]) {
        const { file } = await roundTrip(app, { ...options, redact: { secret } })
        assertNoLeak(file, ["abc123xy", "acme-north-7"])
        assert.match(file, /sid=\w{8}; Path=\/; HttpOnly/)
      }
    }
  )
})

test("a token from one call reaches the next as it is, and both replay", async () => {
  await withUpstream(
    ({ method, headers }) =>
      Response.json(method === "POST" ? { access_token: key } : headers.get("authorization") === `Bearer ${key}`),
    async (url, options) => {
      const app = routes((app) =>
        app.get("/", async (c) => {
          const { access_token } = await (await fetch(url, { method: "POST" })).json()
          return c.json(await (await fetch(url, { headers: { authorization: `Bearer ${access_token}` } })).json())
        })
      )
      const { text, file, replayed } = await roundTrip(app, options)
      assert.equal(text, "true")
      assertNoLeak(file, [key])
      assert.deepEqual(replayed.report.warnings, [])
    }
  )
})

test("a body that got shorter has a true Content-Length", async () => {
  const body = JSON.stringify({ token: key })
  await withUpstream(
    () => new Response(body, { headers: { "content-length": String(body.length) } }),
    async (url, options) => {
      let seen
      const app = routes((app) =>
        app.get("/", async (c) => {
          const response = await fetch(url)
          seen = [response.headers.get("content-length"), await response.text()]
          return c.text("")
        })
      )
      await roundTrip(app, { ...options, redact: { drop: ["token"] } })
      assert.deepEqual(seen, ["12", '{"token":""}'])
    }
  )
})

test("a bound value that an ORM quotes is gone from the message, the stack and the properties", async () => {
  const orm = Seam.wrap("orm", {
    async query({ sql, params }) {
      throw Object.assign(new Error(`Failed query: ${sql}\nparams: ${params}`), { bound: params })
    }
  })
  const sql = "INSERT INTO users (name, password) VALUES ($1, $2)"
  const app = routes((app) => app.post("/", async (c) => orm.query({ sql, params: await c.req.json() })))
  const { file } = await roundTrip(app, { init: post(["ada", "Tr0ub4dor&3"]) })
  assertNoLeak(file, ["Tr0ub4dor&3"])
  assert.match(file, /params: ada,/)
})

test("a secret that an event stream delivers in pieces is replaced", async () => {
  const events = `Your key is ${hardCoded}.`.match(/.{1,3}/g).map((delta) => `data: ${JSON.stringify({ delta })}\n\n`)
  await withUpstream(
    () => new Response(events.join(""), { headers: { "content-type": "text/event-stream" } }),
    async (url, options) => {
      const app = routes((app) => app.get("/", async (c) => c.text(await (await fetch(url)).text())))
      const { file, replayed } = await roundTrip(app, options)
      assertNoLeak(file, [hardCoded.slice(8)])
      const deltas = (await replayed.response.text()).match(/{.*}/g).map((event) => JSON.parse(event).delta)
      assert.match(deltas.join(""), /^Your key is sk_live_\w{32}\.$/)
    }
  )
})

test("a route parameter is replaced by name, and the route still resolves", async () => {
  const app = routes((app) => app.get("/reset/:token/:invite", (c) => c.json(c.req.param())))
  const { file, replayed } = await roundTrip(app, { path: `/reset/${key}/plum-42`, redact: { secret: ["invite"] } })
  assertNoLeak(file, [key, "plum-42"])
  assert.equal(replayed.response.status, 200)
})

test("a short name does not match inside another word", async () => {
  const init = post({ cc: "ada@a.test" }, { accept: "application/json" })
  const { cassette, file } = await roundTrip(echo, { init, redact: { secret: ["cc"] } })
  assert.equal(cassette.input.headers.accept, "application/json")
  assertNoLeak(file, ["ada@a.test"])
})
