/** A recorded `Request` or `Response`, whose body is played from a call. */
import type * as Cassette from "../cassette/Cassette.ts"
import * as Head from "./Head.ts"
import * as Message from "./Message.ts"
import type * as Run from "./Run.ts"

type Open = () => Run.Call<any, any>

// Hono's Node adapter swaps this global for a look-alike.
const NativeRequest = Request

// Code that hands a message to the runtime reads its native body, so that too comes from the tape.
const played = (open: Open) => Message.pullThrough(open, () => new ReadableStream())

export const request = (
  head: Pick<Cassette.RequestInput, "method" | "url" | "headers" | "bodiless">,
  run: Run.Run,
  open: Open
): Request => {
  const { method, url } = head
  const headers = Head.toHeaders(head.headers)
  if (!Head.hasBody(method) || head.bodiless) return new NativeRequest(url, { method, headers })
  const native = new NativeRequest(url, { method, headers, body: played(open), duplex: "half" } as RequestInit)
  const copy = (openCopy: Open) => request({ method, url, headers: Head.headersOf(native.headers) }, run, openCopy)
  return Message.tap(native, run, open, copy)
}

/** Without `open` it has no body. */
export const response = (head: Head.ResponseHead, run: Run.Run, open?: Open): Response =>
  open && !Head.isBodiless(head.status)
    ? Message.tap(Head.build(head, played(open)), run, open)
    : Head.build(head, null)
