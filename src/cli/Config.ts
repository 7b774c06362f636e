/** What the `cassette` command reads from `cassette.config.ts`. */
import type * as Layer from "effect/Layer"
import type { Rules } from "../redaction/Redaction.ts"
import type { Replayer } from "../replayer/Replayer.ts"
import type { CassetteStore } from "../stores/CassetteStore.ts"

export interface CassetteConfig {
  readonly replayer: Replayer
  /** Where ids are looked up. It is built only when a command needs it. By default: `FileStore.layer()`. */
  readonly store?: Layer.Layer<CassetteStore, unknown> | undefined
  /** The real services, for `--live`. Nothing else builds them. */
  readonly live?: Layer.Layer<never, unknown> | undefined
  /** `--live` is refused without it. */
  readonly allowLive?: boolean | undefined
  /** The recorder's rules, for whatever a command adds to a cassette. */
  readonly redact?: Rules | undefined
  /** The version of the code at hand. By default: `CASSETTE_RELEASE`. */
  readonly release?: string | undefined
  /** Where `test` writes and `verify` reads. By default: `test/cassettes`. */
  readonly corpus?: string | undefined
}

/**
 * ```ts
 * export default defineConfig({ replayer: Replayer.make(Shop, seams), store: FileStore.layer() })
 * ```
 */
export const defineConfig = (config: CassetteConfig): CassetteConfig => config
