/** Secrets that their look gives away, and the parts of a secret that are only its structure. */
import { Buffer } from "node:buffer"
import * as Encodings from "./Encodings.ts"
import { type Edit, type Scan, within } from "./Encodings.ts"
import * as Names from "./Names.ts"
import type { Reason } from "./Rules.ts"

export const keyPrefix: RegExp =
  /[srp]k_(?:live|test)_|whsec_|sk-(?:proj-|ant-(?:api\d\d-)?)?|gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|xapp-|npm_|hf_|gsk_|shpat_|SG\.|ya29\.|AIza|A[KS]IA/

const luhnSum = (digits: string) =>
  Array.from(digits)
    .toReversed()
    .reduce(
      (sum, digit, index) => sum + (index % 2 ? ((Number(digit) * 2) % 10) + Number(digit > "4") : Number(digit)),
      0
    ) % 10

export const isCard = (text: string): boolean => {
  const digits = text.replace(/[ -]/g, "")
  return /^(?:(?:4\d|5[1-5]|2[2-7]|35|6[0245])\d{14}|3[47]\d{13}|3[068]\d{12})$/.test(digits) && luhnSum(digits) === 0
}

// No pattern may fail after a long run that a later start could read again: that is quadratic.
const jwt = /eyJ[\w-]*(?:\.([\w-]*)\.([\w-]{8,}(?:\.[\w-]+\.[\w-]{16,})?))?/dg
const privateKey = /-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----([^-]*)/dg
const userinfo = /:\/\/[^\s/:@]{0,256}:([^\s/"<>?#]{1,256})@/dg
const keyAsUser = /:\/\/([\w.~%+=-]{16,256})(?::[^\s/"<>?#]{0,256})?@/dg
const passwordHash = /\$(?:2[abxy]|argon2i?d?|scrypt|pbkdf2[\w-]{0,8}|[156y])\$[\w$=,./+-]{20,400}/g
const apiKey = new RegExp(`(?<![A-Za-z\\d])(?!pk_)(?:${keyPrefix.source})[\\w-]{16,256}(?:\\.[\\w-]{32,256})?`, "g")
const bearer = /\b[Bb]earer,? ([\w~+/-]{16,4096}=*)(?![\w.~+/-])/dg
const card = /(?<![\w.-])[2-6]\d{3}(?:\d{10,12}|(?:[ -]\d{4}){3}|[ -]\d{6}[ -]\d{4,5})(?![\w-]|\.\d)/g
const linkToken =
  /\/(?:magic|reset|verify|confirm|activate|invite|token|unsubscribe)(?:-[a-z]{1,12})?\/([\w-]{16,256})(?![\w.-])/dg

// Errors that quote data without its names: PostgreSQL's for a row, and V8's and JavaScriptCore's for JSON.
const failingRow = /Failing row contains \(([^]+?)(?:\)\.(?![^\n"])|$)/dg
const jsonExcerpt = /Unexpected token '[^]{1,4}', \.{0,3}"([^]{4,160}?)"\.{0,3} is not valid JSON/dg
const jsonWord = /JSON Parse error: Unexpected identifier "([^"]{4,256})"/dg

const either = (...patterns: Array<RegExp>) => patterns.map(({ source }) => source).join("|")

/** What looks like JSON in such an error is only a part of what it quotes. */
export const quotation: string = either(failingRow, jsonExcerpt, jsonWord)

const any = new RegExp(
  `${either(userinfo, keyAsUser, jwt, privateKey, passwordHash, apiKey, bearer, card, linkToken)}|${quotation}`
)

export const kinds: Readonly<Record<string, Reason["kind"]>> = {
  "url-password": "password",
  "failing-row": "quoted",
  "json-error": "quoted"
}

/** Rules out most text in one scan. */
export const mayHold = (text: string): boolean => text.length >= 8 && any.test(text)

/** Many APIs take their key as the user's name. An address is no key. */
const ifKey =
  (claim: Scan): Scan =>
  (text) =>
    Names.tokenLike.test(text) && !text.includes("@") ? claim(text) : []

/** `claim` gives the scan for a shape, which replaces all that it is handed. */
export const find = (text: string, claim: (shape: string) => Scan): Array<Edit> => [
  ...within(text, failingRow, claim("failing-row"), 1),
  ...[jsonExcerpt, jsonWord].flatMap((pattern) => within(text, pattern, claim("json-error"), 1)),
  ...within(text, linkToken, (token) => (isSlug(token) ? [] : ifKey(claim("link-token"))(token)), 1),
  ...within(text, userinfo, (password) => Encodings.percent(password, claim("url-password")), 1),
  ...within(text, keyAsUser, (user) => Encodings.percent(user, ifKey(claim("url-password"))), 1),
  ...within(text, jwt, (rest) => within(rest, segment, claim("jwt")), 2),
  ...within(text, privateKey, (lines) => pem(lines, claim("private-key")), 1),
  ...within(text, passwordHash, (hash) => fields(hash, claim("password-hash"))),
  ...within(text, apiKey, (key) => (/[A-Z\d]/.test(key.slice(-16)) ? claim("api-key")(key) : [])),
  ...within(text, bearer, (token) => ifKey(claim("bearer-token"))(token), 1),
  ...within(text, card, (number) => (isCard(number) ? claim("card-number")(number) : []))
]

const segment = /[\w-]+/g

const isSlug = (text: string) => /^[a-z\d-]+$/.test(text) && /[g-z]-|-[g-z]/.test(text)

/** For headers that carry tokens without a name. Most ids are shorter, in one case, or UUIDs. */
export const bareTokens = (text: string, claim: Scan): Array<Edit> =>
  within(text, /(?<=^|[/, ])[\w-]{22,}(?![^/?#, ])/g, (part) =>
    /^[\da-f]{32,}$/.test(part) || (/[a-z][A-Z]/.test(part) && Names.tokenLike.test(part)) ? claim(part) : []
  )

const pem = (lines: string, claim: Scan) => within(lines, /(?<!\\)[A-Za-z\d+/]+=*/g, claim)

const field = /(?<![^,;$:])(?:\w{1,12}=(?=[^=,;$:]))?([^,;$:]+)/dg
const parameter = /^(?:\d{1,13}|2[abxy]|v\d|(?:sha|pbkdf2|scrypt|argon2|bcrypt|hmac)[\w-]{0,14})$/i

/** `$2b$10$…`, `salt:hash` and `t=17…,v1=…` keep their labels and parameters. */
const fields = (text: string, claim: Scan) => {
  if (!/[,;$:=]/.test(text)) return claim(text)
  const rest = Array.from(text.matchAll(field), (match) => match[1]!).filter((part) => !parameter.test(part))
  const isList =
    rest.some(({ length }) => length >= 22) && rest.every((part) => part.length >= 8 && !/[^\w+/=.-]/.test(part))
  return isList ? within(text, field, (part) => (parameter.test(part) ? [] : claim(part)), 1) : claim(text)
}

const url =
  /^[a-z][\w+.:-]{0,30}:\/\/(?:(?<user>[^\s/:@]{0,256})(?::(?<password>[^\s/]{0,256}))?@)?(?<host>[\w.-]*)(?<rest>\S*)$/di

/** A URL keeps its scheme, port and plain words, so that it parses, and agrees with the URLs that are made from it. */
const urlParts = (match: RegExpExecArray, claim: Scan, claimPassword: Scan) => {
  const part = (name: string, scan: Scan) => {
    const text = match.groups![name]
    return text ? Encodings.shift(scan(text), match.indices!.groups![name]![0]) : []
  }
  const opaque: Scan = (text) =>
    text.length >= 8 && /\d|.[A-Z]|[a-z]{16}/.test(text) && !/^[\d-]{10}$/.test(text) ? claim(text) : []
  return [
    ...part("user", (user) => Encodings.percent(user, match.groups!["password"] ? opaque : claim)),
    ...part("password", (password) => Encodings.percent(password, claimPassword)),
    ...part("host", (host) => (host.includes(".") && !/^(?:127|0)\./.test(host) ? claim(host) : [])),
    ...part("rest", (rest) =>
      within(rest, /(?<=[/=#])[^/?&#=]+(?![^/?&#])/g, (piece) => Encodings.percent(piece, opaque))
    )
  ]
}

/** The secret parts of a value that is known to hold a secret. `plain` scans what stays. */
export const parts = (text: string, claim: Scan, claimPassword: Scan, plain: Scan): ReadonlyArray<Edit> => {
  const [scheme] =
    /^(?:Bearer|Basic|Token|Bot|Api-?Key|Digest|OAuth|DPoP|SharedKey|AWS4-[\w-]{1,20}) +/i.exec(text) ?? []
  if (scheme) {
    const rest = text.slice(scheme.length)
    // With no password, the user is the key.
    const login: Scan = (pair) => [
      ...within(pair, /^[^:]+/g, /^[^:]*:$/.test(pair) ? claim : ifKey(claim)),
      ...within(pair, /^[^:]*:(.+)/dgs, claimPassword, 1)
    ]
    if (
      /^basic/i.test(scheme) &&
      /^[A-Za-z\d+/]+=*$/.test(rest) &&
      /^[^:\0-\x1f]*:/.test(Buffer.from(rest, "base64").toString())
    ) {
      return Encodings.shift(Encodings.base64(rest, login), scheme.length)
    }
    const edits = /^\w{1,32}=[^,]*,/.test(rest) ? within(rest, /[A-Za-z\d%+]{20,}/g, claim) : token(rest, claim, plain)
    return Encodings.shift(edits, scheme.length)
  }
  if (text.search(privateKey) !== -1) return within(text, privateKey, (lines) => pem(lines, claim), 1)
  const address = text.length <= 4096 && url.exec(text)
  return address ? [...urlParts(address, claim, claimPassword), ...plain(text)] : token(text, claim, plain)
}

/** A JWT keeps its header and claims, an encrypted one its header, and a hash its parameters. */
export const token = (text: string, claim: Scan, plain: Scan): ReadonlyArray<Edit> => {
  if (/^eyJ[\w-]*(?:\.[\w-]*){4}$/.test(text)) return within(text, /(?<=\.)[\w-]+/g, claim)
  if (!/^eyJ[\w-]*\.[\w-]*\.[\w-]*$/.test(text)) return fields(text, claim)
  return [
    ...within(text, /(?<=\.)[\w-]+$/g, claim),
    ...within(text, /(?<=\.)[\w-]+(?=\.)/g, (claims) => Encodings.base64(claims, plain))
  ]
}
