/** Finds known secrets in text, whole or in part and in any spelling, in time that does not depend on their number. */
import * as Encodings from "./Encodings.ts"
import { type Edit, type Scan, shift, within } from "./Encodings.ts"
import { Grams } from "./Grams.ts"
import type { Reason } from "./Rules.ts"
import { Starts } from "./Starts.ts"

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

/** A secret is indexed by pieces of this length. */
const gram = 8
/** A secret below this length is also looked up as a whole. */
const short = 16
/** How far a match is followed back from its gram. */
const maxBack = 256
/** How many encodings, one inside the other, a secret is found through. */
const maxLayers = 3

/** In `Starts`, flag `n` says that a short secret of `n` characters may start here. Flag 0 is for a gram. */
const gramFlag = 1

/** The four characters from `at`, as one number. */
const quad = (text: string, at: number) =>
  (text.charCodeAt(at) << 24) |
  (text.charCodeAt(at + 1) << 16) |
  (text.charCodeAt(at + 2) << 8) |
  text.charCodeAt(at + 3)

const gramOf = (first: number, second: number) => Math.imul(Math.imul(first, 0x85ebca6b) ^ second, 0x9e3779b1)

/** How far apart the indexed grams of a secret are. Up to 4 KiB, each piece of `least` characters holds one. */
const stride = (length: number, least: number) => (length > 4096 ? gram : Math.max(1, Math.min(least - gram + 1, gram)))

/** Decoded bytes that are text, which may be encoded in its turn. */
const readable = /(?:[ -~]|[\xc2-\xf4][\x80-\xbf]{1,3}){9}/

const base64Run = /[\w+/-]{8}[\w+/-]*={0,2}/g
const hexRun = /[\da-f]{12}[\da-f]*/gi

const isWordAt = (text: string, at: number) => /[A-Za-z\d]/.test(text.charAt(at))

const whole = (known: Known, start: number): Edit => {
  const { value, replacement, reason } = known
  return { start, end: start + value.length, text: replacement, replacement, reason }
}

/** The part of the secret that `text` has around `offset`, were the secret to start at `origin`. */
const overlap = (value: string, offset: number, text: string, origin: number) => {
  let [from, to] = [offset, offset]
  while (from > 0 && offset - from < maxBack && value[from - 1] === text[origin + from - 1]) from--
  while (to < value.length && value[to] === text[origin + to]) to++
  return { from, to }
}

/** Puts a piece of the stand-in for the same piece of the secret, unless the two share it, as they do a prefix. */
const piece = (known: Known, origin: number, from: number, to: number): Edit | undefined => {
  const { value, standIn } = known
  const found = value.slice(from, to)
  const had = new Set(found)
  // Punctuation that the piece did not have could break the text around it.
  const text = standIn.slice(from, to).replace(/[^\w\x80-\xff]/g, (c) => (had.has(c) ? c : "x"))
  return text === found && standIn !== value ? undefined : { ...whole(known, origin + from), end: origin + to, text }
}

/** A piece of a secret can match by chance from the `n` of `\n` or the `F` of `%2F`, and would break that escape. */
const sparingEscapes = (text: string, edit: Edit): Edit => {
  const isPiece = edit.text !== edit.replacement && edit.text.length === edit.end - edit.start
  const rest = isPiece ? Encodings.restOfEscape(text, edit.start) : 0
  return rest === 0 ? edit : { ...edit, start: edit.start + rest, text: edit.text.slice(rest) }
}

