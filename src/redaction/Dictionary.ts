/** Finds known secrets in text, whole or in part and in any spelling, in time that does not depend on their number. */
import * as Encodings from "./Encodings.ts"
import { type Edit, type Scan, shift, within } from "./Encodings.ts"
import type { Reason } from "./Rules.ts"

export interface Known {
  readonly value: string
  /** As long as the value, so that a piece of one has its piece of the other. */
  readonly standIn: string
  /** What the whole value becomes. */
  readonly replacement: string
  readonly reason: Reason
}

/** How a secret is found inside other text: not at all, as a word, whole, or by any piece of this length. */
export type Reach = "none" | "word" | "whole" | number

/** A secret that has a gram at `offset`, and of which a piece of `least` characters counts. */
interface Owner {
  readonly known: Known
  readonly offset: number
  readonly least: number
}

const gram = 8
const short = 16
const maxBack = 256

/** Of the four characters from `at`. */
const hash = (text: string, at: number) =>
  Math.imul(
    (text.charCodeAt(at) << 24) |
      (text.charCodeAt(at + 1) << 16) |
      (text.charCodeAt(at + 2) << 8) |
      text.charCodeAt(at + 3),
    0x9e3779b1
  )

const slot = (text: string, at: number) => hash(text, at) >>> 16
const gramAt = (text: string, at: number) => (Math.imul(hash(text, at), 0x85ebca6b) ^ hash(text, at + 4)) >>> 2

/** How far apart the indexed grams of a secret are. Up to 4 KiB, each piece of `least` characters holds one. */
const stride = (length: number, least: number) =>
  length > 4096 ? gram : length > 64 ? Math.min(least - gram + 1, gram) : 1

/** Decoded bytes that are text, which may be encoded in its turn. */
const readable = /(?:[ -~]|[\xc2-\xf4][\x80-\xbf]{1,3}){9}/

const isWordAt = (text: string, at: number) => /[A-Za-z\d]/.test(text.charAt(at))

const whole = (known: Known, start: number): Edit => {
  const { value, replacement, reason } = known
  return { start, end: start + value.length, text: replacement, replacement, reason }
}

/** A piece of a secret can match by chance from the `n` of `\n` or the `F` of `%2F`, and would break that escape. */
const sparingEscapes = (text: string, edit: Edit): Edit => {
  const isPiece = edit.text !== edit.replacement && edit.text.length === edit.end - edit.start
  const rest = isPiece ? Encodings.restOfEscape(text, edit.start) : 0
  return rest === 0 ? edit : { ...edit, start: edit.start + rest, text: edit.text.slice(rest) }
}

export class Dictionary {
  readonly known: Map<string, Known> = new Map()
  /** Rules out most positions: bit `n` says that a secret of `n` characters may start here, and bit 0 that a gram may. */
  readonly #filter = new Uint16Array(1 << 16)
  readonly #short = new Map<string, Reach>()
  readonly #grams = new Map<number, Array<Owner>>()
  readonly #searched = new Map<string, ReadonlyArray<Edit>>()
  #hasSpaces = false

  add(known: Known, reach: Reach): void {
    const { value } = known
    if (this.known.has(value)) return
    this.known.set(value, known)
    if (reach === "none" || value.length < 4) return
    if (this.#searched.size > 0) this.#searched.clear()
    this.#hasSpaces ||= value.includes(" ")
    if (value.length < short) {
      this.#filter[slot(value, 0)]! |= 1 << value.length
      this.#short.set(value, reach)
    }
    if (reach === "word" || (value.length < short && reach === "whole")) return
    const least = Math.min(reach === "whole" ? Infinity : reach, value.length)
    for (let offset = 0; offset + gram <= value.length; offset += stride(value.length, least)) {
      this.#index({ known, offset, least })
    }
    // Secrets that differ only at their ends.
    if (value.length > gram) this.#index({ known, offset: value.length - gram, least })
  }

  #index(owner: Owner) {
    const { known, offset } = owner
    const key = gramAt(known.value, offset)
    const owners = this.#grams.get(key)
    if (owners === undefined) this.#grams.set(key, [owner])
    // A gram that many secrets share tells little: each is found by one of its own.
    else if (owners.length < 4 && owners.at(-1)!.known !== known) owners.push(owner)
    this.#filter[slot(known.value, offset)]! |= 1
  }

  readonly echo: Scan = (text) => (this.known.has(text) ? [whole(this.known.get(text)!, 0)] : [])

  readonly search: Scan = (text) => this.#search(text, 3)

  #search(text: string, layers: number): ReadonlyArray<Edit> {
    if (text.length < 4) return []
    const key = layers + text
    const searched = this.#searched.get(key)
    if (searched) return searched
    const deeper: Scan = (decoded) => (decoded === text ? [] : this.#search(decoded, layers - 1))
    const inBytes: Scan = (bytes) => (readable.test(bytes) ? deeper(bytes) : this.#find(bytes))
    // A run need not start where its encoding does.
    const aligned = (view: Encodings.View, offsets: Array<number>) => (run: string) =>
      offsets.flatMap((offset) => shift(view(run.slice(offset), inBytes), offset))
    const edits = this.#find(text).concat(
      layers === 0
        ? []
        : [
            ...[Encodings.backslash, Encodings.percent, Encodings.html].flatMap((view) => view(text, deeper)),
            ...(this.#hasSpaces && text.includes("+") ? Encodings.form(text, deeper) : []),
            ...within(text, /[\w+/-]{8}[\w+/-]*={0,2}/g, aligned(Encodings.base64, [0, 1, 2, 3])),
            ...within(text, /[\da-f]{12}[\da-f]*/gi, aligned(Encodings.hex, [0, 1]))
          ]
    )
    const settled = Encodings.settle(edits.map((edit) => sparingEscapes(text, edit)))
    this.#searched.set(key, settled)
    return settled
  }

  #find(text: string): Array<Edit> {
    const edits: Array<Edit> = []
    for (let at = 0; at + 4 <= text.length; at++) {
      const bits = this.#filter[slot(text, at)]!
      for (let length = 4; bits >> length > 0 && at + length <= text.length; length++) {
        if (((bits >> length) & 1) === 0) continue
        const value = text.slice(at, at + length)
        const reach = this.#short.get(value)
        if (reach === undefined || (reach === "word" && (isWordAt(text, at - 1) || isWordAt(text, at + length))))
          continue
        edits.push(whole(this.known.get(value)!, at))
      }
      const owners = bits & 1 && this.#grams.get(gramAt(text, at))
      if (!owners) continue
      let reached = at
      for (const { known, offset, least } of owners) {
        const { value, standIn } = known
        const origin = at - offset
        let [from, to] = [offset, offset]
        while (from > 0 && offset - from < maxBack && value[from - 1] === text[origin + from - 1]) from--
        while (to < value.length && value[to] === text[origin + to]) to++
        reached = Math.max(reached, to - from >= Math.min(least, maxBack) ? origin + to - gram : at)
        if (to - from === value.length) edits.push(whole(known, origin))
        else if (to - from >= least) {
          // Punctuation that the piece did not have could break the text around it.
          const had = new Set(value.slice(from, to))
          const piece = standIn.slice(from, to).replace(/[^\w\x80-\xff]/g, (c) => (had.has(c) ? c : "x"))
          if (piece !== value.slice(from, to) || standIn === value)
            edits.push({ ...whole(known, origin + from), end: origin + to, text: piece })
        }
      }
      at = reached
    }
    return edits
  }
}
