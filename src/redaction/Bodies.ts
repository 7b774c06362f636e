/** Takes a pass over a body: through its compression, and with its chunks and declared length kept true. */
import { Buffer, isUtf8 } from "node:buffer"
import * as Body from "../cassette/Body.ts"
import type * as Cassette from "../cassette/Cassette.ts"
import * as Codings from "../cassette/Codings.ts"
import * as Json from "../cassette/Json.ts"
import * as Zstandard from "../cassette/Zstandard.ts"
import * as Encodings from "./Encodings.ts"
import * as Pass from "./Pass.ts"
import type { Place } from "./Place.ts"
import type { Reason } from "./Rules.ts"
import * as Text from "./Text.ts"

const maxLayers = 3

const utf16 = (signature: RegExp, order: (bytes: Buffer) => Buffer): Codings.Coding => ({
  name: "utf-16",
  signature,
  decode: (bytes) => Buffer.from(order(Buffer.from(bytes)).toString("utf16le")),
  encode: (plain) => order(Buffer.from(Buffer.from(plain).toString(), "utf16le"))
})
const charsets = [utf16(/^fffe/, (bytes) => bytes), utf16(/^feff/, (bytes) => bytes.swap16())]

/** No decoder gives the text of a Zstandard block that was cut, although it can be recovered. So it is blanked. */
const blankCutBlock = (bytes: Uint8Array) => {
  const { cutBlock } = Zstandard.layoutOf(bytes)
  const hasContent = cutBlock?.some((byte) => byte !== 0) === true
  cutBlock?.fill(0)
  return hasContent
}

/** The text inside compressed or UTF-16 bytes, and its codings from the inside out. Throws when it is too large. */
const unwrap = (bytes: Uint8Array, headers: Json.Json | undefined) => {
  const header = Json.isObject(headers) && headers["content-encoding"]
  const listed = typeof header === "string" ? header.split(",").map(Codings.named) : []
  const outermostFirst = listed.filter((codings) => codings.length > 0).toReversed()
  const layers: Array<Codings.Coding> = []
  let [plain, isBlanked] = [bytes, false]
  while (layers.length < maxLayers) {
    isBlanked = blankCutBlock(plain) || isBlanked
    const signed = [...Codings.signedBy(plain), ...Codings.signedBy(plain, charsets)]
    const declared = isUtf8(plain) ? [] : (outermostFirst[layers.length] ?? [])
    const cut = declared[0]?.name === "deflate" ? [Codings.cutRawDeflate] : []
    const opened = Codings.open(plain, [...signed, ...declared, ...cut], true)
    if (!opened?.plain.length) break
    plain = opened.plain
    layers.unshift(opened.coding)
  }
  return { plain, layers, isBlanked }
}

/** Whether a body is one secret as a whole, such as a key or a draw, and not text that holds one. */
const isSecretBytes = (body: Body.Body, { only, rule, kind }: Reason) => {
  if (only && !only.test("a")) return false
  if ("base64" in body || rule === "random") return true
  return (kind === "drawn" && /^[^ -~]/.test(body.text)) || /[^\s -\uffff]/.test(body.text)
}

/** Where each offset is after the edits. It must be asked in rising order. */
const moving = (edits: ReadonlyArray<Encodings.Edit>) => {
  let [next, growth] = [0, 0]
  return (offset: number) => {
    for (let edit; (edit = edits[next]) && edit.end <= offset; next++)
      growth += edit.text.length - (edit.end - edit.start)
    const edit = edits[next]
    return growth + (edit && edit.start < offset ? Math.min(offset, edit.start + edit.text.length) : offset)
  }
}

export interface Edited {
  readonly body: Body.Body
  /** Where an offset of the old body is in the new one. */
  readonly move: (offset: number) => number
}

const blanking: Encodings.Edit = {
  start: 0,
  end: 0,
  text: "",
  replacement: "",
  reason: { by: "shape", rule: "cut-zstd-block", as: "drop" }
}

export const edit = (body: Body.Body, outer: Place, pass: Pass.Pass, headers?: Json.Json): Edited => {
  const place = outer.part()
  const whole = place.reason && isSecretBytes(body, place.reason) ? place.reason : undefined
  const scan: Encodings.Scan = whole
    ? Text.claiming(pass, place, { ...whole, only: undefined, kind: "bytes" })
    : (text) => Text.scan(text, place, pass)
  const stored = Body.decode(body)

  const rewrite = (plain: Uint8Array, layers: ReadonlyArray<Codings.Coding>, isChanged = false): Edited | undefined => {
    const text = Buffer.from(plain).toString("latin1")
    const edits = Pass.commit(scan(text), place, pass)
    const edited = Encodings.apply(text, edits)
    if (edited === text && !isChanged) return undefined
    const bytes = layers.reduce<Uint8Array>((inner, coding) => coding.encode(inner), Buffer.from(edited, "latin1"))
    const { text: _text, base64: _base64, ...rest } = body as Json.JsonObject
    return {
      body: { ...rest, ...Body.encode(bytes) },
      move: layers.length > 0 ? (offset) => Math.floor((offset * bytes.length) / stored.length) : moving(edits)
    }
  }

  const { plain, layers, isBlanked } = whole ? { plain: stored, layers: [], isBlanked: false } : unwrap(stored, headers)
  if (isBlanked) pass.edited?.(blanking, place)
  // Only where a decoder passed over some, since compressed bytes look like a secret's name now and then.
  const outermost = layers.at(-1)
  const asStored = () => (outermost && Codings.hasTail(stored, outermost) ? rewrite(stored, []) : undefined)
  return rewrite(plain, layers, isBlanked) ?? asStored() ?? { body, move: (offset) => offset }
}

/** The chunks of an edited body, each ending where it did. */
export const rechunk = <Chunk extends { readonly size: number }>(
  chunks: ReadonlyArray<Chunk>,
  { move }: Edited
): Array<Chunk> => {
  let [oldEnd, newEnd] = [0, 0]
  return chunks.flatMap((chunk) => {
    const newStart = newEnd
    oldEnd += chunk.size
    newEnd = move(oldEnd)
    return newEnd > newStart ? { ...chunk, size: newEnd - newStart } : []
  })
}

/** A length that was not the body's, as for one that the client decompressed, stays. */
export const withTrueLength = <A extends object>(message: A, before: unknown, after: unknown): A => {
  const { headers } = message as Json.JsonObject
  if (!Json.isObject(headers) || !Body.is(before) || !Body.is(after) || before === after) return message
  const declared = Number(headers["content-length"])
  if (!(declared === Body.size(before) || (declared > Body.size(before) && !headers["content-encoding"])))
    return message
  return {
    ...message,
    headers: {
      ...(headers as Cassette.Headers),
      "content-length": String(declared + Body.size(after) - Body.size(before))
    }
  }
}
