import { Config, Effect, Layer, Redacted, Schema } from "effect"
import { App, HonoApp } from "effect-cassette"
import { Hono } from "hono"
import { jwt, type JwtVariables, sign } from "hono/jwt"
import { validator } from "hono/validator"
import { Accounts, Credentials } from "./accounts.ts"
import { Order, Orders } from "./orders.ts"

const body = <A>(schema: Schema.Codec<A>) => {
  const isValid = Schema.is(schema)
  return validator("json", (json, c) => (isValid(json) ? json : c.json({ error: "invalid body" }, 400)))
}

export const Shop = HonoApp.layer(
  Effect.gen(function* () {
    const run = yield* App.runner()
    const accounts = yield* Accounts
    const orders = yield* Orders
    const secret = Redacted.value(yield* Config.Redacted("JWT_SECRET"))

    return new Hono<{ Variables: JwtVariables<{ sub: string }> }>()
      .get("/health", (c) => c.text("ok"))
      .get("/products/:sku", async (c) => {
        const product = await run(orders.product(c.req.param("sku")))
        return product ? c.json(product) : c.json({ error: "no such product" }, 404)
      })
      .post("/signup", body(Credentials), async (c) => {
        const isNew = await run(accounts.signUp(c.req.valid("json")))
        return isNew ? c.json({}, 201) : c.json({ error: "already signed up" }, 409)
      })
      .post("/login", body(Credentials), async (c) => {
        const credentials = c.req.valid("json")
        if (!(await run(accounts.verify(credentials)))) return c.json({ error: "wrong email or password" }, 401)
        const exp = Math.floor(Date.now() / 1000) + 3600
        return c.json({ token: await sign({ sub: credentials.email, exp }, secret, "HS256") })
      })
      .post("/orders", jwt({ secret, alg: "HS256" }), body(Order), async (c) => {
        const placed = await run(orders.place(c.get("jwtPayload").sub, c.req.valid("json")))
        return placed ? c.json(placed, 201) : c.json({ error: "no such product" }, 404)
      })
  })
).pipe(Layer.provide([Accounts.layer, Orders.layer]))
