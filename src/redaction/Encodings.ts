/**
 * Edits to text, and the spellings that text can be read through. All text here is binary, one character for
 * each UTF-8 byte, so that strings, bodies and keys are alike and an offset is a chunk boundary.
 */
import { Buffer } from "node:buffer"
import type { Place } from "./Place.ts"
import type { Reason } from "./Rules.ts"

const isAscii = (text: string) => !/[\x80-\uffff]/.test(text)
export const toBinary = (text: string): string => (isAscii(text) ? text : Buffer.from(text).toString("latin1"))
export const fromBinary = (text: string): string => (isAscii(text) ? text : Buffer.from(text, "latin1").toString())

export interface Edit {
  readonly start: number
  readonly end: number
  readonly text: string
  readonly reason: Reason
  /** The whole replacement, before any encoding. */
  readonly replacement: string
  readonly place?: Place
}

export type Scan = (text: string) => ReadonlyArray<Edit>

/** Scans what `raw` decodes to, and gives the edits in the spelling of `raw`. */
export type View = (raw: string, scan: Scan) => ReadonlyArray<Edit>

export const shift = (edits: ReadonlyArray<Edit>, by: number): Array<Edit> =>
  edits.map((edit) => ({ ...edit, start: edit.start + by, end: edit.end + by }))

/** In order and without overlaps. Of two that start together the longer wins, and then the first. */
export const settle = (edits: ReadonlyArray<Edit>): ReadonlyArray<Edit> => {
  if (edits.length < 2) return edits
  let reached = 0
  return edits
    .toSorted((a, b) => a.start - b.start || b.end - a.end)
    .flatMap((edit) => {
      const covered = Math.max(0, reached - edit.start)
      if (covered > 0 && edit.end <= reached) return []
      reached = edit.end
      return covered === 0 ? edit : { ...edit, start: edit.start + covered, text: edit.text.slice(covered) }
    })
}

export const apply = (text: string, settled: ReadonlyArray<Edit>): string =>
  settled.map((edit, index) => text.slice(settled[index - 1]?.end ?? 0, edit.start) + edit.text).join("") +
  text.slice(settled.at(-1)?.end ?? 0)

const escaping =
  (escape: RegExp, decode: (escape: string) => string, encode: (text: string) => string): View =>
  (raw, scan) => {
    if (raw.search(escape) === -1) return scan(raw)
    const text = raw.replace(escape, decode)
    const edits = scan(text)
    if (edits.length === 0) return edits
    const offsets = new Uint32Array(text.length + 1)
    let [from, to] = [0, 0]
    for (const { index, 0: found } of raw.matchAll(escape)) {
      while (from < index) offsets[to++] = from++
      offsets.fill(from, to, (to += decode(found).length))
      from += found.length
    }
    while (from <= raw.length) offsets[to++] = from++
    return edits.map((edit) => {
      const [start, end] = [offsets[edit.start]!, offsets[edit.end]!]
      const [before, decoded] = [raw.slice(start, end), text.slice(edit.start, edit.end)]
      if (edit.text === decoded || before === decoded)
        return { ...edit, start, end, text: edit.text === decoded ? before : edit.text }
      // Encoders differ in what they escape and how, so each character is spelled as the secret spelled it.
      const spellings = new Map(before.match(escape)?.map((found) => [decode(found), found]))
      const literal = new Set(before.replace(escape, "").replace(/[\x80-\xff]/g, "\x80"))
      const spell = (c: string) =>
        spellings.get(c) ?? (literal.has(c < "\x80" ? c : "\x80") ? c : encode(fromBinary(c)))
      return { ...edit, start, end, text: edit.text.replace(/[\x80-\xff]+|[^A-Za-z\d]/g, spell) }
    })
  }

const controls: Record<string, string> = { n: "\n", r: "\r", t: "\t", b: "\b", f: "\f" }
const entities: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'" }
const percentByte = (escape: string) =>
  escape === "+" ? " " : String.fromCharCode(Number.parseInt(escape.slice(1), 16))

