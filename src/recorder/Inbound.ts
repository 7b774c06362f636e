/** The request as the handler meets it, in a recording and in a replay alike. Nothing is read until the handler asks. */
import type * as Cassette from "../cassette/Cassette.ts"
import * as Callbacks from "../kernel/Callbacks.ts"
import * as Head from "../kernel/Head.ts"
import * as Message from "../kernel/Message.ts"
import { once } from "../kernel/Once.ts"
import type { Operation } from "../kernel/Operation.ts"
import type * as Run from "../kernel/Run.ts"
import { shadowing } from "../kernel/Shadow.ts"

/** A cassette shows this entry's stream as `input.body`. */
export const RequestBody: Operation<void> = { seam: "request", name: "body", role: "optional" }
const Abort: Operation<void, unknown> = { seam: "request", name: "abort", role: "event" }

export type RequestHead = Pick<Cassette.RequestInput, "method" | "url" | "headers" | "bodiless">

interface Watch {
  readonly run: Run.Run
  readonly stock: object
  signal?: AbortSignal
  headers?: Headers
  /** The headers as they arrived, once the handler is about to change them. */
  arrived?: Cassette.Headers
}

const WatchKey = Symbol("effect-cassette/Watch")
type Watched<A> = A & { [WatchKey]: Watch }

const beforeChange = (method: "set" | "append" | "delete") =>
  function (this: Watched<Headers>, ...args: Array<string>) {
    this[WatchKey].arrived ??= Head.headersOf(this)
    return Reflect.apply(Object.getPrototypeOf(Object.getPrototypeOf(this))[method], this, args)
  }

const shadowHeaders = shadowing({
  set: beforeChange("set"),
  append: beforeChange("append"),
  delete: beforeChange("delete")
})

const shadowRequest = shadowing({
  get headers() {
    const watch = (this as Watched<Request>)[WatchKey]
    if (watch.headers === undefined) {
      const headers: Watched<Headers> = Reflect.get(watch.stock, "headers", this)
      if (!(WatchKey in headers)) shadowHeaders(headers)
      headers[WatchKey] = watch
      watch.headers = headers
    }
    return watch.headers
  },
  // A client that hangs up is an answer like any other: it has its place in the order.
  get signal() {
    const watch = (this as Watched<Request>)[WatchKey]
    if (watch.signal === undefined) {
      const controller = new AbortController()
      Callbacks.listen(
        watch.run,
        watch.run.begin(Abort, undefined),
        (aborted) => {
          const signal: AbortSignal = Reflect.get(watch.stock, "signal", this)
          if (signal.aborted) aborted(signal.reason)
          else signal.addEventListener("abort", () => aborted(signal.reason), { once: true })
        },
        (reason) => controller.abort(reason)
      )
      watch.signal = controller.signal
    }
    return watch.signal
  }
})

export const watch = (request: Request, run: Run.Run): void => {
  const before = (request as Partial<Watched<Request>>)[WatchKey]
  ;(request as Watched<Request>)[WatchKey] = { run, stock: before?.stock ?? shadowRequest(request) }
}

export const openBody = (run: Run.Run): (() => Run.Call) => once(() => run.begin(RequestBody, undefined))

/** Bun and Deno forget a request once it is answered, so this must be called before then. */
export const headOf = (request: Request): RequestHead => ({
  method: request.method,
  url: request.url,
  headers: (request as Watched<Request>)[WatchKey].arrived ?? Head.headersOf(request.headers),
  ...(Head.hasBody(request.method) && Message.nativeBody(request).body === null && { bodiless: true })
})

/** Set when the runtime took the body without going through any of its readers. */
export const takenBody = (request: Request): Cassette.Omission | undefined => {
  const { used, seen } = Message.nativeBody(request)
  if (!used || seen) return undefined
  return {
    what: "The request's body",
    why: "`new Request(request)` took it where no recorder can see",
    fix: 'Write `new Request(request, { body: request.body, duplex: "half" })`.',
    fatal: true
  }
}

export interface ExecutionContext {
  waitUntil(work: Promise<unknown>): void
}

/** The same execution context, whose `waitUntil` also keeps the run open. */
export const holding = (context: ExecutionContext, run: Run.Run): ExecutionContext =>
  new Proxy(context, {
    get(target, key) {
      const member = Reflect.get(target, key)
      if (key !== "waitUntil") return typeof member === "function" ? member.bind(target) : member
      return (work: Promise<unknown>) => {
        run.hold(Promise.resolve(work))
        target.waitUntil(work)
      }
    }
  })
