/** Finds known secrets in text, whole or in part and in any spelling, in time that does not depend on their number. */
import * as Encodings from "./Encodings.ts"
import { type Edit, type Scan, shift, within } from "./Encodings.ts"
import { Grams } from "./Grams.ts"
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

/** A secret of which a piece of `least` characters counts. */
interface Owner {
  readonly known: Known
  readonly least: number
}

const gram = 8
const short = 16
const maxBack = 256

/** The four characters from `at`, as one number. */
const quad = (text: string, at: number) =>
  (text.charCodeAt(at) << 24) |
  (text.charCodeAt(at + 1) << 16) |
  (text.charCodeAt(at + 2) << 8) |
  text.charCodeAt(at + 3)

const filterBits = 19
const slot = (first: number) => Math.imul(first, 0x9e3779b1) >>> (32 - filterBits)
const gramOf = (first: number, second: number) => Math.imul(Math.imul(first, 0x85ebca6b) ^ second, 0x9e3779b1)

/** How far apart the indexed grams of a secret are. Up to 4 KiB, each piece of `least` characters holds one. */
const stride = (length: number, least: number) => (length > 4096 ? gram : Math.max(1, Math.min(least - gram + 1, gram)))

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
  readonly #filter = new Uint16Array(1 << filterBits)
  readonly #short = new Map<string, Reach>()
  readonly #grams = new Grams()
  readonly #owners: Array<Owner> = []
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
      this.#filter[slot(quad(value, 0))]! |= 1 << value.length
      this.#short.set(value, reach)
    }
    if (reach === "word" || (value.length < short && reach === "whole")) return
    const least = Math.min(reach === "whole" ? Infinity : reach, value.length)
    const owner = this.#owners.push({ known, least }) - 1
    const last = value.length - gram
    const index = (step: number) => {
      let isComplete = true
      // The last gram tells apart secrets that differ only at their ends.
      for (let next = 0; last >= 0 && next < last + step; next += step) {
        const offset = Math.min(next, last)
        const first = quad(value, offset)
        this.#filter[slot(first)]! |= 1
        if (!this.#grams.add(gramOf(first, quad(value, offset + 4)), owner, offset)) isComplete = false
      }
      return isComplete
    }
    // Where a gram was taken, its neighbours make up for it.
    if (!index(stride(value.length, least)) && value.length <= 64) index(1)
  }

  readonly echo = (text: string): Edit | undefined =>
    this.known.has(text) ? whole(this.known.get(text)!, 0) : undefined

  readonly search: Scan = (text) => this.#search(text, 3)

  #search(text: string, layers: number): ReadonlyArray<Edit> {
    if (text.length < 4) return []
    const key = layers + text
    const searched = this.#searched.get(key)
    if (searched) return searched
    const deeper: Scan = (decoded) => (decoded === text ? [] : this.#search(decoded, layers - 1))
    const inBytes: Scan = (bytes) => (readable.test(bytes) ? deeper(bytes) : this.#find(bytes))
    const found = this.#find(text)
    const ends = found.length > 0 ? new Map(found.map(({ start, end }) => [start, end])) : undefined
    // A run need not start where its encoding does. One that is replaced as it stands has nothing more to give.
    const aligned =
      (view: Encodings.View, offsets: Array<number>) =>
      (run: string, { index }: RegExpExecArray) =>
        ends?.get(index) === index + run.length
          ? []
          : offsets.flatMap((offset) => shift(view(run.slice(offset), inBytes), offset))
    const edits = found.concat(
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
    const { length: size } = text
    if (size < 4) return edits
    for (let at = 0, first = quad(text, 0) >>> 8; at + 4 <= size; at++) {
      first = (first << 8) | text.charCodeAt(at + 3)
      const bits = this.#filter[slot(first)]!
      if (bits === 0) continue
      for (let length = 4; bits >> length > 0 && at + length <= size; length++) {
        if (((bits >> length) & 1) === 0) continue
        const value = text.slice(at, at + length)
        const reach = this.#short.get(value)
        if (reach === undefined || (reach === "word" && (isWordAt(text, at - 1) || isWordAt(text, at + length))))
          continue
        edits.push(whole(this.known.get(value)!, at))
      }
      if ((bits & 1) === 0 || at + gram > size) continue
      const key = gramOf(first, quad(text, at + 4))
      let reached = at
      for (let row = this.#grams.find(key); row !== 0; row = this.#grams.find(key, row)) {
        const { known, least } = this.#owners[this.#grams.owner(row)]!
        const offset = this.#grams.offset(row)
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
      first = quad(text, at)
    }
    return edits
  }
}
