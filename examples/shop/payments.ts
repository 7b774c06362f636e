import { Config, Context, Effect, Layer, Schedule, Schema } from "effect"
import { HttpClient, HttpClientRequest, HttpClientResponse } from "effect/http"

const Charge = Schema.Struct({ id: Schema.String })

const make = Effect.gen(function* () {
  const http = HttpClient.filterStatusOk(yield* HttpClient.HttpClient)
  const url = yield* Config.String("PAYMENTS_URL")
  const key = yield* Config.Redacted("PAYMENTS_KEY")

  const charge = (orderId: string, amount: number) =>
    HttpClientRequest.post(`${url}/charges`).pipe(
      HttpClientRequest.bearerToken(key),
      HttpClientRequest.setHeader("idempotency-key", orderId),
      HttpClientRequest.bodyJsonUnsafe({ amount, currency: "eur" }),
      http.execute,
      Effect.flatMap(HttpClientResponse.schemaBodyJson(Charge)),
      Effect.timeout("2 seconds"),
      Effect.retry({ times: 2, schedule: Schedule.jittered(Schedule.exponential("100 millis")) })
    )

  return { charge }
})

export class Payments extends Context.Service<Payments>()("shop/Payments", { make }) {
  static readonly layer = Layer.effect(Payments, make)
}
