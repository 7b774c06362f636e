/** Random values in the shape of a secret: its length, prefix, separators and alphabet, and nothing more. */
import { Buffer } from "node:buffer"
import { randomFillSync, randomInt } from "node:crypto"
import { fromBinary, toBinary } from "./Encodings.ts"
import type { Reason } from "./Rules.ts"
import * as Shapes from "./Shapes.ts"

/** What the rule `mask` leaves, and a report shows of a real secret. */
export const masked = "[REDACTED]"

const [digits, lower, upper] = ["0123456789", "abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ"]
const classes: ReadonlyArray<readonly [RegExp, string]> = [
  [/\d/, digits],
  [/[a-z]/, lower],
  [/[A-Z]/, upper]
]

const pick = (alphabet: string) => alphabet[randomInt(alphabet.length)]!

const draw = (alphabet: string, length: number) => {
  if (length < 8) return Array.from({ length }, () => pick(alphabet)).join("")
  const codes = randomFillSync(new Uint16Array(length)).map((number) => alphabet.charCodeAt(number % alphabet.length))
  return Buffer.from(codes).toString("latin1")
}

/** The characters of each class that `text` has. */
const alphabetOf = (text: string) => classes.map(([pattern, members]) => (pattern.test(text) ? members : "")).join("")

/** A character of the same length in UTF-8 and in UTF-16. */
const foreign = (c: string) =>
  String.fromCodePoint((c.length > 1 ? 0x1f600 : c < "\u0800" ? 0x430 : 0x4e00) + randomInt(32))

/** The pattern of digits and letters in a hash would identify what was hashed, so each is drawn from the whole alphabet. */
const run = (text: string) => {
  const { length } = text
  if (/^\d+$/.test(text)) return pick(digits.slice(1)) + draw(digits, length - 1)
  if (length >= 8 && /^[\da-f]+$/.test(text)) return draw(`${digits}abcdef`, length)
  if (length >= 8 && /^[\dA-F]+$/.test(text)) return draw(`${digits}ABCDEF`, length)
  if (length >= 16 && /^[A-Z2-7]+$/.test(text)) return draw(`${upper}234567`, length)
  return draw(alphabetOf(text) || lower, length)
}

const uuid = /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/i
const prefix = new RegExp(`^(?:${Shapes.keyPrefix.source})(?=.{8})`)

const token = (text: string) => {
  if (uuid.test(text)) {
    const alphabet = digits + (/[A-F]/.test(text) ? "ABCDEF" : "abcdef")
    return text.replace(/\w/g, (c, index) => (index === 14 ? c : pick(index === 19 ? alphabet.slice(8, 12) : alphabet)))
  }
  if (/^\d{1,3}(?:\.\d{1,3}){3}$/.test(text))
    return text.replace(/\d+/g, ({ length }) => (length === 3 ? `1${draw(digits, 2)}` : run("1".repeat(length))))
  const kept = prefix.exec(text)?.[0] ?? ""
  const rest = text.slice(kept.length)
  // In base64, `+` and `/` are part of the secret, and in a digest so are `-` and `_`.
  const isDigest = [22, 43, 86].includes(rest.length) && /[A-Z]/.test(rest)
  const runs = isDigest
    ? /[\w+/-]+/g
    : /^[A-Za-z\d+/]{20,}=*$/.test(rest) && !rest.startsWith("/")
      ? /[^=]+/g
      : /[A-Za-z\d]+/g
  return kept + rest.replace(runs, run).replace(/\P{ASCII}/gu, foreign)
}

/** Strength rules count characters of each class, so those stay, in another order. */
const password = (text: string) => {
  const pool = Array.from(text.replace(/[^!-~]/g, ""), (c) => pick(alphabetOf(c) || c))
  const takeAny = () => {
    const at = randomInt(pool.length)
    const taken = pool[at]!
    pool[at] = pool.at(-1)!
    pool.pop()
    return taken
  }
  return text.replace(/[!-~]/g, takeAny).replace(/\P{ASCII}/gu, foreign)
}

/** The brand and the last four digits, which apps store, stay. */
const card = (text: string): string => {
  const drawn = text.slice(0, 2) + text.slice(2, -4).replace(/\d/g, () => pick(digits)) + text.slice(-4)
  return Shapes.isCard(drawn) ? drawn : card(text)
}

/** What is called a password may be a key or a digest, whose classes of characters must not be counted. */
const isPassword = (text: string, { kind }: Reason) => {
  if (kind !== "password" || /^\d+$/.test(text) || uuid.test(text) || prefix.test(text)) return false
  const isEncoded = text.length >= 40 ? !/[^\w+/=.-]/.test(text) : text.length >= 22 && !/[^A-Za-z\d]/.test(text)
  return !(isEncoded && /[A-Za-z\d]{16}/.test(text))
}

