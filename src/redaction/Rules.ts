/** What the user adds to the defaults, and the policy that the two make together. */
import type * as Cassette from "../cassette/Cassette.ts"
import * as JsonPath from "./JsonPath.ts"
import * as Names from "./Names.ts"
import type { Place } from "./Place.ts"

/**
 * Each list holds names, such as `x-tenant-key`, and JSON paths, such as `$.patient.notes`.
 *
 * ```ts
 * Recorder.layer(seams, Live, { redact: { secret: ["iban"], allow: ["pageToken"], drop: ["$..diagnosis"] } })
 * ```
 */
export interface Rules {
  /** Gets a stand-in, like the secrets that are found by default. */
  readonly secret?: ReadonlyArray<string> | undefined
  /** Is kept as it is. Also takes an environment variable, a shape such as `card-number`, or `mail` for a mail's text. */
  readonly allow?: ReadonlyArray<string> | undefined
  /** Is left empty. */
  readonly drop?: ReadonlyArray<string> | undefined
  /** Becomes `[REDACTED]`. */
  readonly mask?: ReadonlyArray<string> | undefined
  /** Becomes a digest under `salt`, which is the same in every cassette. */
  readonly hash?: ReadonlyArray<string> | undefined
  readonly salt?: string | undefined
  /** Environment variables that are stored as `<NAME>`, and that a test gets back from its environment. */
  readonly restore?: ReadonlyArray<string> | undefined
  /** `false` keeps no bodies at all. */
  readonly bodies?: boolean | undefined
}

const lists = ["allow", "drop", "mask", "hash", "secret"] as const

/** What is wrong with the rules, if anything is. */
export const problem = ({ salt, bodies: _bodies, ...rules }: Rules): string | undefined => {
  for (const [list, items = []] of Object.entries(rules)) {
    const subject = `The redaction rule "${list}"`
    if (![...lists, "restore"].includes(list))
      return `${subject} is unknown. There are ${lists.join(", ")} and restore.`
    if (!Array.isArray(items) || items.some((item) => typeof item !== "string" || !/[\p{L}\d$]/u.test(item))) {
      return `${subject} must be a list of names and JSON paths.`
    }
    try {
      items.filter((item) => item.startsWith("$")).forEach(JsonPath.parse)
    } catch (error) {
      return `${subject} is wrong: ${(error as Error).message}`
    }
  }
  return rules.hash?.length && !salt ? 'The redaction rule "hash" needs a `salt`.' : undefined
}

/** Why a value is secret. */
export interface Reason extends Pick<Cassette.Redaction, "by" | "rule"> {
  readonly as?: Cassette.Redaction["as"] | undefined
  /** Only the values that match are. */
  readonly only?: RegExp | undefined
  /** `only` also holds for all that the value contains. */
  readonly isDeep?: boolean | undefined
  /**
   * `config` is a variable whose name says nothing, and `ambient` one that the run never read. `picks` are drawn
   * indexes, with spaces between them. `quoted` is data in an error, of which any part may be secret.
   */
  readonly kind?: "password" | "config" | "ambient" | "drawn" | "bytes" | "picks" | "quoted" | undefined
  /** How many numbers each of the `picks` was drawn from. */
  readonly choices?: number | undefined
  /** How many digits a random number has when it is shown as a code. */
  readonly width?: number | undefined
}

export type Ruling = Reason | "allowed" | undefined

export interface Policy {
  readonly name: (name: string) => Ruling
  readonly path: (place: Place) => Ruling
  /** For a shape, an origin or a variable, each of which is secret unless a rule says otherwise. */
  readonly found: (reason: Reason) => Ruling
}

const byDefault = (rule: string, name: string): Reason | undefined => {
  const only = Names.secretValues(name)
  return only && { by: "name", rule, only, kind: Names.isPassword(name) ? "password" : undefined }
}

const pathPolicy = (rules: ReadonlyArray<readonly [string, Ruling]>): Policy["path"] => {
  if (rules.length === 0) return () => undefined
  const paths = rules.map(([path, ruling]) => ({ steps: JsonPath.parse(path), ruling }))
  return (place) => paths.find(({ steps }) => JsonPath.matches(steps, place.path(true)))?.ruling
}

export const policy = (rules: Rules): Policy => {
  const wrong = problem(rules)
  if (wrong) throw new TypeError(wrong)
  const all = lists.flatMap((list) =>
    (rules[list] ?? []).map((rule) => {
      const [by, as] = [rule.startsWith("$") ? "path" : "name", list === "secret" ? undefined : list] as const
      return {
        rule,
        by,
        words: `_${Names.normalize(rule)}_`,
        ruling: as === "allow" ? "allowed" : { by, rule, as }
      } as const
    })
  )
  const names = all.filter(({ by }) => by === "name")
  const own = Names.memoize((name): Ruling => {
    const words = `_${Names.normalize(name)}_`
    const ruling = names.find((rule) =>
      rule.ruling === "allowed" ? words === rule.words : words.includes(rule.words)
    )?.ruling
    return typeof ruling === "object" ? { ...ruling, rule: name } : ruling
  })
  return {
    name: Names.memoize((name) => own(name) ?? byDefault(name, Names.normalize(name))),
    path: pathPolicy(all.flatMap(({ by, rule, ruling }) => (by === "path" ? [[rule, ruling] as const] : []))),
    found: (reason) => {
      const ruling = own(reason.rule)
      return typeof ruling === "object"
        ? { ...reason, as: ruling.as, kind: reason.kind === "config" ? undefined : reason.kind }
        : (ruling ?? reason)
    }
  }
}

/** Only the names and paths by which a cassette's secrets were found, and the shapes for which `hasShape` holds. */
export const policyOf = (
  redactions: ReadonlyArray<Cassette.Redaction>,
  hasShape: (shape: string) => boolean = () => false
): Policy => {
  const used = (by: Reason["by"]) =>
    new Map(redactions.flatMap((found) => (found.by === by ? [[found.rule, found] as const] : [])))
  const [names, origins] = [used("name"), used("origin")]
  return {
    name: (name) => {
      const found = names.get(name)
      return found && (found.as ? found : (byDefault(name, Names.normalize(name)) ?? found))
    },
    path: pathPolicy([...used("path")]),
    found: (reason) => {
      const { by, rule } = reason
      if (by === "shape") return hasShape(rule) ? reason : undefined
      return by === "origin" && (rule === "seam" || rule === "redacted") ? origins.get(rule) : undefined
    }
  }
}
