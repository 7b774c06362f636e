/** A Hono app as a layer. */
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import * as App from "../kernel/App.ts"
import * as Witness from "./Witness.ts"

/**
 * The same layer runs live, recorded and replayed. Its requirements are those of `make`.
 *
 * ```ts
 * const Shop = HonoApp.layer(
 *   Effect.gen(function* () {
 *     const run = yield* App.runner<SqlClient>()
 *     return new Hono().get("/products", async (c) => c.json(await run(listProducts)))
 *   })
 * )
 * ```
 */
export const layer = <E = never, R = never>(
  make: Effect.Effect<{ readonly fetch: App.Fetch }, E, R>
): Layer.Layer<App.App, E, Exclude<R, Scope.Scope>> => {
  Witness.prepare()
  return Layer.effect(
    App.App,
    Effect.gen(function* () {
      if (yield* App.Hook) Witness.install()
      return yield* App.make((yield* make).fetch)
    })
  )
}
