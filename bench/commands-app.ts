// The app and the configuration for commands.ts. A request makes as many calls as its path says.
import { Context, Effect, Layer } from "effect"
import { App, defineConfig, HonoApp, Replayer, Seam, Seams } from "effect-cassette"
import { Hono } from "hono"

class Stock extends Context.Service<Stock, { count(sku: string): Effect.Effect<unknown> }>()("Stock") {}

export const seams = Seams.make(
  Seam.make("stock", Stock, (live) => ({
    count: (sku) => Seam.effect({ seam: "stock", name: "count" }, sku, () => live.count(sku))
  }))
)

export const live = Layer.succeed(Stock, { count: (sku) => Effect.succeed([{ sku, name: "Green tea", count: 3 }]) })

/** The fix leaves out every other call of a POST, which gives `update` a change in proportion to its input. */
export const inventory = (isFixed: boolean) =>
  HonoApp.layer(
    Effect.gen(function* () {
      const [run, stock] = [yield* App.runner(), yield* Stock]
      return new Hono().all("/:calls", async (c) => {
        const skus = Array.from({ length: Number(c.req.param("calls")) }, (_, n) => `item-${n}`)
        const wanted = isFixed && c.req.method === "POST" ? skus.filter((_, n) => n % 2 === 0) : skus
        return c.json(await run(Effect.forEach(wanted, stock.count)))
      })
    })
  )

export default defineConfig({ replayer: Replayer.make(inventory(true), seams) })
