/** The first pass over a cassette, which collects its secrets and the words of the app's own code. */
import { Buffer } from "node:buffer"
import type { Cassette } from "../cassette/Cassette.ts"
import * as Encodings from "./Encodings.ts"
import * as Names from "./Names.ts"
import { Place } from "./Place.ts"
import type { Policy, Reason } from "./Rules.ts"
import * as StandIn from "./StandIn.ts"
import * as Text from "./Text.ts"
import { Walk } from "./Walk.ts"

export type Env = Readonly<Record<string, string | undefined>>

export interface Collection {
  readonly secrets: ReadonlyMap<string, Reason>
  /** Keys, columns and the like. A secret that is one of them is not looked for in other text. */
  readonly words: ReadonlySet<string>
}

const isPlaceholder = (value: string) => value === "" || value === StandIn.masked || /^<[A-Z][A-Z\d_]*>$/.test(value)

/** Of two reasons for one value, the higher counts. */
const rank = ({ as, kind }: Reason) => (as ? 3 : kind === "ambient" ? 0 : kind === "config" ? 1 : 2)

const commonWords = ["password", "secret", "token", "admin", "test", "user", "null", "true", "false"]
const identifier = /^(?:[a-z]{1,15}|[a-z]{2,}(?:[A-Z_-][a-z]{2,}){1,4})$/
const filePath = /^(?:\/[\w.@ -]*)+$/

/** What was read at import, or by the live layer, can still turn up in an error. */
const claimAmbient = (env: Env, policy: Policy, claim: (value: string, reason: Reason) => undefined) => {
  for (const [rule, value = ""] of Object.entries(env)) {
    if (value.length < 8) continue
    const isSecret = Names.isSecretVariable(Names.normalize(rule)) && !filePath.test(value.slice(0, 256))
    if (!isSecret && !value.includes("://")) continue
    const ruling = policy.found({ by: "origin", rule, kind: "ambient" })
    if (typeof ruling !== "object") continue
    Text.scan(Encodings.toBinary(value), new Place(policy).ruled(isSecret ? ruling : undefined), {
      claim: (part) => (part.length < 8 ? undefined : claim(part, ruling))
    })
  }
}

export const collect = (cassette: Cassette, policy: Policy, env: Env): Collection => {
  const secrets = new Map<string, Reason>()
  const words = new Set(commonWords)
  const claim = (value: string, reason: Reason): undefined => {
    const before = secrets.get(value)
    if (!isPlaceholder(value) && (before === undefined || rank(reason) > rank(before))) secrets.set(value, reason)
  }
  const word = (text: string) => {
    if (text.length <= 32 && identifier.test(text)) words.add(text)
  }
  new Walk(policy, { claim, word }).cassette(cassette)
  claimAmbient(env, policy, claim)
  return { secrets, words }
}

/** A draw or a digest that came as text is also its bytes, so that all its spellings agree. */
export const asBytes = (value: string, reason: Reason): readonly [string, Reason] => {
  const encoding = (["hex", "base64", "base64url"] as const).find(
    (encoding) => Buffer.from(value, encoding).toString(encoding) === value
  )
  const isText = reason.kind !== "drawn" || reason.as || value.length < 22 || value.length === 36 || !encoding
  return isText ? [value, reason] : [Buffer.from(value, encoding).toString("latin1"), { ...reason, kind: "bytes" }]
}

/** Not every draw is a secret: one is the request's id, and a byte or two are mostly a choice that the app computes with. */
export const harmlessDraws = (
  cassette: Cassette,
  { secrets }: Collection
): ((value: string, reason: Reason) => boolean) => {
  const ids = [cassette.id, cassette.traceId, cassette.outcome.response?.headers["x-request-id"]]
  const sendsCode =
    cassette.ledger.some(({ seam }) => seam === "mail") ||
    secrets.entries().some(([value, { by }]) => by === "name" && /^\d{4,8}$/.test(value))
  return (value, reason) => {
    if (reason.by !== "origin" || reason.rule !== "random") return false
    const spellings = [value, ...StandIn.spellings(value, reason, value)]
    if (spellings.some((text) => ids.includes(text))) return true
    return reason.kind === "bytes" && value.length < 3 && !sendsCode
  }
}
