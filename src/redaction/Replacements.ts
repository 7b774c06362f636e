/** Decides what replaces each secret of a cassette. */
import { createHmac } from "node:crypto"
import type { Cassette } from "../cassette/Cassette.ts"
import { asBytes, collect, type Collection, type Env, harmlessDraws } from "./Collection.ts"
import { Dictionary, type Reach } from "./Dictionary.ts"
import * as Draws from "./Draws.ts"
import * as Encodings from "./Encodings.ts"
import type { Policy, Reason, Rules } from "./Rules.ts"
import * as StandIn from "./StandIn.ts"

interface Secret {
  readonly value: string
  readonly reason: Reason
  /** It is the stand-in of an earlier redaction, and stays. */
  readonly isDone: boolean
}

interface Choice {
  readonly standIn: string
  /** Of a draw: the codes and tokens that may be computed from it. */
  readonly pairs?: Draws.Pairs
}

/** Such a value is not made of other secrets. */
const isWhole = ({ kind }: Reason) => kind === "bytes" || kind === "picks" || kind === "quoted"

/** Short secrets are also words and numbers that mean something else. */
export const reachOf = (value: string, { kind }: Reason): Reach => {
  if (kind === "quoted" || kind === "picks") return "none"
  const isPure = /^(?:[A-Za-z]+|\d+)$/.test(value)
  if (value.length >= (isPure ? 16 : 8)) {
    if (kind === "config" || kind === "ambient")
      return /(?=[a-z]*\d)[a-z\d]{16}/i.test(value.slice(0, 256)) ? 12 : "whole"
    return kind === "drawn" || kind === "bytes" ? 8 : 12
  }
  return kind !== "ambient" && (value.length >= 6 || !isPure || kind === "config" || kind === "drawn") ? "word" : "none"
}

/** A parser's excerpt says what was wrong, so it stays unless it has four characters in a row of a secret. */
const quotesAny = (excerpt: string, secrets: ReadonlyArray<Secret>) => {
  const pieces = Array.from(excerpt.slice(3), (_, at) => excerpt.slice(at, at + 4))
  return secrets.some(({ value }) => pieces.some((piece) => value.includes(piece)))
}

/** The stand-ins of an earlier recording, to be used again for secrets of the same rule and shape. */
const reusable = (previous: Cassette, policy: Policy) => {
  const marks = new Set(previous.redactions.flatMap(({ mark, as }) => (as ? [] : mark)))
  const standIns = Array.from(collect(previous, policy, {}).secrets).filter(([value]) => marks.has(StandIn.mark(value)))
  return Map.groupBy(standIns.map(([value, reason]) => asBytes(value, reason)).toReversed(), ([value, reason]) =>
    StandIn.signature(value, reason)
  )
}

/** The parts of a secret come before it: those with a rule of their own, the whole ones, and then the shortest. */
const inOrder = (cassette: Cassette, { secrets }: Collection): Array<Secret> => {
  const replaced = new Map(cassette.redactions.map(({ mark, as }) => [mark, as]))
  const turn = ({ value, reason }: Secret) => (reason.as ? -2 : isWhole(reason) ? -1 : value.length)
  return Array.from(secrets, ([found, why]) => {
    const [value, reason] = asBytes(found, why)
    const mark = replaced.size > 0 ? StandIn.mark(found) : ""
    const isDone = replaced.has(mark) && (reason.as === undefined || reason.as === replaced.get(mark))
    return { value, reason, isDone }
  }).sort((a, b) => turn(a) - turn(b))
}

/** What the rules `hash`, `mask` and `drop` put in the place of a stand-in. */
const ruledText = (value: string, as: Reason["as"], { salt }: Rules) => {
  if (as === "hash") return `hmac-${createHmac("sha256", salt!).update(value, "latin1").digest("hex").slice(0, 32)}`
  return as === "mask" ? StandIn.masked : ""
}

/** Fills a dictionary with stand-ins, no two of which are alike. */
class Chooser {
  readonly dictionary = new Dictionary()
  readonly #taken = new Set<string>()
  readonly #collection: Collection
  readonly #earlier: ReturnType<typeof reusable> | undefined

  constructor(collection: Collection, earlier: ReturnType<typeof reusable> | undefined) {
    this.#collection = collection
    this.#earlier = earlier
  }

