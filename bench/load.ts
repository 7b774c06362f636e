// Keeps a few connections busy. It runs in the benchmark's own process, never in the server's.
import { connect } from "node:net"
import type { Route } from "./shop.ts"

const connections = 16

export const load = (port: number, { method, path, headers, body = "", status }: Route, requests: number) => {
  const fields = {
    host: "localhost",
    "user-agent": "bench",
    accept: "*/*",
    ...headers,
    ...(body && { "content-length": body.length })
  }
  const head = Object.entries(fields).map(([name, value]) => `${name}: ${value}\r\n`)
  const message = Buffer.from(`${method} ${path} HTTP/1.1\r\n${head.join("")}\r\n${body}`)
  let left = requests

  const client = () =>
    new Promise<void>((resolve, reject) => {
      const socket = connect(port, "127.0.0.1").setNoDelay().setEncoding("latin1")
      let text = ""
      const next = () => (left-- > 0 ? socket.write(message) : (socket.destroy(), resolve()))
      socket.on("connect", next).on("error", reject)
      socket.on("data", (data: string) => {
        text += data
        const length = /content-length: (\d+)/i.exec(text)?.[1]
        const isWhole = length
          ? text.length >= text.indexOf("\r\n\r\n") + 4 + Number(length)
          : text.endsWith("0\r\n\r\n")
        if (!isWhole) return
        if (!text.startsWith(`HTTP/1.1 ${status}`)) return reject(new Error(`${path} answered ${text}`))
        text = ""
        next()
      })
    })
  return Promise.all(Array.from({ length: connections }, client))
}
