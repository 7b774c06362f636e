/** Effect's `HttpClient`, on any live client. */
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Cookies from "effect/http/Cookies"
import * as Headers from "effect/http/Headers"
import * as HttpBody from "effect/http/HttpBody"
import * as HttpClient from "effect/http/HttpClient"
import * as HttpClientError from "effect/http/HttpClientError"
import * as HttpClientRequest from "effect/http/HttpClientRequest"
import * as HttpClientResponse from "effect/http/HttpClientResponse"
import * as UrlParams from "effect/http/UrlParams"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import * as Head from "../kernel/Head.ts"
import type { Operation } from "../kernel/Operation.ts"
import * as Perform from "../kernel/Perform.ts"
import * as Run from "../kernel/Run.ts"
import * as Seam from "../kernel/Seam.ts"
import { Tape } from "../kernel/Tape.ts"
import * as Exchange from "./http/Exchange.ts"
import * as Payload from "./http/Payload.ts"

type Request = HttpClientRequest.HttpClientRequest
type ClientResponse = HttpClientResponse.HttpClientResponse

const urlOf = (request: Request) =>
  request.urlParams.params.length === 0
    ? request.url
    : (Option.getOrUndefined(HttpClientRequest.toUrl(request))?.href ?? request.url)

/** What the live client does to every request, such as adding a base URL. A replay has no live client to ask. */
const Prepare: Operation<Request, Request> = {
  seam: "http",
  name: "prepare",
  role: "lookup",
  describe: (request) => ({ method: request.method, url: urlOf(request), headers: {} }),
  identify: (args) => args,
  value: {
    store: ({ method, url, urlParams, headers }, given) => ({
      method,
      url,
      params: urlParams.params,
      headers: Object.fromEntries(Object.entries(headers).filter(([name, value]) => given.headers[name] !== value))
    }),
    revive: ({ method, url, params, headers }, { hash, body, headers: given }) =>
      HttpClientRequest.makeWith(method, url, UrlParams.make(params), hash, Headers.setAll(given, headers), body)
  }
}

const contentOf = (body: HttpBody.HttpBody) => {
  if (body._tag === "Uint8Array") return body.text ?? body.body
  if (body._tag === "Stream") return Stream.toAsyncIterableWith(body.stream, Fiber.getCurrent()!.context)
  return body._tag === "FormData" ? body.formData : body._tag === "Raw" ? body.body : undefined
}

/** A client that is not built on `fetch` gets a web response around its own. */
const toWeb = (response: ClientResponse): Response =>
  Option.getOrElse(HttpClientResponse.toWeb(response), () => {
    const { status, url, cookies } = response
    const headers = { ...response.headers, "set-cookie": Cookies.toSetCookieHeaders(cookies) }
    const stream = Stream.mapError(response.stream, (error) => error.reason.cause)
    const body = Stream.toReadableStream(stream, { strategy: { highWaterMark: 0 } })
    return Object.assign(Head.build({ status, url, headers }, body), { compressed: "content-encoding" in headers })
  })

const { TransportError, EncodeError, InvalidUrlError, StatusCodeError, DecodeError, EmptyBodyError } = HttpClientError
const reasons = { TransportError, EncodeError, InvalidUrlError, StatusCodeError, DecodeError, EmptyBodyError }

/** A failure other than the plain one that `fetch` has too. */
interface Reason {
  readonly reason: HttpClientError.HttpClientErrorReason["_tag"]
  readonly description?: string
  readonly cause?: unknown
}

const send = (run: Run.Run, live: HttpClient.HttpClient, request: Request) => {
  const payload = Payload.of(run, contentOf(request.body))
  const sent = { method: request.method, url: urlOf(request), headers: request.headers, payload }
  let original: ClientResponse | undefined
  let failure: HttpClientError.HttpClientError | undefined

  const ask = () => {
    const { relay } = payload
    const relayed = relay && relayedBody(request.body as HttpBody.Stream, relay)
    const response = live.postprocess(Effect.succeed(relayed ? HttpClientRequest.setBody(request, relayed) : request))
    return Effect.matchEffect(response, {
      onSuccess: (answer) => Effect.succeed(toWeb((original = answer))),
      onFailure(error) {
        const { _tag: reason, description, cause } = (failure = error).reason
        if (error.response)
          return Effect.succeed(Object.assign(toWeb(error.response), { rejected: { reason, description } }))
        return Effect.fail(reason === "TransportError" && !description ? cause : { reason, description, cause })
      }
    })
  }
  const fail = (error: unknown, response?: ClientResponse) => {
    const isReason = typeof error === "object" && error !== null && "reason" in error && !(error instanceof Error)
    const { reason, ...fields }: Reason = isReason ? (error as Reason) : { reason: "TransportError", cause: error }
    const Class = reasons[reason] as typeof TransportError
    return Effect.fail(
      new HttpClientError.HttpClientError({ reason: new Class({ request, ...fields, ...(response && { response }) }) })
    )
  }
  return Effect.matchEffect(Perform.askEffect(Exchange.ask<unknown>(run, sent), ask), {
    onSuccess(web: Response & Pick<Head.ResponseHead, "rejected">) {
      const isOwn = original && (original.status === 101 || Option.isSome(HttpClientResponse.toWeb(original)))
      const response = isOwn ? original! : HttpClientResponse.fromWeb(request, web)
      return web.rejected ? fail(web.rejected, response) : Effect.succeed(response)
    },
    onFailure: (error) => (failure ? Effect.fail(failure) : fail(error))
  })
}

const relayedBody = (body: HttpBody.Raw | HttpBody.Stream, relay: () => ReadableStream<Uint8Array>) =>
  HttpBody.stream(
    Stream.fromReadableStream({ evaluate: relay, onError: (error) => error }),
    body.contentType,
    body.contentLength
  )

/**
 * Records and replays `HttpClient`. The global `fetch` needs no seam of its own.
 *
 * ```ts
 * export const seams = Seams.make(HttpSeam.make())
 * export const Live = FetchHttpClient.layer
 * ```
 */
export const make = (): Seam.Seam<HttpClient.HttpClient> =>
  Seam.make("http", HttpClient.HttpClient, (live, offline) => {
    const prepare = (request: Request) => Perform.effect(Prepare, request, () => live.preprocess(request))
    const prepareIfRecorded = (request: Request) =>
      Effect.suspend(() => {
        const run = Run.current()
        return run instanceof Tape && run.matcher.entriesOf(Prepare).length > 0
          ? prepare(request)
          : Effect.succeed(request)
      })
    return HttpClient.makeWith(
      Effect.flatMap((request: Request) => {
        const run = Run.current()
        return run ? send(run, live, request) : live.postprocess(Effect.succeed(request))
      }),
      offline ? prepareIfRecorded : live.preprocess === Effect.succeed ? live.preprocess : prepare
    ) as HttpClient.HttpClient
  })
