/** Decides which runs are recorded at all, and which of those are kept. */
import { createHash, timingSafeEqual } from "node:crypto"
import * as Run from "../kernel/Run.ts"
import * as Stock from "../kernel/Stock.ts"
import type { Finished, Settings } from "./Settings.ts"

const tokenHeader = "x-cassette-token"

export interface Sampling {
  /** `keep`: already chosen. `watch`: its result decides. `undefined`: not recorded. */
  enter(request: Request | undefined): "keep" | "watch" | undefined
  /** Failures, and runs that take this long, come in storms. They alone are throttled. */
  readonly keepsErrors: boolean
  readonly slowMs: number
  /** The user's own policies. */
  readonly wants: ((run: Finished) => boolean) | undefined
}

// Digests have one length, so the comparison does not give away the token's.
const digest = (text: string) => createHash("sha256").update(text).digest()

export const make = ({ record, rate = 0, token, slowMs }: Settings): Sampling => {
  const always = record.includes("always")
  const share = record.includes("rate") ? rate : 0
  const expected = record.includes("header") ? digest(token!) : undefined
  const keepsErrors = record.includes("error")
  const tests = record.filter((policy) => typeof policy === "function")
  const keepsSlow = record.includes("slow")
  const otherwise = keepsErrors || keepsSlow || tests.length > 0 ? "watch" : undefined

  return {
    enter(request) {
      if (always || (share > 0 && Stock.random() < share)) return "keep"
      const given = expected && request?.headers.get(tokenHeader)
      return given && Run.quietly(() => timingSafeEqual(digest(given), expected)) ? "keep" : otherwise
    },
    keepsErrors,
    slowMs: keepsSlow ? slowMs : Infinity,
    wants: tests.length > 0 ? (run) => tests.some((test) => test(run)) : undefined
  }
}
