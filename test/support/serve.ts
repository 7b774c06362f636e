import { serve as serveNode } from "@hono/node-server"
import { once } from "node:events"
import { connect } from "node:net"
import { current } from "./runtimes.ts"

/** Serves `fetch` on a real socket, with the server that this runtime's users would choose. */
export const serve = async (fetch) => {
  const address = { hostname: "127.0.0.1", port: 0 }
  const served = (port, close) => ({ port, url: `http://127.0.0.1:${port}`, close })
  if (current === "bun") {
    const server = Bun.serve({ ...address, fetch, error: () => new Response(null, { status: 500 }) })
    return served(server.port, () => void server.stop(true))
  }
  if (current === "deno") {
    const stop = new AbortController()
    const onError = () => new Response(null, { status: 500 })
    const server = Deno.serve({ ...address, signal: stop.signal, onListen() {}, onError }, fetch)
    return served(server.addr.port, () => stop.abort())
  }
  const server = serveNode({ ...address, fetch })
  await once(server, "listening")
  return served(server.address().port, () => void server.close().closeAllConnections())
}

/** A bare connection, for requests that `fetch` would not send. `received()` is all that has come back so far. */
export const dial = async (port) => {
  const socket = connect(port, "127.0.0.1").setNoDelay()
  const chunks = []
  socket.on("data", (chunk) => chunks.push(chunk)).on("error", () => {})
  const closed = new Promise((resolve) => socket.on("close", resolve))
  await once(socket, "connect")
  return { socket, closed, received: () => Buffer.concat(chunks).toString("latin1") }
}
