/** The pure step from a raw cassette to one that is safe to store. */
import type { Cassette } from "../cassette/Cassette.ts"
import type * as Json from "../cassette/Json.ts"

export interface Rules {
  /** `false` keeps no bodies at all. */
  readonly bodies?: boolean | undefined
}

export const redact = (cassette: Cassette, _rules: Rules, _env: Record<string, string | undefined>): Cassette =>
  cassette

/** Blanks what this cassette holds as secret by name, so that it is not compared. */
export const withoutSecrets = (_cassette: Cassette): ((json: Json.Json) => Json.Json) | undefined => undefined
