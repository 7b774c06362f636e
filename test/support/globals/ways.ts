/** Every way out that the fence was measured against. Each one aims at the test's own server. */
import dgram from "node:dgram"
import { once } from "node:events"
import http from "node:http"
import http2 from "node:http2"
import https from "node:https"
import net from "node:net"
import tls from "node:tls"
import * as undici from "undici"

const host = "127.0.0.1"
const savedFetch = fetch
const agent = new http.Agent({ keepAlive: true })
const used = async (socket, event) => (await once(socket, event), void socket.destroy())
const got = async (request) => once((await once(request, "response"))[0].resume(), "end")

export const close = () => agent.destroy()

export const ways = {
  "node:net": (port) => used(net.connect(port, host), "connect"),
  "node:tls": (port) => used(tls.connect({ port, host }), "secureConnect"),
  "node:http": (port) => got(http.get({ port, host, agent: false })),
  "node:http, kept alive": (port) => got(http.get({ port, host, agent })),
  "node:https": (port) => got(https.get({ port, host })),
  "node:http2": (port) =>
    used(
      http2.connect(`http://${host}:${port}`).on("error", () => {}),
      "connect"
    ),
  async "node:dgram"(port) {
    const socket = dgram.createSocket("udp4")
    try {
      await once(socket.bind(0, host), "listening")
      await new Promise((sent) => socket.send("a", port, host, sent))
    } finally {
      socket.close()
    }
  },
  undici: async (port) => (await undici.request(`http://${host}:${port}`)).body.text(),
  "undici's fetch": async (port) => (await undici.fetch(`http://${host}:${port}`)).text(),
  "a saved fetch": async (port) => (await savedFetch(`http://${host}:${port}`)).text(),
  WebSocket: (port) => new Promise((ended) => (new WebSocket(`ws://${host}:${port}`).onerror = ended)),
  ...(globalThis.Bun && {
    "Bun.connect": async (port) => (await Bun.connect({ hostname: host, port, socket: { data() {} } })).end()
  }),
  ...(globalThis.Deno && { "Deno.connect": async (port) => (await Deno.connect({ hostname: host, port })).close() })
}
