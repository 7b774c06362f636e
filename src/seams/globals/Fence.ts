/** Blocks the sockets that a replay opens or writes to behind the seams' back. */
import type { Socket } from "node:net"
import * as Run from "../../kernel/Run.ts"
import { type Tape, Unrecorded } from "../../kernel/Tape.ts"
import * as Patch from "./Patch.ts"

/** Notes the miss itself, because no fallback may answer it. Returns nothing outside a replay. */
export const breach = (name: string, target: unknown): Unrecorded | undefined => {
  const run = Run.current()
  if (!run?.offline) return undefined
  const { misses, sequencer } = run as Tape
  const address = addressOf(target)
  misses.push({
    call: { seam: "fence", op: name, args: address },
    operation: { seam: "fence", name },
    why: "new",
    after: sequencer.order,
    at: sequencer.now,
    felt: true
  })
  return new Unrecorded({ message: `A replay may not reach ${address} (${name}). Put that client behind a seam.` })
}

/** No more than the host and port, since the rest of a URL can hold a real secret. */
const addressOf = (target: any): string => {
  if (Array.isArray(target)) return addressOf(target[0])
  if (typeof target === "number") return `port ${target}`
  const text = target?.url ?? target
  const { host, hostname, port, path, unix } = (typeof text === "string" ? URL.parse(text) : target) ?? {}
  return port ? `${hostname ?? host ?? "localhost"}:${port}` : (hostname ?? host ?? path ?? unix ?? "a socket")
}

const throwing = (target: unknown, key: string, name: string, pick = (args: Array<any>, _self: any) => args[0]) =>
  Patch.replace(
    target,
    key,
    (stock) =>
      function blocked(...args) {
        const error = breach(name, pick(args, this))
        if (error) throw error
        return new.target ? Reflect.construct(stock, args, new.target) : stock.apply(this, args)
      }
  )

const rejecting = (target: unknown, key: string, name: string) =>
  Patch.replace(
    target,
    key,
    (stock) =>
      function (...args) {
        const error = breach(name, args[0])
        return error ? Promise.reject(error) : stock.apply(this, args)
      }
  )

/** Fails like a refused connection: later, and through the socket. */
const connect = (stock: Patch.Fn) =>
  function (this: Socket, ...args: Array<unknown>) {
    const error = breach("connect", args)
    if (error === undefined) return stock.apply(this, args)
    process.nextTick(() => this.destroy(error))
    // Writes wait for a socket that is connecting.
    return Object.assign(this, { connecting: true })
  }

/** For a connection that a pool has kept alive. Pipes and a server's own sockets are left alone. */
const write = (stock: Patch.Fn) =>
  function (this: Socket & { server?: unknown }, ...args: Array<any>) {
    const isOutbound = Run.current()?.offline && !this.server && !this.connecting && this.remotePort !== undefined
    if (!isOutbound) return stock.apply(this, args)
    args.at(-1)(breach("write", { host: this.remoteAddress, port: this.remotePort }))
  }

/** Bun has an `undici` of its own, which goes past `node:net`. Its named exports are fixed on first import. */
export const undiciOnBun = (): Array<Patch.Patch> =>
  ["fetch", "request"].flatMap((key) => rejecting(Patch.host.Bun && process.getBuiltinModule("undici"), key, "undici"))

export const patches = (): Array<Patch.Patch> => {
  const { Bun, Deno } = Patch.host
  const socket = process.getBuiltinModule("node:net").Socket.prototype
  const datagram = process.getBuiltinModule("node:dgram").Socket.prototype
  // An open HTTP/2 session writes natively, and its class is private.
  process.getBuiltinModule("node:diagnostics_channel").subscribe("http2.client.stream.created", ({ stream }: any) => {
    const error = breach("http2", stream.session?.originSet?.[0])
    if (error) stream.session.destroy(error)
  })
  return [
    Patch.replace(socket, "connect", connect),
    Patch.replace(socket, "_write", write),
    Patch.replace(socket, "_writev", write),
    throwing(datagram, "send", "datagram", () => undefined),
    throwing(globalThis, "WebSocket", "WebSocket"),
    ["connect", "udpSocket"].map((key) => rejecting(Bun, key, `Bun.${key}`)),
    ["connect", "connectTls", "connectQuic"].map((key) => rejecting(Deno, key, `Deno.${key}`))
  ].flat(2)
}
