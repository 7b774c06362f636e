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

// Deno fixes the named exports of this module at start-up, so later imports get a copy of the patched ones.
if (process.versions["deno"]) {
  const source = `const crypto = process.getBuiltinModule("node:crypto")
    export default crypto
    export const { ${Object.keys(process.getBuiltinModule("node:crypto")).join()} } = crypto`
  process.getBuiltinModule("node:module").registerHooks?.({
    resolve: (specifier, context, next) =>
      /^(?:node:)?crypto$/.test(specifier) && context.conditions.includes("import")
        ? { url: `data:text/javascript,${encodeURIComponent(source)}`, shortCircuit: true }
        : next(specifier, context)
  })
}
