/** The body of an outbound request: copied as it leaves, and described only if its run is kept. */
import { Buffer } from "node:buffer"
import { createHash } from "node:crypto"
import * as Body from "../../cassette/Body.ts"
import type { Json } from "../../cassette/Json.ts"
import { Ledger } from "../../kernel/Ledger.ts"
import * as Run from "../../kernel/Run.ts"
import * as Multipart from "./Multipart.ts"

export interface Payload {
  /** The type that the runtime gives this kind of body. */
  readonly type?: string
  /** Reads what cannot be had at once, or its first `limit` bytes. It never rejects. */
  readonly read?: (limit?: number) => Promise<unknown>
  /** To be sent in place of a stream, which can be read only once. */
  readonly relay?: () => ReadableStream<Uint8Array>
  /** `body`, and `unfinished` with the number of bytes sent if the stream was not read to its end. */
  describe(contentType: unknown): { readonly body?: Json; readonly unfinished?: number }
}

const described = (bytes: Uint8Array | undefined, type: unknown) =>
  bytes?.length ? { body: Multipart.describe(bytes, type) } : {}

const copy = (run: Run.Run, bytes: Uint8Array) => (run instanceof Ledger ? run.snapshotBody(bytes) : bytes)

const toBytes = (chunk: string | ArrayBufferView | ArrayBuffer) =>
  ArrayBuffer.isView(chunk)
    ? new Uint8Array(chunk.buffer, chunk.byteOffset, chunk.byteLength)
    : Buffer.from(chunk as string)

const none: Payload = { describe: () => ({}) }

export const of = (run: Run.Run, body: unknown): Payload => {
  if (body === undefined || body === null) return none
  if (typeof body === "object") {
    if (ArrayBuffer.isView(body) || body instanceof ArrayBuffer) {
      const bytes = copy(run, toBytes(body))
      return { describe: (type) => described(bytes, type) }
    }
    if (body instanceof URLSearchParams) return { ...of(run, String(body)), type: "application/x-www-form-urlencoded" }
    if (body instanceof FormData) return { ...ofForm(run, body), type: "multipart/form-data" }
    if (body instanceof Blob) return { ...ofCopy(run, body.stream()), type: body.type }
    if (Symbol.asyncIterator in body) return ofStream(run, body as AsyncIterable<Uint8Array>)
  }
  const text = `${body as string}`
  if (run instanceof Ledger) run.snapshot(() => text)
  return { describe: (type) => described(Buffer.from(text), type) }
}

/** A second stream of a body that the runtime sends by itself. Reading it stops at the ledger's limit. */
export const ofCopy = (run: Run.Run, stream: AsyncIterable<Uint8Array>): Payload => {
  const { relay: _relay, ...payload } = ofStream(run, stream)
  return payload
}

const ofStream = (run: Run.Run, stream: AsyncIterable<Uint8Array>): Payload => {
  let iterator: AsyncIterator<Uint8Array> | undefined
  const chunks: Array<Uint8Array> = []
  let size = 0
  let sent = Infinity
  let ended = false
  // The app's code produces the chunks, so it runs in its run even when the network asks for them.
  const next = async () => {
    const result = await Run.within(run, () => (iterator ??= stream[Symbol.asyncIterator]()).next())
    if ((ended = result.done === true)) return undefined
    const bytes = toBytes(result.value)
    const kept = run instanceof Ledger && !run.recording ? undefined : copy(run, bytes)
    if (kept) chunks.push(kept)
    size += bytes.length
    return bytes
  }
  const cancel = (reason?: unknown) => void Run.within(run, async () => iterator?.return?.(reason)).catch(() => {})
  return {
    async read(limit = Infinity) {
      sent = limit
      const wanted = () => !ended && size < limit && (!(run instanceof Ledger) || run.recording)
      try {
        while (wanted()) await next()
      } catch {
        // The call fails with this error too, and that failure is recorded.
      }
      if (!run.offline && !ended) cancel()
    },
    relay() {
      const unsent = [...chunks].values()
      const pull = async (controller: ReadableStreamDefaultController<Uint8Array>) => {
        const chunk = unsent.next().value ?? (await next())
        return chunk ? controller.enqueue(chunk) : controller.close()
      }
      return new ReadableStream({ pull, cancel }, { highWaterMark: 0 })
    },
    describe: (type) => ({
      ...described(Body.concat(chunks).subarray(0, sent), type),
      ...(!ended && { unfinished: size })
    })
  }
}

const ofForm = (run: Run.Run, form: FormData): Payload => {
  const room = run instanceof Ledger ? run.limits.maxBodyBytes : Infinity
  const reads: Array<() => Promise<void>> = []
  const parts = Array.from(form as Iterable<[string, string | File]>, ([name, value]): (() => Json) => {
    if (typeof value === "string") {
      if (run instanceof Ledger) run.snapshot(() => value)
      return () => ({ name, value: value.replace(/\r\n?|\n/g, "\r\n") })
    }
    const hash = Run.quietly(() => createHash("sha256"))
    const chunks: Array<Uint8Array> | undefined = value.size <= room ? [] : undefined
    reads.push(async () => {
      for await (const chunk of value.stream()) {
        hash.update(chunk)
        chunks?.push(chunk)
      }
    })
    return () => ({
      name,
      filename: value.name || "blob",
      type: value.type || Multipart.anyType,
      size: value.size,
      digest: `sha256:${hash.copy().digest("hex")}`,
      ...(chunks && { content: Body.encode(Body.concat(chunks)) })
    })
  })
  return {
    ...(reads.length > 0 && { read: () => Promise.allSettled(reads.map((read) => Run.unrecorded(read))) }),
    describe: () => (parts.length > 0 ? { body: { parts: parts.map((part) => part()) } } : {})
  }
}
