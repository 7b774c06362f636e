import { Effect, Layer } from "effect"
import { CacheSeam, Replayer, Seam, Seams, Secrets, SqlSeam } from "effect-cassette"
import { SecureRandom } from "effect/crypto"
import { KeyValueStore } from "effect/persistence"
import { SqlClient } from "effect/sql"
import { getCookie } from "hono/cookie"
import * as jose from "jose"
import assert from "node:assert/strict"
import nodeCrypto from "node:crypto"
import { test } from "node:test"
import { assertVerdict, program, record, replay, roundTrip, routes } from "./support/harness.ts"
import { assertNoLeak } from "./support/secrets/leaks.ts"
import { sqlite } from "./support/sql/databases.ts"

const token = "q7Vd02LmXw84RtB1nZc6Hs39KfPa5JyE"
const uuid = "3f2b8c1e-9d4a-4e7b-a1c5-6f0e2d9b7a34"
const handling = (handle) => routes((app) => app.all("*", handle))
const json = (make) => handling(async (c) => c.json((await make(c)) ?? null))
const echo = handling(async (c) => c.text(await c.req.text()))
const post = (body) => ({ init: { method: "POST", body: typeof body === "string" ? body : JSON.stringify(body) } })
const outbox = Seam.wrap("outbox", { send: () => true })

/** The run reproduces, `secrets` are gone, `kept` are there, and a second look finds nothing. */
const check = async (app, options, secrets, kept = []) => {
  const result = await roundTrip(app, options)
  assertNoLeak(result.file, typeof secrets === "function" ? secrets(JSON.parse(result.text)) : secrets)
  for (const text of kept) assert.ok(result.file.includes(text), `${text} is not in ${result.file}`)
  assert.deepEqual(Secrets.scan(result.cassette), [])
  assert.deepEqual(Secrets.redact(result.cassette), result.cassette)
  return result
}

test("a row that PostgreSQL quotes is replaced there, and its plain values stay elsewhere", async () => {
  const detail = `Failing row contains (null, hunter2, f(x). y, {"a": 1}, ${uuid}, line\nswordfish, 2026-01-02 10:00:00, ${token}).`
  const db = Seam.wrap("db", {
    save() {
      throw Object.assign(new Error("violates not-null constraint"), { detail })
    }
  })
  const app = handling((c) => {
    try {
      return db.save("2026-01-02 10:00:00", uuid)
    } catch (error) {
      return c.json({ detail: error.detail }, 500)
    }
  })
  await check(app, {}, ["hunter2", "swordfish", token], ["2026-01-02 10:00:00", "Failing row contains (", uuid])
})

test("a cache key names its value, unless that is a count, a time or a state", async () => {
  const secret = {
    "otp:ada": "738291",
    "refresh_token:ada": token,
    "app/pin/ada": "Q-48213",
    "user:7:password": "hunter2"
  }
  const wrapped = { "token:eve": '{"value":"Zk81mQp4Lx93VbTt","sku":"AB-12345"}' }
  const harmless = {
    "otp:tries:ada": "3",
    "otp:sent:ada": "1799067410725",
    "otp:state:ada": "verified",
    "token:seen:ada": "2026-01-02T10:00:00Z",
    "password_reset:x": "ada42@a.test",
    "stock:7": "482913"
  }
  const entries = Object.entries({ ...secret, ...wrapped, ...harmless })
  const fill = KeyValueStore.KeyValueStore.use((kv) => Effect.forEach(entries, ([key, value]) => kv.set(key, value)))
  const read = KeyValueStore.KeyValueStore.use((kv) => Effect.forEach(entries, ([key]) => kv.get(key)))
  const live = Layer.provideMerge(Layer.effectDiscard(fill), KeyValueStore.layerMemory)
  for (const effect of [read, Effect.asVoid(fill)]) {
    const [secrets, kept] = [Object.values(secret), Object.values(harmless)]
    const options = { seams: Seams.make(CacheSeam.make()), live }
    await check(program(effect), options, [...secrets, "Zk81mQp4Lx93VbTt"], [...kept, "AB-12345"])
  }
})

const word = () => crypto.getRandomValues(new Uint32Array(1))[0]
const spell = (numbers, character) => Array.from(numbers, character).join("")
const base62 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

