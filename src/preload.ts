/**
 * Patches the globals for the life of the process, before any library can save a reference to one.
 *
 * ```ts
 * import "effect-cassette/preload"
 * ```
 */
// It saves the hash for its checksums, which must be the stock one.
import "./cassette/Document.ts"
import * as Globals from "./seams/globals/Globals.ts"

Globals.installForGood()
