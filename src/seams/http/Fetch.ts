/** The global `fetch`. */
import * as Perform from "../../kernel/Perform.ts"
import * as Run from "../../kernel/Run.ts"
import * as Exchange from "./Exchange.ts"
import * as Payload from "./Payload.ts"

type Fetch = typeof globalThis.fetch

const copyHeaders = (headers: RequestInit["headers"]): Exchange.Sent["headers"] => {
  if (!headers) return undefined
  return Symbol.iterator in headers ? Array.from(headers as Iterable<[string, string]>) : { ...headers }
}

// Not a copy: `init` may be a `Request`, whose fields are getters.
const withBody = (init: RequestInit, body: ReadableStream): RequestInit =>
  new Proxy({}, { get: (_target, key) => (key === "body" ? body : Reflect.get(init, key)) })

const through = async (run: Run.Run, stock: Fetch, input: Parameters<Fetch>[0], init?: RequestInit) => {
  const request = typeof input === "object" && "url" in input ? input : undefined
  const body = init?.body ?? undefined
  const payload =
    body === undefined && request?.body ? Payload.ofCopy(run, request.clone().body!) : Payload.of(run, body)
  const sent: Exchange.Sent = {
    method: init?.method ?? request?.method ?? "GET",
    url: request?.url ?? `${input as string}`,
    headers: copyHeaders(init?.headers ?? request?.headers),
    redirect: init?.redirect ?? request?.redirect ?? "follow",
    payload
  }
  const signal = init?.signal === undefined ? request?.signal : init.signal
  try {
    return await Perform.askPromise(Exchange.ask(run, sent), () =>
      stock(input, payload.relay ? withBody(init!, payload.relay()) : init)
    )
  } finally {
    // The rejection is recorded, as a replay may never see the signal fire. Where it has, the reason is the app's own.
    signal?.throwIfAborted()
  }
}

/** A `fetch` that makes its calls through the current run, and is `stock` outside one. */
export const wrap = (stock: Fetch): Fetch =>
  Object.assign(function fetch(...args: Parameters<Fetch>) {
    const run = Run.current()
    return run ? through(run, stock, ...args) : stock(...args)
  }, stock)
