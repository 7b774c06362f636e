/** Why a look-up gave no cassette, as far as that can be known. */
import * as Data from "effect/Data"
import { removalsKept } from "./Backend.ts"
import type { Listed } from "./CassetteStore.ts"
import * as Key from "./Key.ts"

/** `missing` is an id that never existed. With `unknown`, it may still be somewhere that was not searched. */
export class LookupError extends Data.TaggedError("LookupError")<{
  readonly reason: "invalid" | "ambiguous" | "pruned" | "missing" | "unknown"
  readonly message: string
}> {}

const quote = JSON.stringify

export const maxCandidates = 10

export const ambiguous = (prefix: string, candidates: ReadonlyArray<Listed>): LookupError => {
  const lines = candidates.map(({ id, recordedAt, status, route }, index) =>
    index < maxCandidates ? `${quote(id)}  ${recordedAt}  ${status}  ${quote(route)}` : "and more"
  )
  return new LookupError({
    reason: "ambiguous",
    message: [`Several ids begin with ${quote(prefix)}:`, ...lines].join("\n  ")
  })
}

export interface Evidence {
  /** A key of the id that the store is known to have held. */
  readonly pruned: string | undefined
  readonly hasFailed: boolean
  readonly isPartial: boolean
  readonly removals: number
}

const conclude = ({ pruned, hasFailed, isPartial, removals }: Evidence): [LookupError["reason"], string] => {
  if (pruned) return ["pruned", `It was recorded at ${Key.iso(Key.time(pruned))}, and has been pruned.`]
  if (hasFailed) return ["unknown", "A step failed, so it may still exist."]
  if (isPartial) return ["unknown", "It is not known to be pruned. Unless it is from another --date, it never existed."]
  if (removals >= removalsKept) return ["unknown", `It never existed, or was pruned before the last ${removalsKept}.`]
  return ["missing", "It is not among those pruned, so it never existed in this store."]
}

export const notFound = (ref: string, steps: ReadonlyArray<string>, evidence: Evidence): LookupError => {
  const [reason, conclusion] = conclude(evidence)
  const ifEmpty = reason === "missing" ? " The store is empty: by default, only a run that fails is kept." : ""
  const detail = ref === "latest" ? ifEmpty : ` ${conclusion}`
  return new LookupError({ reason, message: [`No cassette found for ${quote(ref)}.${detail}`, ...steps].join("\n  ") })
}
