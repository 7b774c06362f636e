import { Context, Effect, Layer, Schema } from "effect"
import { Mailer } from "effect-cassette"
import { SecureRandom } from "effect/crypto"
import { KeyValueStore, PersistedQueue } from "effect/persistence"
import { SqlClient } from "effect/sql"
import { Payments } from "./payments.ts"

export const Order = Schema.Struct({
  sku: Schema.String,
  quantity: Schema.Int.check(Schema.isBetween({ minimum: 1, maximum: 1000 })),
  shipping: Schema.optional(Schema.Struct({ country: Schema.String }))
})

const Receipt = Schema.Struct({ orderId: Schema.String, email: Schema.String, total: Schema.Int })

const make = Effect.gen(function* () {
  const sql = yield* SqlClient.SqlClient
  const cache = yield* KeyValueStore.KeyValueStore
  const random = yield* SecureRandom.SecureRandom
  const mailer = yield* Mailer.Mailer
  const payments = yield* Payments
  const receipts = yield* PersistedQueue.make({ name: "receipts", schema: Receipt })

  const product = (sku: string) =>
    Effect.map(sql<{ price: number }>`SELECT sku, name, price FROM products WHERE sku = ${sku}`, (rows) => rows.at(0))

  const priceOf = Effect.fnUntraced(function* (sku: string) {
    const cached = yield* cache.get(`price:${sku}`)
    if (cached !== undefined) return Number(cached)
    const price = (yield* product(sku))?.price
    if (price !== undefined) yield* cache.set(`price:${sku}`, String(price))
    return price
  })

  const place = Effect.fnUntraced(function* (email: string, order: typeof Order.Type) {
    const price = yield* priceOf(order.sku)
    if (price === undefined) return undefined
    const id = yield* random.uuidV7()
    const total = price * order.quantity
    const charge = yield* payments.charge(id, total)
    // The planted bug: `shipping` is optional.
    const country = order.shipping!.country
    yield* sql.withTransaction(
      Effect.andThen(
        sql`INSERT INTO orders (id, email, sku, quantity, country, charge_id)
            VALUES (${id}, ${email}, ${order.sku}, ${order.quantity}, ${country}, ${charge.id})`,
        receipts.offer({ orderId: id, email, total })
      )
    )
    return { id, total }
  })

  const mailReceipt = ({ orderId, email, total }: typeof Receipt.Type) =>
    mailer.send({
      from: "shop@shop.example",
      to: email,
      subject: `Your order ${orderId}`,
      text: `We charged €${(total / 100).toFixed(2)}.`
    })
  yield* receipts.take(mailReceipt).pipe(Effect.ignoreCause({ log: "Warn" }), Effect.forever, Effect.forkScoped)

  return { product, place }
})

export class Orders extends Context.Service<Orders>()("shop/Orders", { make }) {
  static readonly layer = Layer.effect(Orders, make).pipe(Layer.provide(Payments.layer))
}
