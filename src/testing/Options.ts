/** What a test may say about its cassette. */
import type * as Duration from "effect/Duration"
import type * as Layer from "effect/Layer"
import type * as Cassette from "../cassette/Cassette.ts"
import type { Match } from "../kernel/Operation.ts"
import type * as Redaction from "../redaction/Redaction.ts"
import type { Seams } from "../seams/Seams.ts"

export const modes = ["once", "replay", "record", "append", "passthrough"] as const
export type Mode = (typeof modes)[number]

export interface Provider {
  /** Such as `api.stripe.com` or `*.stripe.com`. Without any, its variables are checked before the test starts. */
  readonly hosts?: ReadonlyArray<string>
  /** The variables that a recording needs. A replay needs none. */
  readonly requires?: ReadonlyArray<string>
}

export interface StoredRequest {
  readonly method: string
  readonly url: string
  readonly headers: Cassette.Headers
}

export interface Options {
  /** By default `once`: record only if the file is absent. `CASSETTE_MODE` wins over it. */
  readonly mode?: Mode
  /** By default `test/cassettes`. */
  readonly dir?: string | URL
  /** The cassette's path, in place of one made from `dir` and its name. */
  readonly file?: string | URL
  readonly match?: Match
  /** A request is answered only by recordings of its own scope, such as its API version. */
  readonly scope?: (request: StoredRequest) => string | undefined
  /** Any recording may be played again, or those that the function chooses. */
  readonly repeat?: boolean | ((entry: Cassette.Entry) => boolean)
  /** Fail if a recorded call was not made. */
  readonly allPlayed?: boolean
  /** Fail if the calls were made in another order than recorded. */
  readonly inOrder?: boolean
  /** Older entries give a warning. `CASSETTE_STALE=enforce` makes that a failure, and `ignore` silences it. */
  readonly staleAfter?: Duration.Input
  readonly providers?: Readonly<Record<string, Provider>>
  readonly redact?: Redaction.Rules
  /** Keep a body compressed, where the client handed it over so. */
  readonly raw?: boolean
  /** Record the results of hashes and signatures too, so that a masked token still verifies. By default they are computed. */
  readonly crypto?: boolean
  readonly uploads?: "digest" | "content"
  /** For how many milliseconds a replay may wait for something that no seam answers. By default 10,000. */
  readonly patience?: number
  /** Changes a new entry before it is redacted and saved. `undefined` leaves it out. */
  readonly beforeRecord?: (entry: Cassette.Entry) => Cassette.Entry | undefined
  /** Changes an entry for this run only. */
  readonly beforePlayback?: (entry: Cassette.Entry) => Cassette.Entry
}

export interface World<Services> {
  readonly seams: Seams<Services>
  /** Built only when the test has to go live. */
  readonly live: Layer.Layer<NoInfer<Services>, unknown>
}

/** The cassette could not be recorded, or the test did not do what it holds. */
export class CassetteError extends Error {
  override readonly name = "CassetteError"
}