export class Dictionary {
  readonly known: Map<string, Known> = new Map()
  readonly #starts = new Starts()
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
      this.#starts.add(quad(value, 0), 1 << value.length)
      this.#short.set(value, reach)
    }
    if (reach === "word" || (value.length < short && reach === "whole")) return
    const least = Math.min(reach === "whole" ? Infinity : reach, value.length)
    const owner = this.#owners.push({ known, least }) - 1
    const isComplete = this.#index(value, owner, stride(value.length, least))
    // Where a gram was taken, its neighbours make up for it.
    if (!isComplete && value.length <= 64) this.#index(value, owner, 1)
  }

  /** The edit for a text that is one secret and nothing more, whatever its reach. */
  readonly echo = (text: string): Edit | undefined =>
    this.known.has(text) ? whole(this.known.get(text)!, 0) : undefined

  readonly search: Scan = (text) => this.#search(text, maxLayers)

  /** False when any of the grams was taken. */
  #index(value: string, owner: number, step: number) {
    const last = value.length - gram
    let isComplete = true
    // The last gram tells apart secrets that differ only at their ends.
    for (let next = 0; last >= 0 && next < last + step; next += step) {
      const offset = Math.min(next, last)
      const first = quad(value, offset)
      this.#starts.add(first, gramFlag)
      if (!this.#grams.add(gramOf(first, quad(value, offset + 4)), owner, offset)) isComplete = false
    }
    return isComplete
  }

  #search(text: string, layers: number): ReadonlyArray<Edit> {
    if (text.length < 4 || this.known.size === 0) return []
    const key = layers + text
    const searched = this.#searched.get(key)
    if (searched) return searched
    const plain = this.#findPlain(text)
    const edits = layers === 0 ? plain : plain.concat(this.#findEncoded(text, layers, plain))
    const settled = Encodings.settle(edits.map((edit) => sparingEscapes(text, edit)))
    this.#searched.set(key, settled)
    return settled
  }

  #findEncoded(text: string, layers: number, plain: ReadonlyArray<Edit>): Array<Edit> {
    const inText: Scan = (decoded) => (decoded === text ? [] : this.#search(decoded, layers - 1))
    const inBytes: Scan = (bytes) => (readable.test(bytes) ? inText(bytes) : this.#findPlain(bytes))
    const ends = plain.length > 0 ? new Map(plain.map(({ start, end }) => [start, end])) : undefined
    // A run need not start where its encoding does. One that is replaced as it stands has nothing more to give.
    const inRuns = (pattern: RegExp, view: Encodings.View, offsets: Array<number>) =>
      within(text, pattern, (run, { index }) =>
        ends?.get(index) === index + run.length
          ? []
          : offsets.flatMap((offset) => shift(view(run.slice(offset), inBytes), offset))
      )
    return [
      ...[Encodings.backslash, Encodings.percent, Encodings.html].flatMap((view) => view(text, inText)),
      ...(this.#hasSpaces && text.includes("+") ? Encodings.form(text, inText) : []),
      ...inRuns(base64Run, Encodings.base64, [0, 1, 2, 3]),
      ...inRuns(hexRun, Encodings.hex, [0, 1])
    ]
  }

  #findPlain(text: string): Array<Edit> {
    const edits: Array<Edit> = []
    if (text.length < 4) return edits
    for (let at = 0, first = quad(text, 0) >>> 8; at + 4 <= text.length; at++) {
      first = (first << 8) | text.charCodeAt(at + 3)
      const flags = this.#starts.flags(first)
      if (flags > gramFlag) this.#matchShort(text, at, flags, edits)
      if ((flags & gramFlag) === 0 || at + gram > text.length) continue
      at = this.#matchGram(text, at, edits)
      first = quad(text, at)
    }
    return edits
  }

  #matchShort(text: string, at: number, flags: number, edits: Array<Edit>) {
    for (let length = 4; flags >> length > 0 && at + length <= text.length; length++) {
      if (((flags >> length) & 1) === 0) continue
      const value = text.slice(at, at + length)
      const reach = this.#short.get(value)
      if (reach === undefined || (reach === "word" && (isWordAt(text, at - 1) || isWordAt(text, at + length)))) continue
      edits.push(whole(this.known.get(value)!, at))
    }
  }

  /** Gives the position of the last gram that a match covers, so that the search goes on from there. */
  #matchGram(text: string, at: number, edits: Array<Edit>): number {
    const key = gramOf(quad(text, at), quad(text, at + 4))
    let reached = at
    for (let row = this.#grams.find(key); row !== 0; row = this.#grams.find(key, row)) {
      const { known, least } = this.#owners[this.#grams.owner(row)]!
      const offset = this.#grams.offset(row)
      const origin = at - offset
      const { from, to } = overlap(known.value, offset, text, origin)
      if (to - from >= Math.min(least, maxBack)) reached = Math.max(reached, origin + to - gram)
      if (to - from < least) continue
      const edit = to - from === known.value.length ? whole(known, origin) : piece(known, origin, from, to)
      if (edit) edits.push(edit)
    }
    return reached
  }
}
