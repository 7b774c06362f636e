/** The response of a run that is kept, copied as the client receives it. */
import { Buffer } from "node:buffer"
import * as Body from "../cassette/Body.ts"
import type * as Cassette from "../cassette/Cassette.ts"
import * as Callbacks from "../kernel/Callbacks.ts"
import * as Head from "../kernel/Head.ts"
import * as Message from "../kernel/Message.ts"
import type { Operation } from "../kernel/Operation.ts"
import * as Run from "../kernel/Run.ts"
import * as Stock from "../kernel/Stock.ts"

const HangUp: Operation<void, unknown> = { seam: "response", name: "cancel", role: "event" }

export class Copy {
  readonly status: number
  readonly headers: Cassette.Headers
  readonly ended: Promise<void>
  readonly limit: number
  size = 0
  /** The body passed its limit. */
  overflowed = false
  readonly #chunks: Array<Uint8Array> = []
  #partial: Cassette.Response["partial"] | null = null
  #resolve!: () => void

  constructor(response: Response, limit: number) {
    this.status = response.status
    this.headers = Head.headersOf(response.headers)
    this.limit = Math.max(0, limit)
    this.ended = new Promise((resolve) => (this.#resolve = resolve))
  }

  get isOpen(): boolean {
    return this.#partial === null
  }

  append(chunk: Uint8Array | string): void {
    if (!this.isOpen) return
    const room = this.limit - this.size
    const bytes = Buffer.from(chunk.length > room ? chunk.slice(0, room + 1) : chunk)
    this.#chunks.push(bytes.length > room ? bytes.subarray(0, room) : bytes)
    this.size += Math.min(bytes.length, room)
    this.overflowed = bytes.length > room
    if (this.overflowed) this.end("cut")
  }

  end(partial?: Cassette.Response["partial"]): void {
    if (!this.isOpen) return
    this.#partial = partial
    this.#resolve()
  }

  toResponse(): Cassette.Response {
    const partial = this.isOpen ? "cut" : this.#partial
    const body = Body.encode(this.#chunks.length === 1 ? this.#chunks[0]! : Buffer.concat(this.#chunks))
    return { status: this.status, headers: this.headers, body, ...(partial && { partial }) }
  }
}

export interface Source {
  /** The next chunk, which is also copied. */
  read(): Promise<Uint8Array | undefined>
  hangUp(reason: unknown): void
}

/** The body of `response` as its client meets it, if it has one. */
export const source = (response: Response, run: Run.Run, copy: Copy): Source | undefined => {
  // An upgrade has no body, and cannot be built anew.
  const reader = response.status < 200 ? undefined : response.body?.getReader()
  if (reader === undefined) {
    copy.end()
    return undefined
  }
  let hangUp: ((reason: unknown) => void) | undefined
  let hasHungUp = false
  Callbacks.listen(
    run,
    run.begin(HangUp, undefined),
    (happened) => (hangUp = happened),
    (reason) => {
      copy.end("aborted")
      reader.cancel(reason).catch(() => {})
    }
  )
  return {
    async read() {
      try {
        const { done, value } = await Run.within(run, () => reader.read())
        if (hasHungUp) return undefined
        if (done) copy.end()
        else copy.append(value)
        return value
      } catch (error) {
        run.fail(error)
        copy.end()
        throw error
      }
    },
    hangUp(reason) {
      hasHungUp = true
      hangUp?.(reason)
    }
  }
}

/** Gives the response to send in place of `response`, which fills `copy` as it is read. */
export const relay = (response: Response, run: Run.Run, copy: Copy): Response => {
  const from = source(response, run, copy)
  if (from === undefined) return response
  const body = new ReadableStream<Uint8Array>(
    {
      // Once the client has cancelled, what this throws is ignored.
      pull: (controller) =>
        from.read().then((chunk) => (chunk === undefined ? controller.close() : controller.enqueue(chunk))),
      cancel: from.hangUp
    },
    { highWaterMark: 0 }
  )
  return new Response(body, { status: response.status, statusText: response.statusText, headers: response.headers })
}

/** A blob or a file is read in less. */
const patienceMillis = 5

/**
 * Like `relay`, but a body that needs no more of the app goes out untouched, with its length. No runtime says which
 * kind a body is, so this gives a clone a moment to finish.
 */
export const capture = async (response: Response, run: Run.Run, copy: Copy): Promise<Response> => {
  if (run.streaming || Message.isTapped(response) || response.status < 200) return relay(response, run, copy)
  const reader = Run.within(run, () => response.clone().body?.getReader())
  const chunks: Array<Uint8Array> = []
  const readAll = async () => {
    for (let size = 0; reader && size <= copy.limit; size += chunks.at(-1)!.length) {
      const { done, value } = await reader.read()
      if (done) return
      chunks.push(value)
    }
  }
  const isAllRead = await new Promise<boolean>((resolve) => {
    const cancel = Stock.after(patienceMillis, () => resolve(false))
    void Run.within(run, readAll)
      .then(
        () => resolve(true),
        () => resolve(false)
      )
      .finally(cancel)
  })
  reader?.cancel().catch(() => {})
  if (!isAllRead) return relay(response, run, copy)
  for (const chunk of chunks) copy.append(chunk)
  copy.end()
  return response
}
