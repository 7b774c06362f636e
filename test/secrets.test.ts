import { ConfigProvider, Effect, Layer } from "effect"
import { Mailer } from "effect-cassette"
import { SecureRandom } from "effect/crypto"
import { FetchHttpClient } from "effect/http"
import { SqlClient } from "effect/sql"
import { sign } from "hono/jwt"
import { serializeSigned } from "hono/utils/cookie"
import * as jose from "jose"
import assert from "node:assert/strict"
import { randomBytes } from "node:crypto"
import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { test } from "node:test"
import { record, until } from "./support/harness.ts"
import { run, runtimes } from "./support/runtimes.ts"
import { assertNoLeak } from "./support/secrets/leaks.ts"
import { app, hashes, hmac, seams, sha256 } from "./support/secrets/scenarios.ts"
import { serve } from "./support/serve.ts"
import { sqlite } from "./support/sql/databases.ts"

const hex = (size) => randomBytes(size).toString("hex")
const real = { signing: hex(20), admin: "swordfish", key: `sk_live_${hex(16)}`, hook: `T${hex(8)}`, session: hex(24) }
const password = 'Tr0ub4dor &"3é+'
const clientSecret = `pi_${hex(12)}`
const signatureOf = (token) => Buffer.from(token.split(".")[2], "base64url")
const bearer = (token) => ({ headers: { authorization: `Bearer ${token}` } })
const post = (body, headers) => ({ method: "POST", body, headers })

test("authenticated routes leave no secret behind, and reproduce on every runtime without one", async () => {
  const pair = await jose.generateKeyPair("ES256")
  const keys = [await jose.exportJWK(pair.publicKey)]
  const upstream = await serve((request) => {
    const key = request.headers.get("x-api-key")
    const error = `Invalid key ${key}. No key ends in ${key?.slice(-14)}.`
    return key ? Response.json({ error }, { status: 401 }) : Response.json({ keys })
  })
  const env = {
    JWT_SECRET: real.signing,
    ADMIN_PW: real.admin,
    UPSTREAM_KEY: real.key,
    UPSTREAM_URL: `${upstream.url}/v1/${real.hook}/`
  }
  const stored = {}
  for (const [name, hash] of Object.entries(hashes)) stored[name] = await hash(password, randomBytes(16))
  const tables = SqlClient.SqlClient.use((sql) =>
    Effect.all([
      sql`CREATE TABLE users (email, password)`,
      sql`CREATE TABLE resets (a, b)`,
      sql`CREATE TABLE sessions (id, email)`,
      sql`INSERT INTO sessions VALUES (${sha256(real.session)}, 'ada')`,
      ...Object.entries(stored).map(([email, hash]) => sql`INSERT INTO users VALUES (${email}, ${hash})`)
    ])
  )
  const outbox = []
  const live = Layer.mergeAll(
    Layer.provideMerge(Layer.effectDiscard(tables), sqlite()),
    ConfigProvider.layer(ConfigProvider.fromEnvRecord(env)),
    Mailer.layerOutbox(outbox),
    SecureRandom.layerWebCrypto,
    FetchHttpClient.layer
  )

  const now = Math.floor(Date.now() / 1000)
  const [token, forged] = await Promise.all(
    [real.signing, "other"].map((key) => sign({ sub: "ada", exp: now + 3 }, key))
  )
  const issued = await new jose.SignJWT({ sub: "ada" }).setProtectedHeader({ alg: "ES256" }).sign(pair.privateKey)
  const cookie = (await serializeSigned("user", "ada", real.signing)).split(";")[0]
  const basic = (secret) => ({ headers: { authorization: `Basic ${btoa(`admin:${secret}`)}` } })
  const event = `{ "data" :{"client_secret": "${clientSecret}"} }`
  const signature = hmac(real.signing, `${now}.${event}`)
  const signUp = (again) => post(new URLSearchParams({ email: "eve", password, again }))
  const digest = (text) => Buffer.from(sha256(text), "hex")

  const scenarios = [
    ["/jwt", bearer(token), "ada", [signatureOf(token)]],
    ["/jwt", bearer(forged), 401, [signatureOf(forged)]],
    ["/jose", bearer(issued), "ada", [signatureOf(issued)]],
    ["/basic", basic(real.admin), "", [digest(real.admin)]],
    ["/basic", basic("swordfist"), 401, ["swordfist", digest("swordfist"), digest(real.admin)]],
    ["/bearer", bearer(real.key), "", [digest(real.key)]],
    ["/signed", { headers: { cookie: `theme=dark; ${cookie}` } }, "ada dark", [decodeURIComponent(cookie).slice(9)]],
    ["/session", { headers: { cookie: `s=${real.session}` } }, "ada", [digest(real.session)]],
    ...Object.entries(stored).flatMap(([email, hash]) => [
      ["/login", post(JSON.stringify({ email, password })), email, [hash.slice(-30)]],
      ["/login", post(JSON.stringify({ email, password: "wr0ng-guess" })), 401, [hash.slice(-30), "wr0ng-guess"]]
    ]),
    ["/signup", signUp(password), ""],
    ["/signup", signUp(`${password}x`), 422],
    ["/webhook", post(event, { "stripe-signature": `t=${now},v1=${signature}` }), clientSecret, [signature]],
    ["/webhook", post(event, { "stripe-signature": `t=${now},v1=${sha256("x")}` }), 400, [signature]],
    ["/reset", post(""), "", () => /reset\/(\S+) or (\d+)/.exec(outbox[0].text).slice(1)],
    ["/upstream", {}, `Invalid key ${real.key}`]
  ]

  const folder = mkdtempSync(join(tmpdir(), "secrets-"))
  try {
    const files = []
    for (const [path, init, expected, own = []] of scenarios) {
      const { response, text, file } = await record(app, { seams, live, path, init })
      if (typeof expected === "number") assert.equal(response.status, expected, text)
      else assert.ok(text.includes(`passed the guard ${expected}`), `${path}: ${text}`)
      const always = [real.signing, real.admin, real.key.slice(8), real.hook, real.session, password, clientSecret]
      assertNoLeak(file, [...always, ...(typeof own === "function" ? own() : own)])
      files.push(join(folder, `${files.length}.cassette.json`))
      writeFileSync(files.at(-1), file)
    }
    upstream.close()
    await until(() => Date.now() / 1000 > now + 3)

    for (const runtime of Object.keys(runtimes)) {
      const { stdout, stderr } = await run(runtime, ["test/support/secrets/replay.ts", ...files])
      assert.ok(stdout, stderr)
      const reports = JSON.parse(stdout)
      assert.equal(reports.length, scenarios.length)
      assert.deepEqual(
        reports.filter((report) => !report.startsWith("reproduced") || report.includes("Note:")),
        [],
        runtime
      )
    }
    assert.equal(
      (await run("bun", ["src/cli/main.ts", "scan", folder])).stdout.trim(),
      `0 likely secrets in ${files.length} cassettes.`
    )
  } finally {
    upstream.close()
    rmSync(folder, { recursive: true })
  }
})
