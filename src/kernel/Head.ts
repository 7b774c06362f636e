/** The part of a request or response before its body: as a cassette holds it, and as the runtime wants it. */
import type * as Cassette from "../cassette/Cassette.ts"
import * as Json from "../cassette/Json.ts"

// Hono's Node adapter swaps this global for a look-alike.
const NativeResponse = Response

export const hasBody = (method: string): boolean => method !== "GET" && method !== "HEAD"

/** `$` is a valid name, and would make the headers look like a tagged value. */
const dollar = "[$]"

export const headersOf = (headers: Headers): Cassette.Headers => {
  const stored: Record<string, string | Array<string>> = {}
  headers.forEach((value, name) =>
    Json.put(stored, name === "$" ? dollar : name, name === "set-cookie" ? headers.getSetCookie() : value)
  )
  return stored
}

export const toHeaders = (headers: Cassette.Headers): Array<[string, string]> =>
  Object.entries(headers).flatMap(([name, values]) =>
    [values].flat().map((value): [string, string] => [name === dollar ? "$" : name, value])
  )

export interface ResponseHead extends Pick<Cassette.Response, "status" | "headers"> {
  readonly statusText?: string | undefined
  readonly url?: string | undefined
  readonly redirected?: boolean | undefined
  /** Why the live client failed with this response, as one that filters statuses does. */
  readonly rejected?: unknown
  /** The live client handed the body over as it came, without decoding it. */
  readonly compressed?: boolean | undefined
}

export const isBodiless = (status: number): boolean => status === 204 || status === 205 || status === 304

/** A response as `fetch` gives it, with what the constructor leaves out or refuses, such as the status 999. */
export const build = (head: ResponseHead, body: ReadableStream<Uint8Array> | null): Response => {
  const { status, statusText = "", url = "", redirected = false, rejected } = head
  const isValid = status >= 200 && status <= 599
  const init = { status: isValid ? status : 599, headers: toHeaders(head.headers) }
  return Object.defineProperties(new NativeResponse(isBodiless(status) ? null : body, init), {
    url: { value: url },
    redirected: { value: redirected },
    statusText: { value: statusText },
    ...(!isValid && { status: { value: status } }),
    ...(rejected !== undefined && { rejected: { value: rejected } })
  })
}
