import { sign } from "hono/jwt"
import assert from "node:assert/strict"
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { after, before, test } from "node:test"
import { until } from "./support/harness.ts"
import { current, launch, root, run, runtimes } from "./support/runtimes.ts"
import { serve } from "./support/serve.ts"

const folder = mkdtempSync(join(tmpdir(), "cassette-shop-"))
const CASSETTE_DIR = join(folder, "cassettes")
const secrets = { JWT_SECRET: "a-signing-key-for-this-test", PAYMENTS_KEY: "sk_live_4eC39HqLyjWDarjtT1zdp7dc" }
const account = { email: `${current}-${Date.now()}@shop.example`, password: "Tr0ub4dor&3-horse" }
const statuses = {}
let token

// Everything is recorded here, on this runtime. By the time a test replays, the shop and its provider are gone.
before(
  async () => {
    let charges = 0
    const provider = await serve(() =>
      ++charges === 1 ? new Response("busy", { status: 503 }) : Response.json({ id: `ch_${charges}` })
    )
    const database = process.env.TEST_DATABASE_URL && { DATABASE_URL: process.env.TEST_DATABASE_URL }
    const env = {
      ...secrets,
      ...database,
      PORT: "0",
      PAYMENTS_URL: provider.url,
      CASSETTE_DIR,
      CASSETTE_RECORD: "always"
    }
    const shop = launch([...runtimes[current], `examples/shop/${current}.ts`], { env })
    try {
      await until(
        () => /http:\S+\n/.test(shop.output.stdout) || assert.equal(shop.child.exitCode, null, shop.output.stderr),
        50_000
      )
      const send = async (id, path, body) => {
        const headers = { "x-request-id": id, "content-type": "application/json", authorization: `Bearer ${token}` }
        const response = await fetch(/http:\S+/.exec(shop.output.stdout)[0] + path, {
          headers,
          ...(body && { method: "POST", body: JSON.stringify(body) })
        })
        statuses[id] = response.status
        return response.text()
      }
      token = await sign({ sub: "nobody" }, "another key", "HS256")
      await send("forged", "/orders", { sku: "tea", quantity: 1 })
      await send("health", "/health")
      await send("product", "/products/tea")
      await send("signup", "/signup", account)
      await send("wrong-password", "/login", { ...account, password: "not-the-Passw0rd" })
      token = JSON.parse(await send("login", "/login", account)).token
      await send("no-address", "/orders", { sku: "tea", quantity: 2 })
      await send("checkout", "/orders", { sku: "tea", quantity: 2, shipping: { country: "NL" }, unknown: true })
      await until(() => shop.output.stdout.includes("job receipts"))
    } finally {
      shop.child.kill("SIGINT")
      await shop.exited
      await provider.close()
    }
  },
  { timeout: 60_000 }
)
after(() => rmSync(folder, { recursive: true }))

const cassette = async (runtime, args, shop = "examples/shop") => {
  const { code, stdout, stderr } = await run(
    runtime,
    ["src/cli/main.ts", ...args, "--config", `${shop}/cassette.config.ts`, "--json"],
    { env: { CASSETTE_DIR } }
  )
  assert.ok(stdout, stderr)
  return { code, ...JSON.parse(stdout) }
}

/** A copy of the shop with one change to its orders. */
const changed = (from, to) => {
  const copy = mkdtempSync(join(folder, "shop-"))
  cpSync(`${root}examples/shop`, copy, { recursive: true })
  cpSync(`${root}examples/package.json`, join(copy, "package.json"))
  symlinkSync(`${root}node_modules`, join(copy, "node_modules"))
  const source = readFileSync(join(copy, "orders.ts"), "utf8")
  assert.ok(source.includes(from), from)
  writeFileSync(join(copy, "orders.ts"), source.replace(from, to))
  return copy
}

test("the shop answers as it should", () => {
  const expected = {
    forged: 401,
    health: 200,
    product: 200,
    signup: 201,
    "wrong-password": 401,
    login: 200,
    "no-address": 500,
    checkout: 201
  }
  assert.deepEqual(statuses, expected)
})

test("no secret reaches the store", () => {
  const files = readdirSync(CASSETTE_DIR, { recursive: true }).filter((name) => name.endsWith(".json"))
  const stored = files.map((name) => readFileSync(join(CASSETTE_DIR, name), "utf8")).join("")
  assert.ok(files.length >= 9)
  for (const secret of [...Object.values(secrets), account.password, token.split(".")[2]])
    assert.ok(!stored.includes(secret), secret)
})

for (const runtime of Object.keys(runtimes)) {
  test(`the failing order, recorded on ${current}, reproduces on ${runtime}`, async () => {
    const report = await cassette(runtime, ["replay", "no-address"])
    assert.deepEqual([report.verdict, report.differences, report.code], ["reproduced", [], 0])
    assert.match(report.actual.error.stack, /shop\/orders\.ts:\d+/)
  })

  test(`every route and the job, recorded on ${current}, reproduce on ${runtime}`, async () => {
    const result = await cassette(runtime, ["verify", CASSETTE_DIR])
    assert.equal(result.code, 0, JSON.stringify(result))
  })
}

test("fixing the bug is a mismatch that names the status and the error", async () => {
  const fixed = changed("const country =", "if (!order.shipping) return undefined\nconst country =")
  const { verdict, differences, code } = await cassette(current, ["replay", "no-address"], fixed)
  assert.deepEqual([verdict, code], ["mismatch", 1])
  assert.deepEqual(differences[0], { kind: "status", message: "The status changed", expected: 500, actual: 404 })
  assert.equal(differences.at(-1).message, "The error is gone")
})

test("changing a query diverges, with the recorded SQL beside the new", async () => {
  const { verdict, differences } = await cassette(
    current,
    ["replay", "no-address"],
    changed("SELECT sku, name, price", "SELECT sku, price")
  )
  assert.equal(verdict, "diverged")
  assert.match(differences[0].expected, /^SELECT sku, name, price FROM/)
  assert.match(differences[0].actual, /^SELECT sku, price FROM/)
})

test("dropping a call diverges and names it, although the outcome is the same", async () => {
  const { verdict, differences } = await cassette(
    current,
    ["replay", "no-address"],
    changed("if (price !== undefined) yield*", "if (false) yield*")
  )
  assert.deepEqual([verdict, differences.map(({ kind }) => kind)], ["diverged", ["unplayed"]])
  assert.match(differences[0].call, /cache\.set.*price:tea/)
})

test("the demo reproduces the failure", { skip: current !== "bun" && "the demo runs under Bun" }, async () => {
  const { code, stdout, stderr } = await run("bun", ["examples/demo.ts"], {
    env: { CASSETTE_DIR: join(folder, "demo") }
  })
  assert.equal(code, 0, stderr)
  assert.match(stdout, /POST \/orders → 500[^]*reproduced[^]*npm run cassette -- replay demo-/)
})
