/** Finds the secrets in one text: by the place it is in, by the names inside it, and by shape. */
import * as Json from "../cassette/Json.ts"
import * as Encodings from "./Encodings.ts"
import { type Edit, type Scan, shift, within } from "./Encodings.ts"
import * as JsonText from "./JsonText.ts"
import * as Names from "./Names.ts"
import type { Pass } from "./Pass.ts"
import type { Place } from "./Place.ts"
import type { Reason } from "./Rules.ts"
import * as Shapes from "./Shapes.ts"

/** How far names are followed into text inside text, such as a form in a URL in JSON. */
const maxNesting = 6

/** The scan for a text that is a secret as a whole. */
export const claiming =
  (pass: Pass, place: Place, reason: Reason): Scan =>
  (value) => {
    const { only, rule } = reason
    const isHarmless = only && ((only.test("a") && !only.test(value)) || Names.isDateUnder(rule, value))
    const text = isHarmless ? undefined : pass.claim?.(value, reason)
    return text === undefined ? [] : [{ start: 0, end: value.length, text, replacement: text, reason, place }]
  }

/** The secrets that a text gives away itself, and those from elsewhere that it holds. */
export const scan = (text: string, place: Place, pass: Pass): ReadonlyArray<Edit> => {
  if (!pass.claim) return []
  const edits = locate(text, place, pass, 0)
  const isAllReplaced = edits[0]?.start === 0 && edits[0].end === text.length
  return pass.search && !isAllReplaced ? [...edits, ...pass.search(text)] : edits
}