test("codes and tokens that are computed from a draw are replaced with it", async () => {
  for (const make of [
    () => String(word() % 1e6).padStart(6, "0"),
    () => String((word() % 900_000) + 100_000),
    () => String(nodeCrypto.randomBytes(4).readUInt32BE() % 1e8).padStart(8, "0"),
    () => spell({ length: 6 }, () => nodeCrypto.randomInt(10)),
    () => spell({ length: 20 }, () => base62[nodeCrypto.randomInt(0, 62)]),
    () => spell(nodeCrypto.randomBytes(6), (byte) => byte % 10),
    () => spell(nodeCrypto.randomBytes(32), (byte) => base62[byte % 62]),
    () => spell(crypto.getRandomValues(new Uint32Array(16)), (number) => base62[number % 62]),
    () => spell(nodeCrypto.randomBytes(24), (byte) => "abcdefghijkmnpqrstuvwxyz23456789"[byte >> 3])
  ]) {
    const app = json(() => {
      const made = make()
      return outbox.send(JSON.stringify({ text: `Yours is:\n${made}` })) && made
    })
    const { text, replayed } = await roundTrip(app)
    assert.notEqual(await replayed.response.text(), text)
    assert.deepEqual(replayed.report.warnings, [])
  }
  const digit = SecureRandom.SecureRandom.use((random) => random.intBetween(0, 9))
  const code = Effect.map(Effect.replicateEffect(digit, 12), (digits) => digits.join(""))
  await check(program(code), { live: SecureRandom.layerWebCrypto }, (made) => [made])
})

test("a code replays whichever computations happen to agree on its draw", async () => {
  // The first has a leading zero, and the second is 234567 by both of the usual formulas.
  for (const number of [3_000_012_345, 17_234_567, 2_700_234_567]) {
    for (const code of [(n) => String(n % 1e6).padStart(6, "0"), (n) => String((n % 9e5) + 1e5)]) {
      const app = json(() => `Yours is ${code(word())}`)
      const { cassette } = await record(app, { redact: { allow: ["random"] } })
      const raw = structuredClone(cassette)
      raw.ledger[0].value.value = { $: "bytes", base64: Buffer.from(Uint32Array.of(number).buffer).toString("base64") }
      raw.outcome.response.body.text = `"Yours is ${code(number)}"`
      const safe = Secrets.redact(raw)
      assert.notEqual(safe.outcome.response.body.text, raw.outcome.response.body.text)
      assertVerdict(await replay(app, safe), "reproduced")
    }
  }
})

test("dice, percentages and a few indexes stay", async () => {
  const rolls = (length, bound) => Array.from({ length }, () => nodeCrypto.randomInt(bound))
  const { cassette } = await roundTrip(json(() => [rolls(8, 6), rolls(8, 100), rolls(3, 10)]))
  assert.deepEqual(cassette.redactions, [])
})

test("any other generator is named in the report, and a seam around it is the cure", async () => {
  const generate = () => spell(nodeCrypto.randomBytes(20), (byte) => "QWERTY12345"[byte % 11])
  const app = json(generate)
  const { report } = await replay(app, (await record(app)).cassette)
  assert.match(report.warnings.join(), /put that generator behind a seam/)
  const tokens = Seam.wrap("tokens", { generate }, { members: { generate: { secret: ["result"] } } })
  await check(
    json(() => tokens.generate()),
    {},
    (made) => [made]
  )
})

test("headers that carry a key or a token, and those that only look so", async () => {
  const app = json(() => null)
  for (const [name, value = token] of [
    ...["admin", "internal", "service", "app", "client", "rapidapi", "acme"].map((word) => [`x-${word}-key`]),
    ["sec-websocket-protocol", `bearer, ${token}`],
    ["sec-websocket-protocol", `chat, ${token}`],
    ["referer", `http://localhost/m/${token}?a=1`]
  ]) {
    await check(app, { init: { headers: { [name]: value } } }, [token])
  }
  await check(app, { init: { headers: { referer: `http://localhost/magic/${uuid}` } } }, [uuid])
  const headers = {
    ...Object.fromEntries(["x-idempotency", "idempotency", "x-cache", "x-public"].map((it) => [`${it}-key`, token])),
    "sec-websocket-protocol": "v4.channel.k8s.io, graphql-transport-ws",
    referer: `http://localhost/orders/${uuid}/reset/how-to-do-it-in-2026-and-after`
  }
  assert.deepEqual((await record(app, { init: { headers } })).cassette.redactions, [])
})

