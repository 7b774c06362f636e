import { once } from "node:events"
import { createServer } from "node:http"
import { buffer } from "node:stream/consumers"
import { gzipSync } from "node:zlib"

export const utf16 = Buffer.from("\uFEFFcafé", "utf16le")
export const spaced = '{ "b" :1.0,\t"a":  "\\u00e9" }\r\n'

const routes = {
  "/spaced": (response) => response.writeHead(200, { "content-type": "application/json" }).end(spaced),
  "/gzip": (response) => response.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync("unzipped once")),
  "/utf16": (response) => response.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync(utf16)),
  "/file.gz": (response) => response.end(Buffer.from([0x1f, 0x8b, 8, 0, 0xff, 0xfe])),
  "/head": (response) => response.writeHead(200, { "content-length": 1234, "content-encoding": "gzip" }).end(),
  "/cookies": (response) =>
    response.writeHead(200, { "set-cookie": ["a=1; Expires=Wed, 21 Oct 2099 07:28:00 GMT", "b=2"] }).end("ok"),
  "/redirect": (response) => response.writeHead(303, { location: "/echo?id=7" }).end(),
  "/status": (response, url) => response.writeHead(Number(url.searchParams.get("is"))).end(),
  "/bytes": (response, url) => response.end("some text ".repeat(Number(url.searchParams.get("size")) / 10)),
  "/login": (response) =>
    response.writeHead(200, { "content-type": "application/json" }).end('{"access_token":"q8Zr4mVx2Lp9Tk7Wb3Nc6Hd1"}'),
  "/hang": () => {},
  "/reset": (response) => response.destroy(),
  "/torn": (response) =>
    response.writeHead(200, { "content-length": 99 }).write("a", () => setTimeout(() => response.destroy(), 20)),
  "/events"(response, url) {
    let sent = 0
    response.writeHead(200, { "content-type": "text/event-stream" })
    const timer = setInterval(
      () =>
        sent === Number(url.searchParams.get("count") ?? -1) ? response.end() : response.write(`data: ${++sent}\n\n`),
      15
    )
    response.on("close", () => clearInterval(timer))
  },
  "/v1/chat/completions"(response) {
    const event = (content) => `data: ${JSON.stringify({ choices: [{ index: 0, delta: { content } }] })}\n\n`
    response.writeHead(200, { "content-type": "text/event-stream" }).write(event("Hel"))
    setTimeout(() => response.end(`${event("lo")}data: [DONE]\n\n`), 10)
  }
}

/** A loopback server. A path without a route answers with what it received, and with `state.value`. */
export const upstream = async () => {
  const received = []
  const state = { value: 0 }
  const server = createServer(async (request, response) => {
    const url = new URL(request.url, "http://127.0.0.1")
    const { method, headers } = request
    const body = String(await buffer(request).catch(() => ""))
    received.push({ method, path: request.url, headers, body })
    if (url.pathname in routes) return routes[url.pathname](response, url)
    if (method === "PUT") state.value++
    const echo = { method, path: request.url, size: body.length, tag: headers["x-tag"], value: state.value }
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(echo))
  })
  await once(server.listen(0, "127.0.0.1").unref(), "listening")
  const close = () => {
    server.closeAllConnections()
    server.close()
  }
  return { url: `http://127.0.0.1:${server.address().port}`, received, state, close }
}