export const isDocument = (text: string): boolean =>
  /^\s{0,64}(?:\{\s*"|\[\s*["{[])/.test(text) && Json.tryParse(text) !== undefined

/** Only the secrets that a text gives away itself, by its place or its content. */
export const locate = (text: string, place: Place, pass: Pass, nesting = 0): ReadonlyArray<Edit> => {
  const { reason } = place
  if (reason?.as) return claiming(pass, place, reason)(text)
  if (reason && (reason.only?.test(text) ?? true) && !isDocument(text))
    return inSecret(text, reason, place, pass, nesting)
  if (text.length < 4) return []
  const edits = place.ruling === "allowed" ? [] : contents(text, place, pass, nesting + 1)
  const echo = pass.echo?.(text)
  return echo ? [...edits, { ...echo, place }] : edits
}

/** A secret keeps its structure, such as the scheme of a URL or the claims of a JWT. */
const inSecret = (text: string, reason: Reason, place: Place, pass: Pass, nesting: number) => {
  const claim = claiming(pass, place, reason)
  const inside: Scan = (part) => contents(part, place.ruled(undefined), pass, nesting + 1)
  // A password has no structure to keep, even if it starts like a URL or a header.
  if (reason.kind === "password") return Shapes.token(text, claim, inside)
  const claimPassword = claiming(pass, place, { ...reason, kind: "password" })
  const parts: Scan = (part) => Shapes.parts(part, claim, claimPassword, inside)
  return reason.kind === "config" ? within(text, listItem, parts, 1) : parts(text)
}

const listItem = /(?<![^,]) ?([^,]+)/dg

/** The secrets inside a text that is none as a whole. */
const contents = (text: string, place: Place, pass: Pass, nesting: number): ReadonlyArray<Edit> => {
  // Most text has none of the punctuation that gives a value a name.
  if (nesting > maxNesting || !/[="'<[{]/.test(text)) return shapes(text, place, pass)
  const boundary = /^--[^\r\n]{1,70}(?=\r\n)/.exec(text)?.[0]
  return boundary && text.includes("form-data;")
    ? inMultipart(text, `\r\n${boundary}`, place, pass, nesting)
    : inJsonAndProse(text, place, pass, nesting)
}

const named = (value: string, name: string, parent: Place, pass: Pass, nesting: number) =>
  locate(value, parent.child(Encodings.fromBinary(name)), pass, nesting)

const formPart = /form-data; name="([^"\r\n]{1,128})"[^\r\n]{0,512}\r\n(?:[^\r\n]{1,256}\r\n){0,4}\r\n(.*)/dgs

const inMultipart = (text: string, separator: string, place: Place, pass: Pass, nesting: number) => {
  let next = 0
  return text.split(separator).flatMap((part) => {
    const start = next
    next += part.length + separator.length
    const edits = within(part, formPart, (value, match) => named(value, match[1]!, place, pass, nesting), 2)
    return shift(edits, start)
  })
}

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

/** Queries, forms, XML and sentences. */
const inProse = (text: string, place: Place, pass: Pass, nesting: number): Array<Edit> => {
  if (text.length < 4) return []
  const inPair = (raw: string, { 1: name }: RegExpExecArray) =>
    Encodings.form(raw, (value) => named(value, queryName(name!.replace(/%5[BD]/gi, "_"), value), place, pass, nesting))
  const inLabelled = (value: string, { 1: name }: RegExpExecArray) => named(value, name!, place, pass, nesting)
  return [
    ...within(text, /\s/.test(text) ? pairInProse : pair, inPair, 2),
    ...labelled.flatMap((pattern) => within(text, pattern, inLabelled, 2)),
    ...shapes(text, place, pass)
  ]
}

const inToken = ({ start, raw, place, isNumber, isEscaped }: JsonText.Token, pass: Pass, nesting: number) => {
  const edits = isEscaped
    ? Encodings.backslash(raw, (value) => locate(value, place, pass, nesting))
    : locate(raw, place, pass, nesting)
  if (edits.length === 0) return edits
  const quoted = (edit: Edit) => (/^\d+$/.test(edit.text) ? edit : { ...edit, text: `"${edit.text}"` })
  return shift(isNumber ? edits.map(quoted) : edits, start)
}

const jsonOrQuotation = new RegExp(String.raw`\{\s{0,64}"|\[\s{0,64}["{[]|^\[\d|${Shapes.quotation}`, "g")

/** Any number of JSON documents, with prose around them. */
const inJsonAndProse = (text: string, place: Place, pass: Pass, nesting: number): Array<Edit> => {
  const edits: Array<ReadonlyArray<Edit>> = []
  const starts: Array<number> = []
  const opening = new RegExp(jsonOrQuotation)
  let at = 0
  for (let match; (match = opening.exec(text));) {
    const isQuotation = /^\w/.test(match[0])
    if (isQuotation) continue
    starts.push(match.index)
    edits.push(shift(inProse(text.slice(at, match.index), place, pass, nesting), at))
    at = JsonText.read(text, match.index, place.part(), pass, (token) => {
      const own = inToken(token, pass, nesting)
      if (own.length > 0) edits.push(own)
    })
    opening.lastIndex = at
  }
  edits.push(shift(inProse(text.slice(at), place, pass, nesting), at))
  if (starts.length > 1) edits.push(acrossDocuments(text, starts, place, pass, nesting))
  return edits.flat()
}

/** Pieces this short on average are more likely one text than many. */
export const areFragments = (pieces: ReadonlyArray<string>): boolean =>
  pieces.reduce((sum, { length }) => sum + length, 0) <= 24 * pieces.length

/** An event stream may deliver a string a few characters at a time, at the same place in each event. */
const acrossDocuments = (text: string, starts: ReadonlyArray<number>, place: Place, pass: Pass, nesting: number) => {
  // Read again, because keeping every string of one large document costs more than reading it.
  const strings: Array<JsonText.Token> = []
  for (const start of starts)
    JsonText.read(text, start, place.part(), pass, (token) => token.isNumber || strings.push(token))
  const series = Map.groupBy(strings, ({ place }) => `${place.parent?.key}.${place.key}`)
  const inWhole: Scan = (whole) => [...contents(whole, place, pass, nesting + 1), ...(pass.search?.(whole) ?? [])]
  return Array.from(series.values()).flatMap((tokens) => {
    const raws = tokens.map(({ raw }) => raw)
    if (raws.length < 2 || !areFragments(raws)) return []
    const shares = Encodings.joined(raws.map(Encodings.unescape), inWhole)
    return tokens.flatMap(({ raw, start }, index) => {
      const edits = Encodings.backslash(raw, () => shares[index]!)
      return shift(edits, start)
    })
  })
}

export const shapes = (text: string, place: Place, pass: Pass): Array<Edit> => {
  const claim = (rule: string): Scan => {
    const ruling = place.policy.found({ by: "shape", rule, kind: Shapes.kinds[rule] })
    return typeof ruling === "object" ? claiming(pass, place, ruling) : () => []
  }
  const edits = Shapes.mayHold(text) ? Shapes.find(text, claim) : []
  const hasBareTokens = place.key === "referer" || place.key === "sec-websocket-protocol"
  return hasBareTokens ? [...edits, ...Shapes.bareTokens(text, claim("link-token"))] : edits
}
