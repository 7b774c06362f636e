/** Which of the values that a seam has marked by their origin are secret. */
import type { Json } from "../cassette/Json.ts"
import * as Names from "./Names.ts"
import type { Policy, Ruling } from "./Rules.ts"

const variable = (policy: Policy, rule: string, value: string): Ruling => {
  const name = Names.normalize(rule)
  const kind = Names.isSecretVariable(name) ? (Names.isPassword(name) ? "password" : undefined) : "config"
  const ruling = policy.found({ by: "origin", rule, kind })
  const hasRule = typeof ruling !== "object" || ruling.kind !== kind || ruling.as
  return !hasRule && Names.isSetting(name, value) ? undefined : ruling
}

/** A drawn number is a code if its range is that of one. Others are delays and indexes, which the app computes with. */
const drawn = (policy: Policy, rule: string, value: Json, args: Json | undefined): Ruling => {
  if (typeof value !== "number") return policy.found({ by: "origin", rule, kind: "drawn" })
  const bound = Math.max(0, ...(JSON.stringify(args)?.match(/\d+/g) ?? []).map(Number))
  const isCode = rule === "random" && (bound === 9999 || bound === 10_000 || bound >= 99_999)
  return isCode ? policy.found({ by: "origin", rule, kind: "drawn", width: String(bound - 1).length }) : undefined
}

/** `args` are those of the call that gave the value. */
export const ruling = (
  policy: Policy,
  origin: string,
  name: string | undefined,
  value: Json,
  args: Json | undefined
): Ruling => {
  if (origin === "env" && typeof value === "string") return variable(policy, name ?? origin, value)
  if (origin === "random" || origin === "crypto") return drawn(policy, origin, value, args)
  return policy.found({ by: "origin", rule: origin })
}