test("codes that let someone in are replaced, and those of errors and products stay", async () => {
  for (const code of ["a1b2c3d4e5f6a7b8", "AB12CD34EF56GH78JK", `0.${token.repeat(30)}`, "7f3k-9x2m-q8w4"])
    await check(echo, { path: `/?code=${code}`, ...post({ code }) }, [code])
  for (const name of ["oobCode", "two_factor_code", "SAMLResponse"]) await check(echo, post({ [name]: token }), [token])
  const codes = ["ERR_HTTP2_STREAM_ERROR", "SUMMER2026SALE", "SAVE-2026-MORE", "card_declined", "23502", "AB12-CD34"]
  assert.deepEqual((await record(echo, post(codes.map((code) => ({ code }))))).cassette.redactions, [])
})

test("a neighbour, a tag or a table names a value", async () => {
  for (const pair of [
    { key: "STRIPE_SECRET", value: token },
    { Name: "db-password", Value: token },
    { op: "replace", path: "/password", value: token }
  ]) {
    await check(echo, post(pair), [token])
    await check(
      json(() => outbox.send(pair)),
      {},
      [token]
    )
  }
  await check(echo, post(`<a><Password><![CDATA[${token}]]></Password></a>`), [token])
  await check(echo, post({ key: "theme", value: token }), [], [token])

  const run = (...statements) => SqlClient.SqlClient.use((sql) => Effect.forEach(statements, (it) => sql.unsafe(...it)))
  for (const [table, column, isSecret] of [
    ["user_sessions", "id", true],
    ["api_keys", "key", true],
    ["api_keys", "id", false],
    ["orders", "id", false]
  ]) {
    const insert = [`INSERT INTO ${table} (${column}) VALUES (?)`, [token]]
    const tables = Layer.effectDiscard(run([`CREATE TABLE ${table} (${column})`], insert))
    const options = { seams: Seams.make(SqlSeam.make()), live: Layer.provideMerge(tables, sqlite()) }
    for (const statement of [insert, [`SELECT ${column} FROM ${table}`]])
      await check(program(run(statement)), options, isSecret ? [token] : [], isSecret ? [] : [token])
  }
})

test("a key in the source that the app repeats without a name reproduces, and is not printed", async () => {
  const make = (verb, key = token) =>
    handling(() => {
      outbox.send(`http://127.0.0.1/x?api_key=${token}`)
      outbox.send(`used ${token}`)
      throw new Error(`${verb} with ${key} failed`)
    })
  const { cassette, replayed } = await check(make("call"), {}, [token])
  const changed = await replay(make("retry"), cassette)
  assertVerdict(changed, "mismatch")
  for (const { report } of [replayed, changed]) assertNoLeak(JSON.stringify(report), [token])
  assertVerdict(await replay(make("call", "another-value"), cassette), "mismatch")
})

test("a parser's error keeps its excerpt, unless that is of a secret", async () => {
  const app = json((c) => c.req.json())
  for (const body of ['{"user":"a","password":Tr0ub4dor&horse!}', '{"password":"Tr0ub4dor&horse!","a":x}'])
    await check(app, post(body), ["Tr0ub4", "rse!"])
  const { cassette } = await roundTrip(app, { init: { method: "POST", body: "Gateway down", headers: { token } } })
  assert.match(cassette.outcome.error.message, /Gateway/)
})

test("an encrypted JWT keeps its header, and decrypts", async () => {
  const key = nodeCrypto.randomBytes(32)
  for (const alg of ["dir", "A256GCMKW"]) {
    const jwe = await new jose.EncryptJWT({ sub: "ada", org: "acme-north" })
      .setProtectedHeader({ alg, enc: "A256GCM" })
      .encrypt(key)
    const [header, , ...rest] = jwe.split(".")
    for (const [headers, read] of [
      [{ cookie: `session=${jwe}` }, (c) => getCookie(c, "session")],
      [{ authorization: `Bearer ${jwe}` }, (c) => c.req.header("authorization").slice(7)],
      [{ "x-who": jwe }, (c) => c.req.header("x-who")]
    ]) {
      const app = json(async (c) => outbox.send((await jose.jwtDecrypt(read(c), key)).payload))
      await check(app, { init: { headers } }, [...rest, "acme-north"], [header])
    }
  }
})

