/** Finds the secrets in one text: by the place it is in, by the names inside it, and by shape. */
import * as Json from "../cassette/Json.ts"
import * as Encodings from "./Encodings.ts"
import { type Edit, type Scan, shift, within } from "./Encodings.ts"
import * as Names from "./Names.ts"
import type { Place } from "./Place.ts"
import type { Reason } from "./Rules.ts"
import * as Shapes from "./Shapes.ts"

/** One pass over a cassette. The first collects secrets, and the second replaces them. */
export interface Pass {
  /** What takes the place of a value that is secret where it stands. Without it, text is left unread. */
  claim?(value: string, reason: Reason): string | undefined
  /** The same, for a whole value that may be secret elsewhere. */
  echo?(value: string): Edit | undefined
  /** The secrets from elsewhere that a text holds, in any spelling. */
  search?: Scan
  /** Sees the words of the app's own code, such as keys and column names. */
  word?(word: string): void
  edited?(edit: Edit, place: Place): void
}

/** How far names are followed into text inside text, such as a form in a URL in JSON. */
const maxNesting = 6

export const claiming =
  (pass: Pass, place: Place, reason: Reason): Scan =>
  (value) => {
    const { only, rule } = reason
    const isHarmless = only && ((only.test("a") && !only.test(value)) || Names.isDateUnder(rule, value))
    const text = isHarmless ? undefined : pass.claim?.(value, reason)
    return text === undefined ? [] : [{ start: 0, end: value.length, text, replacement: text, reason, place }]
  }

export const scan = (text: string, place: Place, pass: Pass): ReadonlyArray<Edit> => {
  if (!pass.claim) return []
  const edits = locate(text, place, pass, 0)
  const isAllReplaced = edits[0]?.start === 0 && edits[0].end === text.length
  return pass.search && !isAllReplaced ? [...edits, ...pass.search(text)] : edits
}

export const isDocument = (text: string): boolean =>
  /^\s{0,64}(?:\{\s*"|\[\s*["{[])/.test(text) && Json.tryParse(text) !== undefined

export const locate = (text: string, place: Place, pass: Pass, nesting = 0): ReadonlyArray<Edit> => {
  const { reason } = place
  if (reason?.as) return claiming(pass, place, reason)(text)
  if (reason && (reason.only?.test(text) ?? true) && !isDocument(text)) {
    const inside: Scan = (part) => contents(part, place.ruled(undefined), pass, nesting + 1)
    const [claim, claimPassword] = [reason, { ...reason, kind: "password" as const }].map((why) =>
      claiming(pass, place, why)
    )
    // A password has no structure to keep, even if it starts like a URL or a header.
    if (reason.kind === "password") return Shapes.token(text, claim!, inside)
    const parts: Scan = (part) => Shapes.parts(part, claim!, claimPassword!, inside)
    return reason.kind === "config" ? within(text, /(?<![^,]) ?([^,]+)/dg, parts, 1) : parts(text)
  }
  if (text.length < 4) return []
  const edits = place.ruling === "allowed" ? [] : contents(text, place, pass, nesting + 1)
  const echo = pass.echo?.(text)
  return echo ? [...edits, { ...echo, place }] : edits
}

const formPart = /form-data; name="([^"\r\n]{1,128})"[^\r\n]{0,512}\r\n(?:[^\r\n]{1,256}\r\n){0,4}\r\n(.*)/dgs

