/** Reads JSON where it stands in a text, whole or not, so that each value can be edited in place. */
import * as Encodings from "./Encodings.ts"
import * as Names from "./Names.ts"
import type { Pass } from "./Pass.ts"
import type { Place } from "./Place.ts"

/** A value as it is spelled, without its quotes. */
export interface Token {
  readonly start: number
  readonly raw: string
  readonly place: Place
  readonly isNumber: boolean
  readonly isEscaped: boolean
}

interface Container {
  readonly place: Place
  /** Of an array's next item. An object has none. */
  index: number | undefined
  /** What an object such as `{ name, value }` calls its value. */
  label?: string
}

/** A key of this length may be data, as in `sessions[token]`. */
const minSecretKey = 16

const literal = /\s+|-?\d[\d.eE+-]*|true|false|null/y
const unquoted = /[^\s,}\]]{1,4096}/y
const quoteOrEscape = /["\\]/g

const matchAt = (pattern: RegExp, text: string, at: number) => {
  pattern.lastIndex = at
  return pattern.exec(text)?.[0] ?? ""
}

/** The string whose content begins at `start`. One that was cut goes to the end of the text. */
const stringAt = (text: string, start: number) => {
  let isEscaped = false
  quoteOrEscape.lastIndex = start
  while (quoteOrEscape.test(text)) {
    const found = quoteOrEscape.lastIndex - 1
    if (text[found] === '"') return { raw: text.slice(start, found), isEscaped }
    isEscaped = true
    quoteOrEscape.lastIndex++
  }
  return { raw: text.slice(start), isEscaped }
}

/** Visits the values of the JSON at `start`, for as long as it is JSON, and returns where that is. */
export const read = (text: string, start: number, root: Place, pass: Pass, visit: (token: Token) => void): number => {
  const open: Array<Container> = []
  const keys = new Map<string, string>()
  let [at, place, isKey] = [start, root, false]

  const decodeKey = (raw: string) => {
    let key = keys.get(raw)
    if (key === undefined) {
      keys.set(raw, (key = Encodings.fromBinary(Encodings.unescape(raw))))
      pass.word?.(raw)
    }
    return key
  }

  const beginMember = () => {
    const container = open.at(-1)!
    isKey = container.index === undefined
    if (container.index !== undefined) place = container.place.child(container.index++)
  }

  const readString = () => {
    const { raw, isEscaped } = stringAt(text, at)
    const parent = open.at(-1)
    if (isKey && parent) {
      const key = decodeKey(raw)
      if (raw.length >= minSecretKey) visit({ start: at, raw, place: root, isNumber: false, isEscaped })
      place = parent.place.child(key, Names.isLabelled(key) ? (parent.label ?? key) : key)
    } else {
      if (parent && Names.isLabel(place.key) && !(parent.label && place.policy.name(parent.label))) parent.label = raw
      visit({ start: at, raw, place, isNumber: false, isEscaped })
    }
    at += raw.length + 1
  }

  /** False when the text is no longer JSON. */
  const readLiteral = () => {
    const raw = matchAt(literal, text, at)
    // A secret that lacks its quotes is one all the same.
    const word = !isKey && place.reason ? matchAt(unquoted, text, at) : ""
    if (word.length > raw.length) {
      visit({ start: at, raw: word, place, isNumber: false, isEscaped: false })
      return false
    }
    if (/^[-\d]/.test(raw)) visit({ start: at, raw, place, isNumber: true, isEscaped: false })
    at += raw.length
    return raw !== ""
  }

  do {
    const mark = text[at++]
    if (mark === '"') readString()
    else if (mark === ":") isKey = false
    else if (mark === ",") beginMember()
    else if (mark === "}" || mark === "]") open.pop()
    else if (mark === "{" || mark === "[") {
      open.push({ place, index: mark === "[" ? 0 : undefined })
      beginMember()
    } else {
      at--
      if (!readLiteral()) break
    }
  } while (open.length > 0)
  return at
}