/** Base64 that does not fill its last character ends in zero bits, and a strict decoder takes nothing else. */
const base64Ending = (text: string) => {
  const [tail = "", last = "", padding = ""] = /[\w+/-]{15}([AEIMQUYcgkosw048])(={0,2})$/.exec(text.slice(-18)) ?? []
  return /[g-z]/i.test(tail) ? { at: text.length - padding.length - 1, last, padding } : undefined
}

const textual = (text: string, reason: Reason) => {
  const isCounted = isPassword(text, reason)
  const ending = base64Ending(text)
  if (ending === undefined) return isCounted ? password(text) : token(text)
  const { at, last, padding } = ending
  const alphabet = alphabetOf(isCounted ? last : text.replace(/\d/g, ""))
  const endings = Array.from("AQgw048").filter((c) => alphabet.includes(c))
  return (isCounted ? password(text.slice(0, at)) : token(text).slice(0, at)) + pick(endings.join("")) + padding
}

export const make = (value: string, reason: Reason): string => {
  if (reason.kind === "picks") return value.replace(/\d+/g, () => String(randomInt(reason.choices!)))
  // Bytes whose base64 is only letters and digits are spelled alike in every dialect, and need no escapes.
  if (reason.kind === "bytes")
    return Buffer.from(draw(digits + lower + upper, Math.ceil((value.length * 4) / 3)), "base64").toString("latin1")
  const text = fromBinary(value)
  if (toBinary(text) !== value) return make(value, { ...reason, kind: "bytes" })
  if (Shapes.isCard(text)) return card(text)
  if (!/[A-Za-z\d\x80-\xff]/.test(value)) return draw("!*-._~", value.length)
  // A draw may happen to lack a digit or a capital that the app asks for.
  let standIn = textual(text, reason)
  for (let tries = 0; tries < 100 && text.length < 256 && alphabetOf(standIn) !== alphabetOf(text); tries++)
    standIn = textual(text, reason)
  return toBinary(standIn)
}

/** Equal for two stand-ins when either would do for the other's secret. */
export const signature = (standIn: string, reason: Reason): string => {
  if (reason.kind === "picks") return `${standIn.split(" ").length} of ${reason.choices}`
  const pattern = standIn
    .replace(/[a-z]/g, "a")
    .replace(/[A-Z]/g, "A")
    .replace(/\d/g, "0")
    .replace(/[\x80-\xff]/g, "u")
  const layout = Shapes.isCard(standIn)
    ? standIn.slice(0, 2) + standIn.slice(-4)
    : isPassword(standIn, reason)
      ? Array.from(pattern).toSorted().join("")
      : `${prefix.exec(standIn)?.[0]} ${/^(?:\d{4,}|[\da-f-]{16,})$/.test(standIn)} ${pattern.replace(/\w/g, "a")}`
  return `${reason.rule} ${standIn.length} ${reason.kind === "bytes" ? "" : layout}`
}

/** By which a later pass knows a stand-in from a secret. Not `node:crypto`: inside a replay that is a recorded call. */
export const mark = (standIn: string): string => {
  let [high, low] = [0x811c9dc5, 0x9e3779b9]
  for (let at = 0; at < standIn.length; at++) {
    high = Math.imul(high ^ standIn.charCodeAt(at), 0x01000193)
    low = Math.imul(low ^ (low >>> 15) ^ high, 0x85ebca6b)
  }
  return ((high >>> 16) * 2 ** 32 + (low >>> 0)).toString(16).padStart(12, "0")
}

const nanoid = "useandom-26T198340PX75pxJACKVERYMINDBUSHWOLF_GQZbfghjklqvwyzrict"

const asUuid = (hex: string) =>
  hex.replace(
    /^(.{8})(.{4}).(.{3})(.)(.{3})/,
    (_, a, b, c, variant, d) => `${a}-${b}-4${c}-${"89ab"[Number.parseInt(variant, 16) & 3]}${d}-`
  )

const uuidSpellings = (id: string) => [id, id.replaceAll("-", "")].flatMap((text) => [text, text.toUpperCase()])

/** The texts that code makes of a value. A secret and its stand-in give lists that pair up. */
export const spellings = (value: string, { kind, width = 0 }: Reason, original: string): Array<string> => {
  if (kind === "config") return [value.toLowerCase()]
  if (kind === "drawn" && uuid.test(original)) return uuidSpellings(value)
  if (kind !== "bytes") return [value.padStart(width, "0"), Shapes.isCard(original) ? value.replace(/\D/g, "") : value]
  const bytes = Buffer.from(value, "latin1")
  const id = Buffer.from(bytes.map((byte) => nanoid.charCodeAt(byte & 63))).toString("latin1")
  // Longer bytes are no token. Their hex and base64 are still found, by decoding.
  if (bytes.length > 1024) return [id]
  const hex = bytes.toString("hex")
  return [
    hex,
    hex.toUpperCase(),
    bytes.toString("base64"),
    bytes.toString("base64url"),
    id,
    ...(bytes.length === 16 ? uuidSpellings(asUuid(hex)) : [])
  ]
}
