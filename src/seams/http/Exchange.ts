/** The one operation behind `fetch` and `HttpClient`, so that an entry made for one answers the other. */
import * as Exit from "effect/Exit"
import type * as Cassette from "../../cassette/Cassette.ts"
import type * as Json from "../../cassette/Json.ts"
import * as Value from "../../cassette/Value.ts"
import * as Head from "../../kernel/Head.ts"
import * as Message from "../../kernel/Message.ts"
import * as Misses from "../../kernel/Misses.ts"
import type { Operation } from "../../kernel/Operation.ts"
import type * as Perform from "../../kernel/Perform.ts"
import * as Played from "../../kernel/Played.ts"
import * as Run from "../../kernel/Run.ts"
import * as Stock from "../../kernel/Stock.ts"
import { Tape } from "../../kernel/Tape.ts"
import * as Identity from "./Identity.ts"
import * as Payload from "./Payload.ts"

export interface Sent {
  readonly method: string
  readonly url: string
  /** A copy, which the app cannot change. */
  readonly headers: ConstructorParameters<typeof Headers>[0]
  readonly payload: Payload.Payload
  /** By default, only what another tool recorded hop by hop is followed on replay. */
  readonly redirect?: RequestInit["redirect"]
}

/** A replayed call asks twice in a row: for its request, and for its response. */
let latest = { url: "", stored: "" }

const storedUrl = (url: string) => {
  if (url !== latest.url) latest = { url, stored: URL.parse(url)?.href.split("#", 1)[0] ?? url }
  return latest.stored
}

const storedHeaders = ({ headers, payload: { type } }: Sent): Cassette.Headers => {
  try {
    const stored = Head.headersOf(new Headers(headers))
    return type ? { "content-type": type, ...stored } : stored
  } catch {
    // The call is rejected for the same reason.
    return {}
  }
}

const redirects = new Set([301, 302, 303, 307, 308])
const isRedirect = (status: number) => redirects.has(status)

// Only Bun lets the app change the headers of a fetched response.
const headersAreMutable = Stock.runtime.startsWith("bun")

export const Request: Operation<Sent, Response | Head.ResponseHead> = {
  seam: "http",
  name: "request",
  identify: Identity.identify,
  describe: (sent) =>
    new Value.Deferred(() => {
      const headers = storedHeaders(sent)
      const body = Run.quietly(() => sent.payload.describe(headers["content-type"]))
      return { method: sent.method.toUpperCase(), url: storedUrl(sent.url), headers, ...body } as Json.Json
    }),
  value: {
    store(response: Response & Pick<Head.ResponseHead, "rejected" | "compressed">, sent) {
      const headers = headersAreMutable ? new Headers(response.headers) : undefined
      return Value.later(() => {
        const { status, statusText, url, redirected, rejected, compressed } = response
        return {
          status,
          ...(statusText && { statusText }),
          headers: Head.headersOf(headers ?? response.headers),
          ...(url && url !== storedUrl(sent.url) && { url }),
          ...((redirected || isRedirect(status)) && { redirected }),
          ...(rejected !== undefined && { rejected }),
          ...(compressed && { compressed })
        }
      })
    },
    revive: (head, sent) => ({ url: storedUrl(sent.url), ...head })
  }
}

/** The request that `fetch` would make next. */
const nextHop = (sent: Sent, head: Head.ResponseHead, run: Run.Run): Sent | undefined => {
  const {
    status,
    redirected,
    headers: { location }
  } = head
  const follows = sent.redirect ? sent.redirect !== "manual" : redirected === undefined
  const url = follows && isRedirect(status) && typeof location === "string" && URL.parse(location, sent.url)?.href
  if (!url) return undefined
  const method = sent.method.toUpperCase()
  if (status === 303 ? method === "HEAD" : status > 303 || method !== "POST") return { ...sent, url }
  const headers = Array.from(new Headers(sent.headers)).filter(([name]) => !name.startsWith("content-"))
  return { ...sent, method: "GET", url, headers, payload: Payload.of(run, undefined) }
}

/** How much of a streamed upload the recording sent, if it was not all of it. */
const unfinished = (tape: Tape, sent: Sent) => {
  const url = storedUrl(sent.url)
  const recorded = tape.matcher
    .entriesOf(Request)
    .find((entry) => (entry.args as Json.JsonObject)["url"] === url && !tape.matcher.isTaken(entry))
  return (recorded?.args as { unfinished?: number } | undefined)?.unfinished
}

const maxHops = 20

/** The runs that want to know of each live response, with the call that its body belongs to. */
export const watchers: WeakMap<Run.Run, Array<readonly [Response, Run.Call<any, any>]>> = new WeakMap()

/** Makes the call through `run`. The response's body belongs to the same call, and is read only as the app reads it. */
export const ask =
  <E>(run: Run.Run, first: Sent): Perform.Ask<Response, E> =>
  (live, deliver) => {
    let cancel: Run.Cancel
    const start = (sent: Sent, hops: number) => {
      const call = run.begin<Sent, Response | Head.ResponseHead, E>(Request, sent)
      const unasked: typeof live = (done) =>
        done(Exit.die(new TypeError(`The redirect to ${sent.url} is not recorded.`)))
      cancel = call.answer(hops === 0 ? live : unasked, (exit) => {
        if (exit._tag === "Failure") return deliver(exit as Exit.Exit<never, E>)
        const head = exit.value
        if ("json" in head) {
          watchers.get(run)?.push([head, call])
          return deliver(Exit.succeed(Message.tap(head, run, () => call)))
        }
        // The recording followed a redirect that this call would have stopped at, so it holds no answer for it.
        if (head.redirected && sent.redirect && sent.redirect !== "follow" && run instanceof Tape) {
          const miss = Misses.describe(run, Request, Misses.made(Request, sent), "new", sent)
          return void (cancel = Misses.failing<Response, E>(run, miss).answer(live, deliver))
        }
        const next = nextHop(sent, head, run)
        if (next && hops < maxHops && sent.redirect !== "error") return start(next, hops + 1)
        if (next)
          return deliver(Exit.fail(new TypeError("fetch failed", { cause: new Error("unexpected redirect") }) as E))
        const open = sent.method.toUpperCase() === "HEAD" ? undefined : () => call
        deliver(Exit.succeed(Played.response(hops > 0 ? { ...head, redirected: true } : head, run, open)))
      })
    }

    // A recording sends at once and copies the body on its way. A replay needs the body to find the answer.
    const { read, relay } = first.payload
    if (read && run instanceof Tape) {
      let cancelled = false
      cancel = () => {
        if (!cancelled) deliver(Exit.interrupt())
        cancelled = true
      }
      run.hold(read(relay && unfinished(run, first)).then(() => cancelled || start(first, 0)))
    } else {
      if (read && !relay) run.hold(read())
      start(first, 0)
    }
    return () => cancel()
  }