test("an encrypted JWT that the app makes reproduces, whatever its bytes", async () => {
  const mint = () =>
    new jose.EncryptJWT({ sub: "a" }).setProtectedHeader({ alg: "dir", enc: "A256GCM" }).encrypt(Buffer.alloc(32))
  for (let run = 0; run < 10; run++) {
    const app = json(async () => ({ token: await mint(), other: await mint() }))
    await check(app, {}, (made) => Object.values(made).flatMap((jwe) => jwe.split(".").slice(2)))
  }
})

test("a JSON cookie is replaced field by field, unless its name is secret", async () => {
  const value = JSON.stringify({ user: "ada", lang: "en", pin: "Q-48213", id: token })
  for (const [encode, decode] of [
    [encodeURIComponent, decodeURIComponent],
    [btoa, atob],
    [String, String]
  ]) {
    const app = json((c) => JSON.parse(decode(c.req.header("cookie").replace(/^\w+=/, ""))).user)
    for (const name of ["prefs", "session"]) {
      const { replayed } = await check(app, { init: { headers: { cookie: `${name}=${encode(value)}` } } }, [
        token,
        "Q-48213"
      ])
      assert.equal(await replayed.response.json(), "ada")
    }
    const cookie = `auth_token=${encode('{"a":"plum-tree"}')}`
    await check(
      json(() => null),
      { init: { headers: { cookie } } },
      ["plum-tree"]
    )
  }
  const setting = (lang) =>
    handling((c) => c.text("", 200, { "set-cookie": `prefs=${btoa(`{"lang":"${lang}","id":"${token}"}`)}` }))
  assertVerdict(await replay(setting("fr"), (await check(setting("en"), {}, [token])).cassette), "mismatch")
})

test("a check that computes with a digest is named in the report, and a seam around it is the cure", async () => {
  const totp = (key) =>
    String(nodeCrypto.createHmac("sha1", key).update("1").digest().readUInt32BE() % 1e8).padStart(8, "0")
  const plain = { verify: (code, key) => code === totp(key) }
  const make = (checker) =>
    handling(async (c) => {
      const { code, secret } = await c.req.json()
      return c.text("", checker.verify(code, secret) ? 500 : 401)
    })
  const options = post({ code: totp(token), secret: token })
  const { report } = await replay(make(plain), (await record(make(plain), options)).cassette)
  assert.match(report.warnings.join(), /put that `verify` behind a seam/)
  const wrapped = Seam.wrap("totp", plain, { members: { verify: { secret: ["args"] } } })
  assert.equal((await check(make(wrapped), options, [totp(token), token])).response.status, 500)
})

test("a report names a harmless field of an answer that was replaced, and dates stay", async () => {
  const user = { passwordless: "enabled", token_balance: 900, password_last_changed: "2026-01-02", secret_santa: "bob" }
  const users = Seam.wrap("users", { get: () => user })
  const app = json(() => JSON.stringify(users.get()) === JSON.stringify(user))
  const { cassette } = await record(app)
  assert.deepEqual(
    cassette.redactions.map(({ rule }) => rule),
    ["secret_santa"]
  )
  assert.match(Replayer.format((await replay(app, cassette)).report), /allow: \["secret_santa"\]/)
  await roundTrip(app, { redact: { allow: ["secret_santa"] } })
  await check(echo, post({ password: "1987-06-05" }), ["1987-06-05"])
})

test("another crypto API on another runtime is not blamed on a cache", async () => {
  const { cassette } = await record(json(() => nodeCrypto.createHash("sha256").update("a").digest().length))
  const app = json(async () => (await crypto.subtle.digest("SHA-256", Buffer.from("a"))).byteLength)
  const notes = async (runtime) => (await replay(app, { ...cassette, runtime })).report.warnings[0]
  assert.match(await notes("other 1.0"), /recorded on other 1\.0, where a library may pick another crypto API/)
  assert.match(await notes(cassette.runtime), /cache/)
})
