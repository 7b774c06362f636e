/** Collects the secrets of a cassette, and decides what replaces each. */
import { Buffer } from "node:buffer"
import { createHmac } from "node:crypto"
import type { Cassette } from "../cassette/Cassette.ts"
import { Dictionary, type Reach } from "./Dictionary.ts"
import * as Draws from "./Draws.ts"
import * as Encodings from "./Encodings.ts"
import * as Names from "./Names.ts"
import { Place } from "./Place.ts"
import type { Policy, Reason, Rules } from "./Rules.ts"
import * as StandIn from "./StandIn.ts"
import * as Text from "./Text.ts"
import { Walk } from "./Walk.ts"

export type Env = Readonly<Record<string, string | undefined>>

export const masked = "[REDACTED]"
const isPlaceholder = (value: string) => value === "" || value === masked || /^<[A-Z][A-Z\d_]*>$/.test(value)

const rank = ({ as, kind }: Reason) => (as ? 3 : kind === "ambient" ? 0 : kind === "config" ? 1 : 2)

/** Such a value is not made of other secrets. */
const isWhole = ({ kind }: Reason) => kind === "bytes" || kind === "picks" || kind === "quoted"

const collect = (cassette: Cassette, policy: Policy, env: Env) => {
  const secrets = new Map<string, Reason>()
  const words = new Set(["password", "secret", "token", "admin", "test", "user", "null", "true", "false"])
  const pass: Text.Pass = {
    claim(value, reason) {
      const before = secrets.get(value)
      if (!isPlaceholder(value) && (before === undefined || rank(reason) > rank(before))) secrets.set(value, reason)
      return undefined
    },
    word(word) {
      if (word.length <= 32 && /^(?:[a-z]{1,15}|[a-z]{2,}(?:[A-Z_-][a-z]{2,}){1,4})$/.test(word)) words.add(word)
    }
  }
  new Walk(policy, pass).cassette(cassette)
  // What was read at import, or by the live layer, can still turn up in an error.
  for (const [rule, value = ""] of Object.entries(env)) {
    if (value.length < 8) continue
    const isSecret = Names.isSecretVariable(Names.normalize(rule)) && !/^(?:\/[\w.@ -]*)+$/.test(value.slice(0, 256))
    if (!isSecret && !value.includes("://")) continue
    const ruling = policy.found({ by: "origin", rule, kind: "ambient" })
    if (typeof ruling !== "object") continue
    Text.scan(Encodings.toBinary(value), new Place(policy).ruled(isSecret ? ruling : undefined), {
      claim: (part) => (part.length < 8 ? undefined : pass.claim!(part, ruling))
    })
  }
  return { secrets, words }
}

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

/** A draw or a digest that came as text is also its bytes, so that all its spellings agree. */
const asBytes = (value: string, reason: Reason): readonly [string, Reason] => {
  const encoding = (["hex", "base64", "base64url"] as const).find(
    (encoding) => Buffer.from(value, encoding).toString(encoding) === value
  )
  const isText = reason.kind !== "drawn" || reason.as || value.length < 22 || value.length === 36 || !encoding
  return isText ? [value, reason] : [Buffer.from(value, encoding).toString("latin1"), { ...reason, kind: "bytes" }]
}

/** Not every draw is a secret: one is the request's id, and a byte or two are mostly a choice that the app computes with. */
const harmlessDraws = (cassette: Cassette, secrets: ReadonlyMap<string, Reason>) => {
  const ids = [cassette.id, cassette.traceId, cassette.outcome.response?.headers["x-request-id"]]
  const sendsCode =
    cassette.ledger.some(({ seam }) => seam === "mail") ||
    secrets.entries().some(([value, { by }]) => by === "name" && /^\d{4,8}$/.test(value))
  return (value: string, reason: Reason) => {
    if (reason.by !== "origin" || reason.rule !== "random") return false
    const spellings = [value, ...StandIn.spellings(value, reason, value)]
    if (spellings.some((text) => ids.includes(text))) return true
    return reason.kind === "bytes" && value.length < 3 && !sendsCode
  }
}

/** A parser's excerpt says what was wrong, so it stays unless it has four characters in a row of a secret. */
const quotesAny = (excerpt: string, secrets: ReadonlyArray<{ readonly value: string }>) => {
  const pieces = Array.from(excerpt.slice(3), (_, at) => excerpt.slice(at, at + 4))
  return secrets.some(({ value }) => pieces.some((piece) => value.includes(piece)))
}

/** The stand-ins of an earlier recording, to be used again for secrets of the same rule and shape. */
const reusable = (previous: Cassette | undefined, policy: Policy) => {
  if (previous === undefined) return new Map<string, Array<readonly [string, Reason]>>()
  const marks = new Set(previous.redactions.flatMap(({ mark, as }) => (as ? [] : mark)))
  const standIns = Array.from(collect(previous, policy, {}).secrets).filter(([value]) => marks.has(StandIn.mark(value)))
  return Map.groupBy(standIns.map(([value, reason]) => asBytes(value, reason)).toReversed(), ([value, reason]) =>
    StandIn.signature(value, reason)
  )
}