const contents = (text: string, place: Place, pass: Pass, nesting: number): ReadonlyArray<Edit> => {
  // Most text has none of the punctuation that gives a value a name.
  if (nesting > maxNesting || !/[="'<[{]/.test(text)) return shapes(text, place, pass)
  const named = (value: string, name: string) => locate(value, place.child(Encodings.fromBinary(name)), pass, nesting)
  const boundary = /^--[^\r\n]{1,70}(?=\r\n)/.exec(text)?.[0]
  if (boundary && text.includes("form-data;")) {
    let start = 0
    return text.split(`\r\n${boundary}`).flatMap((part) => {
      const edits = shift(
        within(part, formPart, (value, match) => named(value, match[1]!), 2),
        start
      )
      start += part.length + boundary.length + 2
      return edits
    })
  }

  const prose = (part: string): Array<Edit> => {
    if (part.length < 4) return []
    const pairs = within(
      part,
      /\s/.test(part) ? pairInProse : pair,
      (raw, { 1: name }) =>
        Encodings.form(raw, (value) => named(value, queryName(name!.replace(/%5[BD]/gi, "_"), value))),
      2
    )
    const quoted = labelled.flatMap((pattern) => within(part, pattern, (value, match) => named(value, match[1]!), 2))
    return [...pairs, ...quoted, ...shapes(part, place, pass)]
  }

  const edits: Array<ReadonlyArray<Edit>> = []
  const starts: Array<number> = []
  const opening = new RegExp(jsonOrQuotation)
  let at = 0
  for (let match; (match = opening.exec(text));) {
    if (/^\w/.test(match[0])) continue
    starts.push(match.index)
    edits.push(shift(prose(text.slice(at, match.index)), at))
    opening.lastIndex = at = readJson(text, match.index, place.part(), pass, (token) => {
      const own = token.isEscaped
        ? Encodings.backslash(token.raw, (value) => locate(value, token.place, pass, nesting))
        : locate(token.raw, token.place, pass, nesting)
      const needsQuotes = ({ text }: Edit) => token.isNumber && !/^\d+$/.test(text)
      if (own.length > 0)
        edits.push(
          shift(
            own.map((edit) => (needsQuotes(edit) ? { ...edit, text: `"${edit.text}"` } : edit)),
            token.start
          )
        )
    })
  }
  edits.push(shift(prose(text.slice(at)), at))
  if (starts.length < 2) return edits.flat()
  // Read again, because keeping every string of one large document costs more than reading it.
  const strings: Array<Token> = []
  for (const start of starts)
    readJson(text, start, place.part(), pass, (token) => token.isNumber || strings.push(token))
  return [...edits.flat(), ...reassembled(strings, place, pass, nesting)]
}

const jsonOrQuotation = new RegExp(String.raw`\{\s{0,64}"|\[\s{0,64}["{[]|^\[\d|${Shapes.quotation}`, "g")
const pair = /(?<![\w.%[\]-])([\w.%[\]-]{1,128})=([^&;#"<>=][^&;#"<>]*)/dg
const pairInProse = /(?<![\w.%[\]-])([\w.%[\]-]{1,128})=([^\s&;#"'<>=(](?:[^\s&;#"<>]*[^\s&;#"'<>,.)])?)/dg
const labelled = [
  /(?<![\w-])([\w-]{1,64})["']? ?[:=] ?["']((?<=")[^"\n]{1,1024}(?=")|(?<=')[^'\n]{1,1024}(?='))/dg,
  /<([\w:-]{1,64})(?: [^<>]{0,256})?>([^<]+)<\//dg,
  /<([\w:-]{1,64})(?: [^<>]{0,256})?>\s{0,64}<!\[CDATA\[([^]{1,8192}?)\]\]>/dg,
  // How PostgreSQL quotes the row that broke a constraint.
  /\((\w{1,64})\)=\(([^()]+)\)/dg
]

/** `key` is harmless in a row, and a credential in a query. */
const queryName = (name: string, value: string) => (name === "key" && Names.tokenLike.test(value) ? "api_key" : name)

export const shapes = (text: string, place: Place, pass: Pass): Array<Edit> => {
  const claim = (rule: string): Scan => {
    const ruling = place.policy.found({ by: "shape", rule, kind: Shapes.kinds[rule] })
    return typeof ruling === "object" ? claiming(pass, place, ruling) : () => []
  }
  const edits = Shapes.mayHold(text) ? Shapes.find(text, claim) : []
  const hasBareTokens = place.key === "referer" || place.key === "sec-websocket-protocol"
  return hasBareTokens ? [...edits, ...Shapes.bareTokens(text, claim("link-token"))] : edits
}

interface Token {
  readonly start: number
  readonly raw: string
  readonly place: Place
  readonly isNumber: boolean
  readonly isEscaped: boolean
}

/** Visits the values of the JSON at `start`, for as long as it is JSON, and returns where that is. */
const readJson = (text: string, start: number, root: Place, pass: Pass, visit: (token: Token) => void) => {
  const literal = /\s+|-?\d[\d.eE+-]*|true|false|null/y
  const unquoted = /[^\s,}\]]{1,4096}/y
  const stop = /["\\]/g
  const open: Array<{ readonly place: Place; index: number | undefined; name?: string }> = []
  const keys = new Map<string, string>()
  let [at, place, isKey] = [start, root, false]
  do {
    const mark = text[at++]
    const parent = open[open.length - 1]
    if (mark === "}" || mark === "]") open.pop()
    else if (mark === ":") isKey = false
    else if (mark === '"') {
      let [end, isEscaped] = [text.length, false]
      for (stop.lastIndex = at; stop.test(text); stop.lastIndex++, isEscaped = true) {
        if (text[stop.lastIndex - 1] === "\\") continue
        end = stop.lastIndex - 1
        break
      }
      const raw = text.slice(at, end)
      if (isKey && parent) {
        let key = keys.get(raw)
        if (key === undefined) {
          keys.set(raw, (key = Encodings.fromBinary(Encodings.unescape(raw))))
          pass.word?.(raw)
        }
        if (raw.length >= 16) visit({ start: at, raw, place: root, isNumber: false, isEscaped })
        place = parent.place.child(key, key === "value" || key === "Value" ? (parent.name ?? key) : key)
      } else {
        if (parent && Names.isLabel(place.key) && !(parent.name && place.policy.name(parent.name))) parent.name = raw
        visit({ start: at, raw, place, isNumber: false, isEscaped })
      }
      at = end + 1
    } else if (mark === "{" || mark === "[" || mark === ",") {
      if (mark !== ",") open.push({ place, index: mark === "[" ? 0 : undefined })
      const container = open.at(-1)!
      isKey = container.index === undefined
      if (container.index !== undefined) place = container.place.child(container.index++)
    } else {
      literal.lastIndex = unquoted.lastIndex = --at
      const raw = literal.exec(text)?.[0] ?? ""
      // A secret that lacks its quotes is one all the same.
      const word = (!isKey && place.reason && unquoted.exec(text)?.[0]) || ""
      const isUnquoted = word.length > raw.length
      if (isUnquoted) visit({ start: at, raw: word, place, isNumber: false, isEscaped: false })
      if (isUnquoted || raw === "") break
      if (/^[-\d]/.test(raw)) visit({ start: at, raw, place, isNumber: true, isEscaped: false })
      at += raw.length
    }
  } while (open.length > 0)
  return at
}

/** An event stream may deliver a string a few characters at a time, at the same place in each event. */
const reassembled = (strings: ReadonlyArray<Token>, place: Place, pass: Pass, nesting: number) =>
  Array.from(Map.groupBy(strings, ({ place }) => `${place.parent?.key}.${place.key}`).values()).flatMap((tokens) => {
    if (tokens.length < 2 || tokens.reduce((sum, { raw }) => sum + raw.length, 0) > 24 * tokens.length) return []
    const pieces = tokens.map(({ raw }) => Encodings.unescape(raw))
    const shares = Encodings.joined(pieces, (whole) => [
      ...contents(whole, place, pass, nesting + 1),
      ...(pass.search?.(whole) ?? [])
    ])
    return tokens.flatMap(({ raw, start }, index) =>
      shift(
        Encodings.backslash(raw, () => shares[index]!),
        start
      )
    )
  })
