/** A library that saves its references at import. Run it with the preload. */
import { randomBytes, scrypt } from "node:crypto"
import { createRequire } from "node:module"
import { promisify } from "node:util"
import { request } from "undici"
import { record, replay, routes } from "../harness.ts"
import { serve } from "../serve.ts"

const saved = { fetch, now: Date.now, random: Math.random, scrypt: promisify(scrypt) }
const required = createRequire(import.meta.url)("crypto")

let calls = 0
const { url, close } = await serve(() => new Response(String(++calls)))
const app = (extra) =>
  routes((hono) =>
    hono.get("/", async (c) => {
      await extra?.().catch(() => {})
      const hash = await saved.scrypt("password", randomBytes(16), 16, { N: 16 })
      const text = await (await saved.fetch(url)).text()
      return c.json([saved.now(), saved.random(), hash.toString("hex"), required.randomUUID(), text])
    })
  )
const { cassette } = await record(app())
const verdicts = []
for (const extra of [undefined, () => request(url)]) verdicts.push((await replay(app(extra), cassette)).report.verdict)
console.log(JSON.stringify({ verdicts, calls }))
close()
