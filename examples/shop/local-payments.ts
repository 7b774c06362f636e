import { Effect } from "effect"
import { once } from "node:events"
import { createServer } from "node:http"
import type { AddressInfo } from "node:net"

/** A payment provider that accepts every charge. Gives its URL. */
export const localPayments = Effect.gen(function* () {
  let charges = 0
  const server = createServer((request, response) => {
    response.setHeader("content-type", "application/json")
    request.resume().on("end", () => response.end(JSON.stringify({ id: `ch_${++charges}` })))
  })
  yield* Effect.addFinalizer(() => Effect.sync(() => server.close().closeAllConnections()))
  yield* Effect.promise(() => once(server.listen(0, "127.0.0.1"), "listening"))
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`
})
