import { Context, Effect, Layer } from "effect"
import { App, HonoApp, Seam, Seams } from "effect-cassette"
import { Hono } from "hono"

export class Stock extends Context.Service<Stock, { count(sku: string): Effect.Effect<number> }>()("Stock") {}

export const seams = Seams.make(
  Seam.make("stock", Stock, (live) => ({
    count: (sku) => Seam.effect({ seam: "stock", name: "count" }, sku, () => live.count(sku))
  }))
)

export const Live = Layer.succeed(Stock, { count: () => Effect.as(Effect.sleep(1), 3) })

export const hostile: string = 'it\'s "quoted" `${process.exit(7)}` */ \\ \n\u2028 \u001b[2J\u009b </failure>'

export const jobs: Array<(input: string) => Effect.Effect<unknown, unknown>> = []

export const Inventory = HonoApp.layer(
  Effect.gen(function* () {
    const run = yield* App.runner()
    const stock = yield* Stock
    const fail = () => Effect.andThen(stock.count("job"), Effect.fail(new Error(hostile)))
    jobs.push(yield* App.task({ kind: "job", name: hostile }, fail))
    return new Hono().all("/stock/:sku", async (c) => {
      const sku = c.req.param("sku")
      console.log("counting", hostile)
      process.stdout.write("written\n")
      const count = await run(Effect.timeout(stock.count(sku), "10 seconds"))
      if (sku === "broken") throw new Error(hostile)
      return c.json({ count, padding: "x".repeat(sku === "large" ? 500_000 : 0) })
    })
  })
)
