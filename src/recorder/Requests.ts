/** Gives each request a ledger. One that succeeds pays for little more than that. */
import type * as Cassette from "../cassette/Cassette.ts"
import type { Fetch } from "../kernel/App.ts"
import { Ledger } from "../kernel/Ledger.ts"
import * as Head from "../kernel/Head.ts"
import * as Message from "../kernel/Message.ts"
import * as Run from "../kernel/Run.ts"
import * as Stock from "../kernel/Stock.ts"
import * as Assemble from "./Assemble.ts"
import * as Coding from "./Coding.ts"
import * as Inbound from "./Inbound.ts"
import type { Keeper, Subject } from "./Keeper.ts"
import * as Outbound from "./Outbound.ts"
import type { Sampling } from "./Sampling.ts"
import type { Settings } from "./Settings.ts"

export interface Recording {
  readonly settings: Settings
  readonly sampling: Sampling
  readonly keeper: Keeper
  readonly boot: Ledger
}

/** A streamed response stays on its ledger for this many times `lingerMs`. */
const streamLingers = 60

const idHeader = "x-request-id"

class Exchange implements Subject {
  readonly ledger: Ledger
  readonly request: Request
  readonly chosen: boolean
  status = 500
  duration = 0

  readonly #recording: Recording
  readonly #context: Inbound.ExecutionContext | undefined
  #head: Inbound.RequestHead | undefined
  #response: Response | undefined

  constructor(recording: Recording, request: Request, chosen: boolean, context: Inbound.ExecutionContext | undefined) {
    this.#recording = recording
    this.#context = context
    this.request = request
    this.chosen = chosen
    this.ledger = new Ledger(recording.boot, recording.settings)
    this.ledger.origin = this
  }

  route(): string {
    const { method, url } = this.#head ?? this.request
    // Without a route, paths with ids in them must still count as one.
    return `${method} ${this.ledger.framework?.route()?.route ?? new URL(url).pathname.replace(/[^/]*\d[^/]*/g, ":id")}`
  }

  givenId(): string | null | undefined {
    const given = this.#head ? (this.#head.headers[idHeader] as string) : this.request.headers.get(idHeader)
    return given || this.#response?.headers.get(idHeader)
  }

  threw(error: unknown): never {
    const { keeper } = this.#recording
    this.duration = this.ledger.elapsed()
    this.ledger.fail(error)
    keeper.guard(() => (keeper.decide(this) === "yes" ? this.#keep() : this.ledger.discard()))
    throw error
  }

  responded(response: Response): Response | Promise<Response> {
    // A WebSocket upgrade on Bun gives no response.
    if (!response) return response
    if (!Coding.isStale(response, this.ledger)) return this.#send(response)
    return Promise.resolve(this.#send(response)).then(Coding.drop)
  }

  #send(response: Response): Response | Promise<Response> {
    const { ledger } = this
    const { keeper } = this.#recording
    ledger.responded = true
    this.#response = response
    this.status = response.status
    this.duration = ledger.elapsed()
    if (keeper.mayKeep(this) || ledger.busy || ledger.streaming) {
      return keeper.guard(() => this.#consider(response)) ?? response
    }
    ledger.discard()
    return response
  }

  #consider(response: Response): Response | Promise<Response> {
    const { ledger } = this
    const decision = this.#recording.keeper.decide(this)
    if (decision === "throttled" || (decision === "no" && !ledger.streaming && !ledger.busy)) {
      ledger.discard()
      return response
    }
    const copy = new Outbound.Copy(response, this.#recording.settings.maxBodyBytes - ledger.bodyBytes)
    if (decision === "yes") {
      this.#keep(copy)
      return Outbound.capture(response, ledger, copy).catch(() => (copy.end("cut"), response))
    }
    this.#awaitLateFailure(copy)
    if (ledger.streaming) return Outbound.relay(response, ledger, copy)
    copy.end("cut")
    return response
  }

  /** The run is not kept, but its work goes on and may still fail. Nothing holds the ledger except that work. */
  #awaitLateFailure(copy: Outbound.Copy) {
    const { ledger } = this
    const { keeper, settings } = this.#recording
    this.#head = Inbound.headOf(this.request)
    ledger.deadline = this.duration + settings.lingerMs * streamLingers
    void copy.ended.then(() => ledger.failure ?? (ledger.deadline = ledger.elapsed() + settings.lingerMs))
    ledger.onFailure = () => keeper.guard(() => !ledger.closed && keeper.decide(this) === "yes" && this.#keep(copy))
  }

  #keep(copy?: Outbound.Copy) {
    const { ledger } = this
    const { keeper, settings } = this.#recording
    const head = (this.#head ??= Inbound.headOf(this.request))
    const taken = Head.hasBody(head.method) && Inbound.takenBody(this.request)
    if (taken) ledger.omit(taken)
    const input: Cassette.RequestInput = {
      kind: "request",
      ...head,
      ...ledger.framework?.route(),
      ...(this.#context && { waitUntil: true })
    }
    const cancel = copy && Stock.after(settings.lingerMs * streamLingers, () => copy.end("cut"), { unref: true })
    const outcome = () => {
      const response = copy?.toResponse()
      if (response?.partial === "cut") ledger.omit(cutResponse(copy!.overflowed))
      return { ...(response && { response }), ...Assemble.errorOutcome(ledger) }
    }
    const written = keeper.keep(
      ledger,
      { id: ledger.id, input, duration: this.duration, outcome },
      copy?.ended.then(cancel)
    )
    this.#context?.waitUntil(written)
  }
}

const cutResponse = (overflowed: boolean): Cassette.Omission => ({
  what: "The rest of the response's body",
  ...(overflowed
    ? { why: "it passed the limit for bodies", fix: "Raise maxBodyBytes (CASSETTE_MAX_BODY_BYTES)." }
    : { why: "it was sent before the run failed, or was still being sent when the recording ended" })
})

export const wrap =
  (recording: Recording, handler: Fetch): Fetch =>
  (request, env, given) => {
    const choice = recording.sampling.enter(request)
    if (choice === undefined) return handler(request, env, given)

    const context = typeof given?.waitUntil === "function" ? (given as Inbound.ExecutionContext) : undefined
    const exchange = new Exchange(recording, request, choice === "keep", context)
    const { ledger } = exchange
    Inbound.watch(request, ledger)
    if (Head.hasBody(request.method)) Message.tap(request, ledger, Inbound.openBody(ledger))

    let result: Response | Promise<Response>
    try {
      result = Run.within(ledger, handler, request, env, context ? Inbound.holding(context, ledger) : given)
    } catch (error) {
      return exchange.threw(error)
    }
    return result instanceof Promise
      ? result.then(
          (response) => exchange.responded(response),
          (error) => exchange.threw(error)
        )
      : exchange.responded(result)
  }
