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

export const toHeaders = (headers: Cassette.Headers): Array<[string, string]> => {
  const lines: Array<[string, string]> = []
  for (const key of Object.keys(headers)) {
    const name = key === dollar ? "$" : key
    const values = headers[key]!
    if (typeof values === "string") lines.push([name, values])
    else for (const value of values) lines.push([name, value])
  }
  return lines
}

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
  const { status, statusText, url, redirected, rejected } = head
  const isValid = status >= 200 && status <= 599
  const response = new NativeResponse(isBodiless(status) ? null : body, { status: isValid ? status : 599 })
  // Node takes longer to convert a list of headers than to append them.
  const { headers } = response
  for (const line of toHeaders(head.headers)) headers.append(line[0], line[1])
  if (url) Object.defineProperty(response, "url", { value: url })
  if (statusText) Object.defineProperty(response, "statusText", { value: statusText })
  if (redirected) Object.defineProperty(response, "redirected", { value: redirected })
  if (!isValid) Object.defineProperty(response, "status", { value: status })
  if (rejected !== undefined) Object.defineProperty(response, "rejected", { value: rejected })
  return response
}
