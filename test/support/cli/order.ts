// Copied into the shop: sends the order that fails.
import { server } from "./main.ts"

const post = (path, body, headers = {}) =>
  server.fetch(
    new Request(`http://localhost${path}`, {
      method: "POST",
      headers: { "content-type": "application/json", ...headers },
      body: JSON.stringify(body)
    })
  )

const account = { email: "customer@shop.example", password: "correct horse battery" }
await post("/signup", account)
const { token } = await (await post("/login", account)).json()
const headers = { authorization: `Bearer ${token}`, "x-request-id": "order-1" }
await (await post("/orders", { sku: "tea", quantity: 2 }, headers)).text()
await server.close()
process.exit()
