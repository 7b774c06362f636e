/**
 * Reads the body of a `Request` or `Response` through a call, as far as the app reads it and no further.
 * The message keeps its identity and its native body: only its prototype changes, which costs far less than a clone.
 */
import * as Head from "./Head.ts"
import { once } from "./Once.ts"
import type { Operation } from "./Operation.ts"
import * as Perform from "./Perform.ts"
import type * as Run from "./Run.ts"
import { shadowing } from "./Shadow.ts"

type Message = Request | Response

interface Tap {
  readonly run: Run.Run
  readonly open: () => Run.Call<any, any>
  /** The prototype that the tap stands in front of. */
  readonly stock: object
  /** Clones a played request, whose native `clone` would read the original's call. */
  readonly copy: ((open: () => Run.Call<any, any>) => Request) | undefined
  stream?: ReadableStream<Uint8Array<ArrayBuffer>> | null
  used?: boolean
  /** `stream` is this response's share of a body that was cloned. */
  teed?: boolean
}

const TapKey = Symbol("effect-cassette/Tap")
type Tapped = Message & { [TapKey]: Tap }

const Clone: Operation<string> = { seam: "body", name: "clone", role: "optional" }

// Hono's Node adapter swaps this global for a look-alike.
const NativeResponse = Response
const decoder = new TextDecoder()

const stock = <K extends keyof Message>(message: Tapped, key: K): Message[K] =>
  Reflect.get(message[TapKey].stock, key, message)

const unusable = () => new TypeError("Body is unusable: Body has already been read")

// A message without a body stays unused, however often it is read.
const isUnusable = (message: Tapped) => {
  const tap = message[TapKey]
  return (tap.used && message.bodyUsed) || tap.stream?.locked
}

const readAll = (message: Tapped): Promise<Uint8Array<ArrayBuffer>> => {
  const tap = message[TapKey]
  if (isUnusable(message)) return Promise.reject(unusable())
  tap.used = true
  if (tap.teed) return new NativeResponse(tap.stream).arrayBuffer().then((buffer) => new Uint8Array(buffer))
  const call = tap.open()
  return Perform.askPromise<Uint8Array>(
    (live, deliver) => call.rest(live, deliver),
    () =>
      stock(message, "arrayBuffer")
        .call(message)
        .then((buffer) => new Uint8Array(buffer))
  ) as Promise<Uint8Array<ArrayBuffer>>
}

const reparse = async (message: Tapped) => {
  const type = message.headers.get("content-type")
  return new NativeResponse(await readAll(message), type === null ? {} : { headers: { "content-type": type } })
}

/** Pulls one chunk through `open()` for each that is asked of it. */
export const pullThrough = (
  open: () => Run.Call<any, any>,
  source: () => ReadableStream<Uint8Array>,
  onUse?: () => void
): ReadableStream<Uint8Array<ArrayBuffer>> => {
  let call: Run.Call<any, any> | undefined
  let reader: ReadableStreamDefaultReader<Uint8Array> | undefined
  let cancelled = false
  let cutOff: Run.Cancel | undefined
  const read = async (): Promise<Uint8Array | undefined> => {
    const { value } = await (reader ??= source().getReader()).read()
    return value?.length === 0 ? read() : value
  }
  return new ReadableStream({
    type: "bytes",
    async pull(controller) {
      onUse?.()
      const opened = (call ??= open())
      const chunk = await Perform.askPromise<Uint8Array | undefined>(
        (live, deliver) => (cutOff = opened.chunk(live, deliver)),
        read
      )
      if (cancelled) return
      // A byte stream takes the memory that it is given, which a Buffer may share with others.
      if (chunk) return controller.enqueue(new Uint8Array(chunk))
      controller.close()
      controller.byobRequest?.respond(0)
    },
    cancel(reason) {
      cancelled = true
      onUse?.()
      // Or the read that is waiting would be recorded as the end of the body.
      cutOff?.()
      ;(reader ?? source()).cancel(reason).catch(() => {})
    }
  })
}

const readers = {
  arrayBuffer(this: Tapped) {
    return readAll(this).then((bytes) => bytes.buffer)
  },
  bytes(this: Tapped) {
    return readAll(this)
  },
  text(this: Tapped) {
    return readAll(this).then((bytes) => decoder.decode(bytes))
  },
  json(this: Tapped) {
    return readAll(this).then((bytes) => JSON.parse(decoder.decode(bytes)))
  },
  blob(this: Tapped) {
    return reparse(this).then((response) => response.blob())
  },
  formData(this: Tapped) {
    return reparse(this).then((response) => response.formData())
  },
  get body() {
    const message = this as unknown as Tapped
    const tap = message[TapKey]
    if (tap.stream !== undefined) return tap.stream
    const source = stock(message, "body")
    if (tap.used) return source
    const use = () => (tap.used = true)
    tap.stream = source && pullThrough(tap.open, () => stock(message, "body")!, use)
    if ("status" in message && message.headers.has("content-encoding")) tap.run.decoded = tap.stream
    return tap.stream
  },
  get bodyUsed() {
    const message = this as unknown as Tapped
    const { run, used, teed } = message[TapKey]
    return run.offline || teed ? used === true : stock(message, "bodyUsed")
  },
  clone(this: Tapped): Message {
    if (isUnusable(this)) throw unusable()
    const own = this[TapKey]
    const { run } = own
    if ("status" in this) {
      // Both read from the one call, so a response may be cloned on replay that was not when it was recorded.
      const [kept, given] = this.body?.tee() ?? [null, null]
      Object.assign(own, { stream: kept, teed: kept !== null })
      const { status, statusText, url, redirected } = this
      return Head.build({ status, statusText, url, redirected, headers: Head.headersOf(this.headers) }, given)
    }
    const open = once(() => run.begin(Clone, this.url))
    return own.copy?.(open) ?? tap((stock(this, "clone") as () => Message).call(this), run, open)
  }
}

const shadowReaders = shadowing(readers)

/** `open` gives the call that the body belongs to. It is asked when the app first reads. */
export const tap = <M extends Message>(
  message: M,
  run: Run.Run,
  open: () => Run.Call<any, any>,
  copy?: Tap["copy"]
): M => {
  if (isTapped(message)) return message
  ;(message as Message as Tapped)[TapKey] = { run, open, copy, stock: shadowReaders(message) }
  return message
}

export const isTapped = (message: Message): boolean => TapKey in message

/** The body behind the tap, and whether the tap has `seen` any use of it. */
export const nativeBody = (message: Message): { body: Message["body"]; used: boolean; seen: boolean } => {
  if (!isTapped(message)) return { body: message.body, used: message.bodyUsed, seen: false }
  const tapped = message as Tapped
  return { body: stock(tapped, "body"), used: stock(tapped, "bodyUsed"), seen: tapped[TapKey].used === true }
}

/** A second stream of a body that the app has not touched, which leaves it as it is. */
export const peek = (message: Message): Message["body"] =>
  nativeBody(message).seen ? null : (stock(message as Tapped, "clone") as () => Message).call(message).body