export const choose = (cassette: Cassette, policy: Policy, rules: Rules, env: Env, previous?: Cassette): Dictionary => {
  const { secrets, words } = collect(cassette, policy, env)
  const replaced = new Map(cassette.redactions.map(({ mark, as }) => [mark, as]))
  const isHarmless = harmlessDraws(cassette, secrets)
  const earlier = reusable(previous, policy)
  const dictionary = new Dictionary()
  const taken = new Set<string>()

  const fresh = (value: string, reason: Reason) => {
    const derived = Draws.derived(value, reason)
    const agrees = (standIn: string) => Draws.agree(derived, Draws.derived(standIn, reason))
    let standIn = StandIn.make(value, reason)
    const old = earlier.size > 0 ? earlier.get(StandIn.signature(standIn, reason))?.pop()?.[0] : undefined
    if (old !== undefined && !taken.has(old) && agrees(old)) return old
    const maxTries = derived.length > 0 ? 20_000 : 20
    for (let tries = 0; tries < maxTries && (taken.has(standIn) || secrets.has(standIn) || !agrees(standIn)); tries++)
      standIn = StandIn.make(value, reason)
    return standIn
  }

  /** A secret that is made of others gets a stand-in that is made of theirs, as the app will make it on replay. */
  const composed = (value: string, reason: Reason) => {
    const parts = dictionary
      .search(value)
      .filter(
        ({ start, end, text, replacement, reason: { kind } }) =>
          text.length === end - start && (kind === "bytes" || (text.length >= 8 && text.length >= replacement.length))
      )
    if (parts.length === 0) return fresh(value, reason)
    const isBuilt = parts.some(({ reason: { kind } }) => kind === "bytes" || kind === "drawn")
    const around = isBuilt
      ? value.replace(/[A-Za-z\d]{12,}/g, (run) => StandIn.make(run, reason))
      : fresh(value, reason)
    const standIn = Encodings.apply(around, parts)
    // Base64 that is not padded is of the dialect for URLs, even if it happens to have no `-` or `_` to show that.
    const isForUrls = value.length % 4 !== 0 && /^[\w-]+$/.test(value)
    return isForUrls ? standIn.replaceAll("+", "-").replaceAll("/", "_") : standIn
  }

  const add = (value: string, reason: Reason, standIn: string, replacement: string) => {
    const [texts, standIns] = [StandIn.spellings(value, reason, value), StandIn.spellings(standIn, reason, value)]
    taken.add(standIn)
    dictionary.add({ value, standIn, replacement, reason }, words.has(value) ? "none" : reachOf(value, reason))
    const addSpelling = (text: string, spelled: string, reach: Reach) =>
      dictionary.add(
        { value: text, standIn: spelled, replacement: replacement === standIn ? spelled : replacement, reason },
        reach
      )
    texts.forEach((text, index) => addSpelling(text, standIns[index]!, reachOf(text, reason)))
    // Most of these were never computed, so a short piece of one would be a match by chance.
    const derived = Draws.derived(standIn, reason)
    Draws.derived(value, reason).forEach((text, index) =>
      addSpelling(text, derived[index]!, text.length < 12 ? "word" : 12)
    )
  }

  for (const rule of rules.restore ?? []) {
    const [value, reason] = [Encodings.toBinary(env[rule] ?? ""), { by: "origin", rule, as: "mask" } as const]
    if (value !== "") add(value, reason, StandIn.make(value, reason), `<${rule}>`)
  }
  const ordered = Array.from(secrets, ([found, why]) => {
    const [value, reason] = asBytes(found, why)
    const mark = replaced.size > 0 ? StandIn.mark(found) : ""
    const isDone = replaced.has(mark) && (reason.as === undefined || reason.as === replaced.get(mark))
    return { value, reason, isDone, order: reason.as ? -2 : isWhole(reason) ? -1 : value.length }
  }).sort((a, b) => a.order - b.order)
  const quotable = ordered.filter(({ reason, isDone }) => !isDone && reason.kind !== "quoted")
  for (const { value, reason, isDone } of ordered) {
    // A word that is in the app's own SQL or keys is no secret, and must go on agreeing with them.
    if (dictionary.known.has(value) || isHarmless(value, reason) || (reason.kind === "config" && words.has(value)))
      continue
    if (reason.rule === "json-error" && !isDone && !quotesAny(value, quotable)) continue
    const standIn = isDone ? value : isWhole(reason) ? fresh(value, reason) : composed(value, reason)
    const digest = () => `hmac-${createHmac("sha256", rules.salt!).update(value, "latin1").digest("hex").slice(0, 32)}`
    add(
      value,
      reason,
      standIn,
      isDone || !reason.as ? standIn : reason.as === "hash" ? digest() : reason.as === "mask" ? masked : ""
    )
  }
  return dictionary
}
