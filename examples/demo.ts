// Starts the shop, sends an order that fails, stops everything, and replays the cassette.
import { spawn, spawnSync } from "node:child_process"
import { once } from "node:events"
import { createInterface } from "node:readline"

const id = `demo-${Date.now().toString(36)}`
const step = (text: string) => console.log(`\n# ${text}`)

step("Starting the shop, with an embedded database and a local payment provider")
const shop = spawn(process.execPath, ["examples/shop/bun.ts"], { env: { ...process.env, PORT: "0" } })
const stopped = once(shop, "close")
let errors = ""
shop.stderr.on("data", (text) => (errors += text))

try {
  const started = once(createInterface(shop.stdout), "line")
  const [line] = await Promise.race([started, stopped.then(() => [""])])
  const url = /http:\S+/.exec(line)?.[0]
  if (!url) throw new Error(`The shop did not start.\n${errors}`)

  const post = async (path: string, body: unknown, headers = {}) => {
    const response = await fetch(url + path, {
      method: "POST",
      headers: { "content-type": "application/json", ...headers },
      body: JSON.stringify(body)
    })
    console.log(`POST ${path} → ${response.status}`)
    return response
  }

  step("Signing up, logging in, and ordering without a shipping address")
  const account = { email: "customer@shop.example", password: "correct horse battery" }
  await post("/signup", account)
  const { token } = await (await post("/login", account)).json()
  await post("/orders", { sku: "tea", quantity: 2 }, { authorization: `Bearer ${token}`, "x-request-id": id })
} finally {
  shop.kill("SIGINT")
  await stopped
}

step("The shop, its database and its provider are gone. Replaying the failure from its cassette\n")
const replay = ["src/cli/main.ts", "replay", id, "--config", "examples/shop/cassette.config.ts"]
process.exitCode = spawnSync(process.execPath, replay, { stdio: "inherit" }).status ?? 1

step("To run it again, or to see its calls:")
console.log(`npm run cassette -- replay ${id}\nnpm run cassette -- show ${id}`)
