// The world around the shop: a database of its own, a payment provider, and a customer's requests.
import { PgClient } from "@effect/sql-pg"
import { Effect, Redacted } from "effect"
import { sign } from "hono/jwt"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"

export const postgres = process.env.DATABASE_URL ?? process.env.TEST_DATABASE_URL

export const scratch = () => {
  const folder = mkdtempSync(join(tmpdir(), "cassette-bench-"))
  process.on("exit", () => rmSync(folder, { recursive: true, force: true }))
  return folder
}

const admin = (statement: string) =>
  Effect.runPromise(
    Effect.provide(
      PgClient.PgClient.use((sql) => sql.unsafe(statement)),
      PgClient.layer({ url: Redacted.make(postgres!) })
    )
  )

const JWT_SECRET = "the benchmark's own signing key"

/** The shop's settings. Without PostgreSQL it runs on PGlite, whose CPU then counts as the server's. */
export const environment = async (name: string, payments: string) => {
  const env = {
    JWT_SECRET,
    PAYMENTS_URL: payments,
    PAYMENTS_KEY: "sk_test_benchmark0123456789",
    CASSETTE_DIR: scratch()
  }
  if (!postgres) return env
  const database = `cassette_bench_${name.toLowerCase()}`
  await admin(`DROP DATABASE IF EXISTS ${database} WITH (FORCE)`)
  await admin(`CREATE DATABASE ${database}`)
  return { ...env, DATABASE_URL: Object.assign(new URL(postgres), { pathname: database }).href }
}

export const provider = async (request: Request) => (await request.text(), Response.json({ id: "ch_1" }))

const token = await sign({ sub: "customer@shop.example", exp: 4e9 }, JWT_SECRET, "HS256")
const order = (body: object, status: number) => ({
  method: "POST",
  path: "/orders",
  headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
  body: JSON.stringify({ sku: "tea", quantity: 2, ...body }),
  status
})

export const routes = {
  "empty route": { method: "GET", path: "/health", headers: {}, body: undefined, status: 200 },
  "one SELECT": { method: "GET", path: "/products/tea", headers: {}, body: undefined, status: 200 },
  checkout: order({ shipping: { country: "NL" } }, 201),
  failing: order({}, 500)
}
export type Route = (typeof routes)[keyof typeof routes]
