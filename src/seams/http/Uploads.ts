/** Uploaded files, kept as name, type, size and digest. A replay that touches their bytes is refused. */
import { Buffer } from "node:buffer"
import * as Body from "../../cassette/Body.ts"
import type * as Cassette from "../../cassette/Cassette.ts"
import type * as Json from "../../cassette/Json.ts"
import type { Tape } from "../../kernel/Tape.ts"
import * as Multipart from "./Multipart.ts"

const fix = 'Set uploads to "content" (CASSETTE_UPLOADS=content).'
const refusal = `The app read the bytes of an uploaded file, which the cassette leaves out. ${fix}`
const omission = { what: "The content of the uploaded files", why: "only their sizes and digests are kept", fix }

/** What stands in an inbound body where a file was. */
const mark = (content: Uint8Array) => `[upload of ${content.length} bytes left out, ${Multipart.digest(content)}]`
const marked = /\[upload of (\d+) bytes left out, /

const withoutFiles = (feed: Cassette.Feed, contentType: unknown): Cassette.Feed => {
  const bytes = Body.decode(feed.data as Body.Body)
  const pieces: Array<Uint8Array> = []
  let from = 0
  for (const { filename, content } of Multipart.sections(bytes, contentType)) {
    if (filename === undefined || content.length === 0) continue
    pieces.push(bytes.subarray(from, content.byteOffset), Buffer.from(mark(content)))
    from = content.byteOffset + content.length
  }
  if (from === 0) return feed
  return { data: Body.encode(Body.concat([...pieces, bytes.subarray(from)])), ...(feed.end && { end: feed.end }) }
}

const withoutContent = (entry: Cassette.Entry): Cassette.Entry => {
  const args = entry.args as { body?: { parts?: Array<Json.JsonObject> } } | undefined
  const parts = entry.seam === "http" && args?.body?.parts?.map(({ content: _content, ...part }) => part)
  return parts ? { ...entry, args: { ...args, body: { parts } } } : entry
}

const isInbound = (entry: Cassette.Entry) => entry.seam === "request" || entry.seam === "body"

/** A run's entries without the files that it received or sent. `contentType` is that of its request. */
export const withhold = (
  entries: ReadonlyArray<Cassette.Entry>,
  contentType?: unknown
): { readonly entries: ReadonlyArray<Cassette.Entry>; readonly omitted: ReadonlyArray<Cassette.Omission> } => {
  const kept = entries.map((entry) =>
    isInbound(entry) && entry.stream
      ? { ...entry, stream: withoutFiles(entry.stream, contentType) }
      : withoutContent(entry)
  )
  return { entries: kept, omitted: kept.some(({ stream }, at) => stream !== entries[at]!.stream) ? [omission] : [] }
}

type Refuse = () => never

const readers = ["text", "json", "bytes", "arrayBuffer", "blob", "stream", "slice", Symbol.toPrimitive]

const refusing = (refuse: Refuse): PropertyDescriptorMap =>
  Object.fromEntries(readers.map((name) => [name, { value: refuse, configurable: true }]))

/** A `File` by its prototype alone, so that the runtime has no bytes to take from it behind our back. */
const hollow = ({ name, type, lastModified }: File, size: number, refuse: Refuse): File =>
  Object.create(File.prototype, {
    ...Object.getOwnPropertyDescriptors({ name, type, size, lastModified }),
    ...refusing(refuse),
    [Symbol.for("nodejs.util.inspect.custom")]: { value: () => `File { name: ${JSON.stringify(name)} }` }
  })

/** A `FormData` would turn a hollow file into text, so it holds a token, and gives the file for it. */
const hollowForm = async (parsed: FormData, refuse: Refuse): Promise<FormData> => {
  const form = new FormData()
  const files = new Map<unknown, File>()
  for (const [name, value] of parsed as Iterable<[string, string | File]>) {
    const found = typeof value === "string" ? null : marked.exec(await value.text())
    const token = found && `${found.input} ${files.size}`
    if (token) files.set(token, hollow(value as File, Number(found[1]), refuse))
    form.append(name, token ?? value)
  }
  const pairs = () =>
    Array.from(FormData.prototype.entries.call(form), ([name, value]) => [name, files.get(value) ?? value] as const)
  const getAll = (name: string) => pairs().flatMap(([key, value]) => (key === name ? [value] : []))
  const methods = {
    getAll,
    get: (name: string) => getAll(name)[0] ?? null,
    entries: () => pairs().values(),
    values: () =>
      pairs()
        .map(([, value]) => value)
        .values(),
    forEach: (visit: (...args: Array<unknown>) => void) => pairs().forEach(([name, value]) => visit(value, name, form)),
    [Symbol.iterator]: () => pairs().values()
  }
  return Object.defineProperties(form, Object.getOwnPropertyDescriptors(methods))
}

const lent = new WeakMap<object, () => Promise<FormData>>()

/**
 * Hono parses a form with `new Response(await request.arrayBuffer()).formData()`. That is the one use of this buffer
 * that is not refused.
 */
const lend = (parse: () => Promise<FormData>, tape: Tape, refuse: Refuse): ArrayBuffer => {
  const buffer = new Proxy(new ArrayBuffer(0), { get: (_target, key) => (key === "then" ? undefined : refuse()) })
  let isParsed = false
  lent.set(buffer, () => {
    isParsed = true
    return parse()
  })
  tape.onEnd.push(() => isParsed || (tape.refusal ??= refusal))
  return buffer
}

let guards = 0
let stockResponse: typeof Response

/** For as long as any replay has files left out. Bun's `instanceof File` does not go by the prototype. */
const patchUntilEnd = (tape: Tape) => {
  if (guards++ === 0) {
    globalThis.Response = new Proxy((stockResponse = Response), {
      construct: (target, args, subclass) =>
        lent.has(args[0]) ? { formData: lent.get(args[0]) } : Reflect.construct(target, args, subclass)
    })
    Object.defineProperty(File, Symbol.hasInstance, { value: isInstance, configurable: true })
  }
  tape.onEnd.push(() => {
    // Deno throws when it is handed a hollow file.
    const error = tape.framework?.error() ?? tape.failure?.error
    if (error instanceof TypeError && error.message.includes("Blob")) tape.refusal ??= refusal
    if (--guards > 0) return
    globalThis.Response = stockResponse
    Reflect.deleteProperty(File, Symbol.hasInstance)
  })
}

function isInstance(this: typeof File, value: unknown) {
  return (
    Object.prototype.isPrototypeOf.call(this.prototype, value as object) && typeof (value as File).name === "string"
  )
}

const guarded = (request: Request, tape: Tape): Request => {
  const refuse = () => {
    throw new Error((tape.refusal ??= refusal))
  }
  const [read, clone] = [request.arrayBuffer.bind(request), request.clone.bind(request)]
  const parse = async (bytes: ArrayBuffer) =>
    hollowForm(await new Response(bytes, { headers: request.headers }).formData(), refuse)
  return Object.defineProperties(request, {
    ...refusing(refuse),
    body: { value: new ReadableStream({ pull: refuse }, { highWaterMark: 0 }) },
    clone: { value: () => guarded(clone() as Request, tape) },
    formData: { value: () => read().then(parse) },
    arrayBuffer: { value: () => read().then((bytes) => lend(() => parse(bytes), tape, refuse)) }
  })
}

/** Keeps the app from taking the marks in a replayed request for the files that they stand for. */
export const guard = (request: Request, tape: Tape): Request => {
  const isWithheld = ({ stream }: Cassette.Entry) =>
    stream && marked.test(Buffer.from(Body.decode(stream.data as Body.Body)).toString("latin1"))
  const isForm = /^multipart/i.test(request.headers.get("content-type") ?? "")
  if (!isForm || !tape.entries.filter(isInbound).some(isWithheld)) return request
  patchUntilEnd(tape)
  return guarded(request, tape)
}
