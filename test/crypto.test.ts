import { Effect } from "effect"
import { Seams } from "effect-cassette"
import { basicAuth } from "hono/basic-auth"
import { bearerAuth } from "hono/bearer-auth"
import { getSignedCookie, setSignedCookie } from "hono/cookie"
import { etag } from "hono/etag"
import assert from "node:assert/strict"
import nodeCrypto from "node:crypto"
import { test } from "node:test"
import * as cases from "./support/globals/cases.ts"
import { assertVerdict, record, replay, roundTrip, routes } from "./support/harness.ts"
import { serve } from "./support/serve.ts"

const answering = (work) => routes((app) => app.all("*", async (c) => c.json((await work(c)) ?? null)))
const opsOf = (cassette) => cassette.ledger.filter(({ seam }) => seam === "crypto").map(({ op }) => op)

for (const [name, { app, init, status = 200, secrets = [] }] of Object.entries(cases.cryptography)) {
  test(`${name} replays without its secrets`, async () => {
    const { response, file, text } = await roundTrip(app, { init: await init?.() })
    assert.equal(response.status, status, text)
    for (const secret of secrets) assert.ok(!file.includes(secret), `The cassette holds ${secret}`)
  })
}

test("a digest is stored without its input or its result", async () => {
  const real = nodeCrypto.createHash("sha256").update("written in the source").digest()
  const app = answering(async () => {
    nodeCrypto.createHash("sha256").update("written in the source").digest("hex")
    await crypto.subtle.digest("SHA-256", new TextEncoder().encode("written in the source"))
  })
  const { file, cassette } = await roundTrip(app)
  assert.deepEqual(opsOf(cassette), ["hash.digest", "digest"])
  for (const text of ["written", real.toString("hex"), real.toString("base64")]) assert.ok(!file.includes(text), text)
})

test("a digest over input of another size, or by another algorithm, diverges", async () => {
  const styles = [
    (bits, text) => nodeCrypto.createHash(`sha${bits}`).update(text).digest() && null,
    async (bits, text) => (await crypto.subtle.digest(`SHA-${bits}`, new TextEncoder().encode(text))) && null
  ]
  for (const digest of styles) {
    const app = (...args) => answering(() => digest(...args))
    const { cassette } = await roundTrip(app(256, "v1:cart"))
    assertVerdict(await replay(app(256, "v1:cart:eur"), cassette), "diverged")
    assertVerdict(await replay(app(512, "v1:cart"), cassette), "diverged")
  }
})

test("with cryptography left out, a digest is computed again and nothing of it is stored", async () => {
  const seams = Seams.without(Seams.make(), "crypto")
  const app = (text) => answering(() => [nodeCrypto.hash("sha1", text).slice(0, 8), Date.now()])
  const { cassette } = await roundTrip(app("a"), { seams })
  assert.deepEqual(opsOf(cassette), [])
  assertVerdict(await replay(app("b"), cassette, { seams }), "mismatch")
})

test("a key that a library had cached in production is imported on replay", async () => {
  const material = new TextEncoder().encode("a key that is long enough")
  const load = () => crypto.subtle.importKey("raw", material, { name: "HMAC", hash: "SHA-256" }, false, ["sign"])
  const app = (key) =>
    answering(async () => (await crypto.subtle.sign("HMAC", key ?? (await load()), material)).byteLength)
  const { cassette } = await record(app(await load()))
  assertVerdict(await replay(app(undefined), cassette), "reproduced")
})

test("errors are the stock ones, thrown or rejected as they are without a recorder", async () => {
  const attempt = async () => {
    const thrown = (f) => Effect.runSync(Effect.flip(Effect.try({ try: f, catch: (error) => error.code })))
    return [
      thrown(() => nodeCrypto.scrypt("a", "b", -1, () => {})),
      thrown(() => nodeCrypto.pbkdf2Sync("a", "b", 0, 8, "sha1")),
      await crypto.subtle.digest("SHA-0", new Uint8Array()).catch((error) => error.name)
    ]
  }
  assert.deepEqual(JSON.parse((await roundTrip(answering(attempt))).text), await attempt())
})

