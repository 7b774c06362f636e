/** The codes and tokens that apps compute from secure draws. A stand-in gives them too, so a replay makes the same. */
import { Buffer } from "node:buffer"
import type { Entry } from "../cassette/Cassette.ts"
import * as Json from "../cassette/Json.ts"
import type { Reason } from "./Rules.ts"

const [digits, lower] = ["0123456789", "abcdefghijklmnopqrstuvwxyz"]
const upper = lower.toUpperCase()
const without = (alphabet: string, lookAlikes: RegExp) => alphabet.replace(lookAlikes, "")

const oneCase = [
  lower,
  lower + digits,
  digits + lower,
  `${digits}abcdef`,
  `${lower}234567`,
  without(digits + lower, /[ilou]/g),
  without(lower + digits, /[lo01]/g),
  without(lower + digits, /[io01]/g),
  without(digits + lower, /[io01]/g)
]
const alphabets = [
  digits,
  ...oneCase.flatMap((alphabet) => [alphabet, alphabet.toUpperCase()]),
  ...[lower + upper, upper + lower].flatMap((letters) => [
    letters,
    letters + digits,
    digits + letters,
    `${letters}${digits}-_`
  ]),
  without(digits + upper + lower, /[0IOl]/g)
]

/** In one piece: text that is joined a character at a time is slow to look up. */
const spell = (numbers: ReadonlyArray<number>, alphabet: string, index: (number: number, size: number) => number) =>
  numbers.map((number) => alphabet[index(number, alphabet.length)]).join("")
const remainder = (number: number, size: number) => number % size
const highBits = (byte: number, size: number) => (byte * size) >> 8

/** Shorter codes would also be found in years, ports and ids. */
const codes = (number: number) => [
  String(number % 1e6).padStart(6, "0"),
  String(number % 1e6).padStart(5, "0"),
  String((number % 9e5) + 1e5),
  String(number % 1e8).padStart(8, "0"),
  String((number % 9e7) + 1e7)
]

const tokens = (numbers: ReadonlyArray<number>, index: typeof remainder) =>
  numbers.length < 6 || numbers.length > 64 ? [] : alphabets.map((alphabet) => spell(numbers, alphabet, index))

/** What may be computed from a draw. A draw and its stand-in give lists that pair up. */
export const derived = (value: string, { rule, kind, choices }: Reason): Array<string> => {
  if (kind === "picks") {
    const picks = value.split(" ").map(Number)
    return alphabets.filter(({ length }) => length === choices).map((alphabet) => spell(picks, alphabet, remainder))
  }
  if (rule !== "random" || kind !== "bytes" || value.length > 256) return []
  const bytes = Buffer.from(value, "latin1")
  const { length } = bytes
  const words = Array.from({ length: length % 4 ? 0 : length / 4 }, (_, index) => bytes.readUInt32LE(index * 4))
  return [
    ...(length >= 3 && length <= 6 ? [bytes.readUIntLE(0, length), bytes.readUIntBE(0, length)].flatMap(codes) : []),
    ...tokens([...bytes], remainder),
    ...tokens([...bytes], highBits),
    ...tokens(words, remainder)
  ]
}

/** What each derived text becomes. */
export type Pairs = ReadonlyMap<string, string>

/**
 * Pairs what a draw gives with what a stand-in gives. Where two computations give one text for the draw, they must
 * for the stand-in, because the cassette does not say which ran. Otherwise the two do not agree.
 */
export const pair = (
  texts: ReadonlyArray<string>,
  standIns: ReadonlyArray<string>
): { readonly pairs: Pairs; readonly agree: boolean } => {
  const pairs = new Map<string, string>()
  let agree = true
  texts.forEach((text, index) => {
    const earlier = pairs.get(text)
    if (earlier === undefined) pairs.set(text, standIns[index]!)
    else agree &&= earlier === standIns[index]
  })
  return { pairs, agree }
}

/** How many numbers from 0 an entry drew one of. */
const choicesOf = ({ seam, op, args, value }: Entry) => {
  if (seam !== "random" || !Json.isObject(value) || typeof value["value"] !== "number") return 0
  if (op === "randomInt" && Json.isArray(args)) return Number(args[0] === 0 ? args[1] : args[1] ? 0 : args[0])
  return Json.isObject(args) && args["min"] === 0 ? Number(args["max"]) + (args["halfOpen"] ? 0 : 1) : 0
}

export interface Picks {
  readonly start: number
  readonly choices: number
  readonly numbers: Array<number>
}

/** Small numbers, drawn one after another, that are the characters of a code. Dice and percentages are not. */
export const picks = (entries: ReadonlyArray<Entry>): Array<Picks> => {
  const runs: Array<Picks> = []
  entries.forEach((entry, index) => {
    const [choices, last] = [choicesOf(entry), runs.at(-1)]
    if (!(choices === 10 || (choices >= 16 && choices <= 94))) return
    const number = (entry.value as { value: number }).value
    if (last?.choices === choices && last.start + last.numbers.length === index) last.numbers.push(number)
    else runs.push({ start: index, choices, numbers: [number] })
  })
  return runs.filter(({ choices, numbers }) => numbers.length >= (choices === 10 ? 4 : 6))
}
