/** The one step from a raw cassette to one that is safe to store. It changes nothing that it is given. */
import type * as Cassette from "../cassette/Cassette.ts"
import * as Summary from "../cassette/Summary.ts"
import type { Env } from "./Collection.ts"
import { Dictionary } from "./Dictionary.ts"
import * as Encodings from "./Encodings.ts"
import * as NoBodies from "./NoBodies.ts"
import * as Replacements from "./Replacements.ts"
import * as Rules from "./Rules.ts"
import * as StandIn from "./StandIn.ts"
import { Walk } from "./Walk.ts"

export { conceal, concealText, withoutSecrets } from "./Replays.ts"
export { problem, type Rules } from "./Rules.ts"

const replace = (cassette: Cassette.Cassette, rules: Rules.Rules, env: Env, previous?: Cassette.Cassette) => {
  const policy = Rules.policy(rules)
  const { known, echo, search } = Replacements.choose(cassette, policy, rules, env, previous)
  const safe = (text: string) =>
    Encodings.fromBinary(Encodings.apply(Encodings.toBinary(text), search(Encodings.toBinary(text))))
  const places = new Map<string, Cassette.Redaction>()
  const walk = new Walk(policy, {
    ...(known.size > 0 && { claim: (value) => known.get(value)?.replacement, echo, search }),
    edited({ reason: { by, rule, as }, replacement }, place) {
      const found = {
        at: Summary.excerpt(safe(String(place))),
        by,
        rule: safe(rule),
        ...(as && { as }),
        ...(replacement && { mark: StandIn.mark(replacement) })
      }
      places.set(keyOf(found), found)
    }
  })
  return { redacted: walk.cassette(rules.bodies === false ? NoBodies.leaveOut(cassette) : cassette), places }
}

const keyOf = ({ at, mark }: Cassette.Redaction) => `${at} ${mark}`

/**
 * Replaces each secret, and lists the places in `redactions`. Stand-ins that are there already stay.
 * `env` is searched for secrets that the run never read, and the stand-ins of `previous` are used again.
 *
 * ```ts
 * const safe = Secrets.redact(cassette, { secret: ["iban"] }, process.env)
 * ```
 */
export const redact = (
  cassette: Cassette.Cassette,
  rules: Rules.Rules = {},
  env: Env = {},
  previous?: Cassette.Cassette
): Cassette.Cassette => {
  const { redacted, places } = replace(cassette, rules, env, previous)
  const marks = new Set(places.values().map(({ mark }) => mark))
  // An entry may have moved, so an earlier record counts only while nothing newer speaks for its stand-in.
  const earlier = cassette.redactions.filter((found) => places.has(keyOf(found)) || found.as || !marks.has(found.mark))
  const listed = new Set(earlier.map(keyOf))
  return { ...redacted, redactions: [...earlier, ...places.values().filter((found) => !listed.has(keyOf(found)))] }
}

/**
 * The places of likely secrets that have not been replaced.
 *
 * ```ts
 * for (const place of Secrets.scan(cassette)) console.log(place.at)
 * ```
 */
export const scan = (
  cassette: Cassette.Cassette,
  rules: Rules.Rules = {},
  env: Env = {}
): Array<Cassette.Redaction> => {
  const { secret = [], drop = [], mask = [], hash = [], allow } = rules
  const marks = new Set(cassette.redactions.map(({ mark }) => mark))
  const { places } = replace(cassette, { allow, secret: [...secret, ...drop, ...mask, ...hash] }, env)
  const emptied = new Set(cassette.redactions.map(({ at }) => at))
  return Array.from(places.values()).flatMap(({ mark, as: _as, ...found }) =>
    (mark ? !marks.has(mark) : !emptied.has(found.at)) ? found : []
  )
}

/** `input.headers.authorization (by the name "authorization")`. */
export const describe = ({ at, by, rule }: Cassette.Redaction): string => `${at} (by the ${by} ${JSON.stringify(rule)})`

/** Gives each variable of the rule `restore` its value from `env`. The result is for playing, never for storing. */
export const restore = (cassette: Cassette.Cassette, env: Env): Cassette.Cassette => {
  const dictionary = new Dictionary()
  for (const reason of cassette.redactions) {
    const [value, real] = [`<${reason.rule}>`, env[reason.rule]]
    if (real === undefined || reason.mark !== StandIn.mark(value)) continue
    dictionary.add({ value, standIn: value, replacement: Encodings.toBinary(real), reason }, "whole")
  }
  if (dictionary.known.size === 0) return cassette
  return new Walk(Rules.policyOf([]), { claim: () => undefined, search: dictionary.search }).cassette(cassette)
}