test("hono/basic-auth and hono/bearer-auth keep the right credentials right and the wrong ones wrong", async () => {
  Object.assign(process.env, { ADMIN_PASSWORD: "correct-horse-9", ADMIN_TOKEN: "tok4e1f9a77c0d2b6e83" })
  const app = routes((hono) =>
    hono
      .use("/basic", basicAuth({ username: "admin", password: process.env.ADMIN_PASSWORD }))
      .use("/bearer", bearerAuth({ token: process.env.ADMIN_TOKEN }))
      .get("*", (c) => c.text("in"))
  )
  for (const [path, authorization, status] of [
    ["/basic", `Basic ${btoa("admin:correct-horse-9")}`, 200],
    ["/basic", `Basic ${btoa("admin:correct-horse-8")}`, 401],
    ["/bearer", "Bearer tok4e1f9a77c0d2b6e83", 200],
    ["/bearer", "Bearer tok4e1f9a77c0d2b6e84", 401]
  ]) {
    const { response, file } = await roundTrip(app, { path, init: { headers: { authorization } } })
    assert.equal(response.status, status)
    assert.doesNotMatch(file, /correct-horse|tok4e1f9a77c0d2b6e8/)
  }
})

test("a signed cookie verifies, and a forged one does not", async () => {
  const app = routes((hono) =>
    hono
      .get("/in", async (c) => (await setSignedCookie(c, "session", "ada", "cookie secret"), c.text("set")))
      .get("/", async (c) => c.json(await getSignedCookie(c, "cookie secret", "session")))
  )
  const cookie = (await roundTrip(app, { path: "/in" })).response.headers.get("set-cookie").split(";")[0]
  assert.equal((await roundTrip(app, { init: { headers: { cookie } } })).text, '"ada"')
  assert.equal((await roundTrip(app, { init: { headers: { cookie: cookie.replace("ada", "eve") } } })).text, "false")
})

test("hono/etag answers 304 again", async () => {
  const app = routes((hono) => hono.use(etag()).get("/", (c) => c.text("the same page")))
  const tag = (await roundTrip(app)).response.headers.get("etag")
  assert.equal((await roundTrip(app, { init: { headers: { "if-none-match": tag } } })).response.status, 304)
})

test("Bun.password accepts and refuses as it did", { skip: !globalThis.Bun }, async () => {
  const app = answering(async () => {
    const hash = await Bun.password.hash("hunter2-hunter2", { algorithm: "bcrypt", cost: 4 })
    return [hash, await Bun.password.verify("hunter2-hunter2", hash), Bun.password.verifySync("wrong", hash)]
  })
  const { text, file } = await roundTrip(app)
  const [hash, ...verdicts] = JSON.parse(text)
  assert.deepEqual(verdicts, [true, false])
  assert.ok(!file.includes(hash.slice(-31)))
})

test("Bun's hasher, sleep and time-ordered ids replay", { skip: !globalThis.Bun }, async () => {
  const app = answering(async () => [
    new Bun.CryptoHasher("sha256").update(Bun.randomUUIDv7()).digest("hex"),
    await Bun.sleep(1)
  ])
  const { cassette } = await roundTrip(app)
  assert.deepEqual(
    cassette.ledger.map(({ op }) => op),
    ["v7", "hasher.digest", "setTimeout"]
  )
})

test("the digests of uploads are not calls of the app", async () => {
  const upstream = await serve(async (request) => new Response(String((await request.bytes()).length > 0)))
  const form = () => {
    const body = new FormData()
    body.set("file", new File([new Uint8Array(64)], "a.bin"))
    return body
  }
  const app = answering(async (c) => {
    await c.req.formData()
    const bodies = [form(), new Blob([new Uint8Array(64)]), new Blob(["streamed"]).stream()]
    for (const body of bodies) await (await fetch(upstream.url, { method: "POST", body, duplex: "half" })).text()
  })
  const options = { init: { method: "POST", body: new URLSearchParams({ a: "1" }) } }
  assert.deepEqual(opsOf((await roundTrip(app, options).finally(upstream.close)).cassette), [])
})