const slashed = /\\u[dD][89abAB][\da-fA-F]{2}\\u[\da-fA-F]{4}|\\u[\da-fA-F]{4}|\\["'\\/nrtbf]/g
const unslash = (escape: string) =>
  escape[1] === "u" ? toBinary(JSON.parse(`"${escape}"`)) : (controls[escape[1]!] ?? escape[1]!)

/** How many characters from `at` belong to an escape that began before it. */
export const restOfEscape = (text: string, at: number): number => {
  const from = Math.max(0, at - 5)
  for (const { index, 0: found } of text.slice(from, at + 5).matchAll(/\\u[\da-f]{4}|\\[\\/nrtbf]|%[\da-f]{2}/gi)) {
    if (from + index < at && at < from + index + found.length) return from + index + found.length - at
  }
  return 0
}

export const unescape = (raw: string): string => raw.replace(slashed, unslash)

export const backslash: View = escaping(slashed, unslash, (text) =>
  JSON.stringify(text)
    .slice(1, -1)
    .replace(/[<\x7f-\uffff]/g, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`)
)
export const percent: View = escaping(/%[\da-f]{2}/gi, percentByte, encodeURIComponent)
export const form: View = escaping(/%[\da-f]{2}|\+/gi, percentByte, encodeURIComponent)
export const html: View = escaping(
  /&(?:amp|lt|gt|quot|apos|#\d{1,6}|#x[\da-fA-F]{1,5});/g,
  (escape) => entities[escape.slice(1, -1)] ?? toBinary(String.fromCodePoint(Number(`0${escape.slice(2, -1)}`))),
  (text) => text.replace(/[&<>"'\P{ASCII}]/gu, (c) => `&#${c.codePointAt(0)};`)
)

const radix =
  (encoding: "base64" | "hex", ratio: number): View =>
  (raw, scan) => {
    const bytes = Buffer.from(raw, encoding).toString("latin1")
    const edits = settle(scan(bytes))
    if (edits.length === 0) return edits
    let encoded = Buffer.from(apply(bytes, edits), "latin1").toString(encoding)
    if (encoding === "hex" && /[A-F]/.test(raw)) encoded = encoded.toUpperCase()
    if (/[-_]/.test(raw) && !/[+=]/.test(raw)) encoded = encoded.replaceAll("+", "-").replaceAll("/", "_")
    if (edits.some(({ start, end, text }) => text.length !== end - start)) {
      const text = raw.length % 4 === 0 ? encoded : encoded.replace(/==?$/, "")
      return [{ ...edits[0]!, start: 0, end: raw.length, text }]
    }
    return edits.map((edit) => {
      const [start, end] = [Math.floor(edit.start * ratio), Math.ceil(edit.end * ratio)]
      return { ...edit, start, end, text: encoded.slice(start, end) }
    })
  }

export const base64: View = radix("base64", 4 / 3)
export const hex: View = radix("hex", 2)

/** Scans each match of `pattern`, which is global and matches no empty text, or one group of it, with the `d` flag. */
export const within = (
  text: string,
  pattern: RegExp,
  scan: (part: string, match: RegExpExecArray) => ReadonlyArray<Edit>,
  group = 0
): Array<Edit> => {
  const edits: Array<Edit> = []
  // `matchAll` would copy the pattern. The position is kept here, because `scan` may use the same one.
  for (let at = 0; ;) {
    pattern.lastIndex = at
    const match = pattern.exec(text)
    if (match === null) return edits
    at = pattern.lastIndex
    pattern.lastIndex = 0
    if (match[group] === undefined) continue
    for (const edit of shift(scan(match[group], match), match.indices?.[group]![0] ?? match.index)) edits.push(edit)
  }
}

/** Scans pieces as one text, and gives each piece its share of the edits. */
export const joined = (pieces: ReadonlyArray<string>, scan: Scan): Array<Array<Edit>> => {
  const edits = settle(scan(pieces.join("")))
  let [from, next] = [0, 0]
  return pieces.map(({ length }) => {
    const own: Array<Edit> = []
    const to = from + length
    for (let edit = edits[next]; length > 0 && edit && edit.start < to; edit = edits[++next]) {
      const [start, end] = [Math.max(edit.start, from), Math.min(edit.end, to)]
      // A character stays in one piece.
      const cut = (at: number) => at + /^[\x80-\xbf]*/.exec(edit.text.slice(at, at + 3))![0].length
      const text = edit.text.slice(cut(start - edit.start), end === edit.end ? undefined : cut(end - edit.start))
      own.push({ ...edit, start: start - from, end: end - from, text })
      if (edit.end > to) break
    }
    from = to
    return own
  })
}
