/** The result of a replay, as a value and as text. */
import type * as Cassette from "../cassette/Cassette.ts"
import type { Json } from "../cassette/Json.ts"

/**
 * - `reproduced`: the same calls and the same outcome.
 * - `mismatch`: the same calls, another outcome.
 * - `diverged`: a new, changed or unplayed call. It outranks a matching outcome.
 * - `refused`: the cassette is unreadable or incomplete.
 */
export type Verdict = "reproduced" | "mismatch" | "diverged" | "refused"

export const exitCodes: Record<Verdict, number> = { reproduced: 0, mismatch: 1, diverged: 1, refused: 2 }

export interface Difference {
  /** The first six are about calls, and the rest about the outcome. */
  readonly kind:
    | "changed"
    | "new"
    | "exhausted"
    | "unplayed"
    | "stuck"
    | "boot"
    | "status"
    | "header"
    | "body"
    | "error"
    | "value"
  readonly message: string
  /** The call, such as `sql.execute SELECT 1`. */
  readonly call?: string
  /** The recorded call's index in the cassette's `ledger`. */
  readonly entry?: number
  /** A header's name, or a JSON path into the body or the call's arguments. */
  readonly path?: string
  readonly expected?: Json | undefined
  readonly actual?: Json | undefined
}

export interface Report {
  readonly verdict: Verdict
  readonly id?: string
  /** `POST /orders`, or `job receipts`. */
  readonly route?: string
  /** Why the cassette was refused. */
  readonly reason?: string
  readonly expected: Cassette.Outcome | null
  readonly actual: Cassette.Outcome | null
  readonly differences: ReadonlyArray<Difference>
  readonly warnings: ReadonlyArray<string>
}

export const refused = (reason: string, id?: string): Report => ({
  verdict: "refused",
  ...(id !== undefined && { id }),
  reason,
  expected: null,
  actual: null,
  differences: [],
  warnings: []
})