  choose({ value, reason, isDone }: Secret): Choice {
    if (isDone) return { standIn: value, pairs: new Map(Draws.derived(value, reason).map((text) => [text, text])) }
    return isWhole(reason) ? this.#fresh(value, reason) : { standIn: this.#composed(value, reason) }
  }

  /** Enters a secret, and each text that code makes of it. */
  add(value: string, reason: Reason, { standIn, pairs }: Choice, replacement = standIn) {
    const enter = (text: string, its: string, reach: Reach) =>
      this.dictionary.add(
        { value: text, standIn: its, replacement: replacement === standIn ? its : replacement, reason },
        reach
      )
    this.#taken.add(standIn)
    enter(value, standIn, this.#collection.words.has(value) ? "none" : reachOf(value, reason))
    const standIns = StandIn.spellings(standIn, reason, value)
    StandIn.spellings(value, reason, value).forEach((text, at) => enter(text, standIns[at]!, reachOf(text, reason)))
    // Most of these were never computed, so a short piece of one would be a match by chance.
    pairs?.forEach((its, text) => enter(text, its, text.length < 12 ? "word" : 12))
  }

  #fresh(value: string, reason: Reason): Choice {
    const derived = Draws.derived(value, reason)
    const candidate = (standIn: string) => ({ standIn, ...Draws.pair(derived, Draws.derived(standIn, reason)) })
    const first = StandIn.make(value, reason)
    const old = this.#earlier?.get(StandIn.signature(first, reason))?.pop()?.[0]
    const reused = old === undefined || this.#taken.has(old) ? undefined : candidate(old)
    if (reused?.agree) return reused

    const isFree = (standIn: string) => !this.#taken.has(standIn) && !this.#collection.secrets.has(standIn)
    const maxTries = derived.length > 0 ? 20_000 : 20
    let choice = candidate(first)
    for (let tries = 0; tries < maxTries && !(choice.agree && isFree(choice.standIn)); tries++)
      choice = candidate(StandIn.make(value, reason))
    return choice
  }

  /** A secret that is made of others gets a stand-in that is made of theirs, as the app will make it on replay. */
  #composed(value: string, reason: Reason): string {
    const isPart = ({ start, end, text, replacement, reason: { kind } }: Encodings.Edit) =>
      text.length === end - start && (kind === "bytes" || (text.length >= 8 && text.length >= replacement.length))
    const parts = this.dictionary.search(value).filter(isPart)
    if (parts.length === 0) return this.#fresh(value, reason).standIn
    const isBuilt = parts.some(({ reason: { kind } }) => kind === "bytes" || kind === "drawn")
    const around = isBuilt
      ? value.replace(/[A-Za-z\d]{12,}/g, (run) => StandIn.make(run, reason))
      : this.#fresh(value, reason).standIn
    const standIn = Encodings.apply(around, parts)
    // Base64 that is not padded is of the dialect for URLs, even if it happens to have no `-` or `_` to show that.
    const isForUrls = value.length % 4 !== 0 && /^[\w-]+$/.test(value)
    return isForUrls ? standIn.replaceAll("+", "-").replaceAll("/", "_") : standIn
  }
}

export const choose = (cassette: Cassette, policy: Policy, rules: Rules, env: Env, previous?: Cassette): Dictionary => {
  const collection = collect(cassette, policy, env)
  const chooser = new Chooser(collection, previous && reusable(previous, policy))
  const { dictionary } = chooser

  for (const rule of rules.restore ?? []) {
    const [value, reason] = [Encodings.toBinary(env[rule] ?? ""), { by: "origin", rule, as: "mask" } as const]
    if (value !== "") chooser.add(value, reason, { standIn: StandIn.make(value, reason) }, `<${rule}>`)
  }

  const secrets = inOrder(cassette, collection)
  const quotable = secrets.filter(({ reason, isDone }) => !isDone && reason.kind !== "quoted")
  const isHarmlessDraw = harmlessDraws(cassette, collection)
  for (const secret of secrets) {
    const { value, reason, isDone } = secret
    if (dictionary.known.has(value) || isHarmlessDraw(value, reason)) continue
    // A word that is in the app's own SQL or keys is no secret, and must go on agreeing with them.
    if (reason.kind === "config" && collection.words.has(value)) continue
    if (reason.rule === "json-error" && !isDone && !quotesAny(value, quotable)) continue
    const ruled = reason.as && !isDone ? ruledText(value, reason.as, rules) : undefined
    chooser.add(value, reason, chooser.choose(secret), ruled)
  }
  return dictionary
}
