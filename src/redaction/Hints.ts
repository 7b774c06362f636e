/** The stand-ins that may be why a replay went another way, each with the rule that would keep the real value. */
import type { Cassette, Redaction } from "../cassette/Cassette.ts"
import * as Encodings from "./Encodings.ts"
import * as Names from "./Names.ts"
import * as StandIn from "./StandIn.ts"

export interface Trouble {
  /** What the report says of the differences. */
  readonly texts: ReadonlyArray<string>
  /** The entries of the ledger that they are about. */
  readonly entries: ReadonlyArray<number>
  /** The entries whose answers the app was given. */
  readonly played: ReadonlySet<number>
  readonly didNotBoot: boolean
  /** The app turned down an input that it had taken. */
  readonly rejectedInput: boolean
}

const maxHints = 5

const isDraw = ({ by, rule }: Redaction) => by === "origin" && rule === "random"
const isDigest = ({ by, rule }: Redaction) => by === "origin" && rule === "crypto"
const isCutBlock = ({ by, rule }: Redaction) => by === "shape" && rule === "cut-zstd-block"

const hint = (redaction: Redaction) => {
  const { at, rule } = redaction
  if (isCutBlock(redaction))
    return `The body at ${at} ends inside a Zstandard block. That block cannot be searched for secrets and was filled with zeros, which may be the cause.`
  const allow = `If it is no secret, record again with redact: { allow: [${JSON.stringify(rule)}] }`
  const cause = `at ${at} was replaced, which may be the cause.`
  if (isDraw(redaction))
    return `The secure draw ${cause} If the app computes a token from it, put that generator behind a seam. ${allow}`
  if (isDigest(redaction))
    return `The result of cryptography ${cause} If the app computes with it, as a TOTP check does, put that \`verify\` behind a seam.`
  const advice = at.startsWith("input.")
    ? " To check it against a secret, read that secret from `Config` or the environment."
    : ""
  return `The value ${cause}${advice} ${allow}`
}

/** `places` are those of an outcome, in words. */
export const uncompared = (places: ReadonlyArray<string>): Array<string> => {
  if (places.length === 0) return []
  const more = places.length > maxHints ? ", and more" : ""
  return [
    `A secret differs from its stand-in, and was not compared, in ${places.slice(0, maxHints).join(", ")}${more}.`
  ]
}

export const near = (
  { redactions }: Cassette,
  { texts, entries, played, didNotBoot, rejectedInput }: Trouble
): Array<string> => {
  if (redactions.length === 0) return []
  const quoted = new Set(texts.flatMap((text) => [text, ...(text.slice(0, 4096).match(/[^\s"'/?&=:,()]{4,}/g) ?? [])]))
  const marks = new Set(quoted.values().map((text) => StandIn.mark(Encodings.toBinary(text))))
  const suspects = redactions.filter(({ at, by, rule, mark, as }) => {
    const isVariable = by === "origin" && rule !== rule.toLowerCase()
    // Code branches on such a variable, as it does not on a key or an address.
    const isChoice = isVariable && !Names.isSecretVariable(Names.normalize(rule)) && !/UR[LI]$|HOST$/.test(rule)
    if (isChoice || (didNotBoot && isVariable) || (rejectedInput && at.startsWith("input."))) return true
    return marks.has(mark!) || (as && rule !== "mail" && entries.some((entry) => at.startsWith(`ledger[${entry}]`)))
  })
  const isInAnswer = ({ at, by }: Redaction) =>
    by === "name" && played.has(Number(/^ledger\[(\d+)\]\.(?:value|stream)/.exec(at)?.[1]))
  // What the app computes from a draw or a digest looks nothing like it, so any difference may come from one.
  const causes = [
    ...redactions.filter(isCutBlock),
    ...redactions.filter(isDraw),
    ...suspects,
    ...redactions.filter(isDigest),
    ...(suspects.length === 0 ? redactions.filter(isInAnswer) : [])
  ]
  return Array.from(Map.groupBy(causes, ({ rule }) => rule).values(), ([first]) => hint(first!)).slice(0, maxHints)
}
