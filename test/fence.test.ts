import { Seams } from "effect-cassette"
import assert from "node:assert/strict"
import dgram from "node:dgram"
import { once } from "node:events"
import net from "node:net"
import { test } from "node:test"
import { close, ways } from "./support/globals/ways.ts"
import { assertVerdict, record, replay, routes } from "./support/harness.ts"
import { current } from "./support/runtimes.ts"

/** Counts whatever reaches a port, by TCP or UDP. It answers plain HTTP, and keeps the connection. */
const withServer = async (use) => {
  const sockets = []
  const seen = { hits: 0 }
  const tcp = net.createServer((socket) => {
    sockets.push(socket.on("error", () => {}))
    socket.on("data", (data) => {
      seen.hits++
      if (/^GET(?![^]*upgrade)/i.test(data)) socket.write("HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok")
      else socket.destroy()
    })
    seen.hits++
  })
  await once(tcp.listen(0, "127.0.0.1"), "listening")
  const { port } = tcp.address()
  const udp = dgram.createSocket("udp4").on("message", () => seen.hits++)
  await once(udp.bind(port, "127.0.0.1"), "listening")
  try {
    await use(port, seen)
  } finally {
    close()
    for (const socket of sockets) socket.destroy()
    tcp.close()
    udp.close()
  }
}

const swallowing = (work) =>
  routes((app) =>
    app.get("/", async (c) => {
      try {
        await work()
      } catch {}
      return c.text("ok")
    })
  )

const settle = () => new Promise((wake) => setTimeout(wake, 20))

// These need the preload, and are tested with it.
const native = { node: [], bun: ["a saved fetch", "undici", "undici's fetch"], deno: ["a saved fetch"] }[current]

for (const [name, reach] of Object.entries(ways).filter(([way]) => !native.includes(way))) {
  test(`${name} is blocked and reported on replay, before and after it was used live`, () =>
    withServer(async (port, seen) => {
      const { cassette } = await record(swallowing(() => {}))
      const app = swallowing(() => reach(port))
      for (let round = 0; round < 2; round++) {
        seen.hits = 0
        const replayed = await replay(app, cassette)
        await settle()
        assertVerdict(replayed, "diverged")
        assert.match(replayed.report.differences[0].call, /^fence\./)
        assert.equal(seen.hits, 0)
        await reach(port).catch(() => {})
        await settle()
        assert.ok(seen.hits > 0, "It does not reach the server after the replay either")
      }
    }))
}

test("with the globals off, fetch is live in a recording and fenced on replay, and its query stays out of the report", () =>
  withServer(async (port, seen) => {
    const seams = Seams.without(Seams.make(), "globals")
    const app = swallowing(async () => (await fetch(`http://127.0.0.1:${port}/?key=in-the-source`)).text())
    const { cassette } = await record(app, { seams })
    assert.deepEqual(cassette.ledger, [])
    const before = seen.hits
    const replayed = await replay(app, cassette, { seams })
    assertVerdict(replayed, "diverged")
    assert.equal(replayed.report.differences[0].call, `fence.fetch "127.0.0.1:${port}"`)
    assert.equal(seen.hits, before)
  }))

test("code outside the replay connects while it runs", () =>
  withServer(async (port, seen) => {
    const { cassette } = await record(swallowing(() => {}))
    const [started, finished] = [Promise.withResolvers(), Promise.withResolvers()]
    const replaying = replay(
      swallowing(() => (started.resolve(), finished.promise)),
      cassette
    )
    await started.promise
    finished.resolve(await ways["node:http"](port))
    assertVerdict(await replaying, "reproduced")
    assert.ok(seen.hits > 0)
  }))
