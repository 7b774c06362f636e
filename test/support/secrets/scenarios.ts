import bcryptjs from "bcryptjs"
import { Config, Effect, Redacted } from "effect"
import { App, HonoApp, HttpSeam, Mailer, MailSeam, Seam, Seams, SqlSeam } from "effect-cassette"
import { SecureRandom } from "effect/crypto"
import { SqlClient } from "effect/sql"
import { Hono } from "hono"
import { basicAuth } from "hono/basic-auth"
import { bearerAuth } from "hono/bearer-auth"
import { getCookie, getSignedCookie } from "hono/cookie"
import { jwt } from "hono/jwt"
import * as jose from "jose"
import nodeCrypto from "node:crypto"

export const seams = Seams.make(SqlSeam.make(), HttpSeam.make(), MailSeam.make())

const bcrypt = Seam.wrap("bcrypt", bcryptjs, { members: { compare: { secret: ["args.0", "args.1"] } } })

const scrypt = (password, salt) => nodeCrypto.scryptSync(password, salt, 32, { N: 16 })
export const sha256 = (text) => nodeCrypto.createHash("sha256").update(text).digest("hex")
export const hmac = (key, text) => nodeCrypto.createHmac("sha256", key).update(text).digest("hex")
const pbkdf2 = async (password, salt) => {
  const key = await crypto.subtle.importKey("raw", Buffer.from(password), "PBKDF2", false, ["deriveBits"])
  return Buffer.from(
    await crypto.subtle.deriveBits({ name: "PBKDF2", hash: "SHA-256", salt, iterations: 10 }, key, 256)
  )
}

export const hashes = {
  pbkdf2: async (password, salt) =>
    `pbkdf2$10$${salt.toString("base64")}$${(await pbkdf2(password, salt)).toString("base64")}`,
  scrypt: (password, salt) => `${salt.toString("hex")}:${scrypt(password, salt).toString("hex")}`,
  bcrypt: (password) => bcryptjs.hashSync(password, 4)
}
const verifiers = {
  pbkdf2: async (password, hash) => hash === (await hashes.pbkdf2(password, Buffer.from(hash.split("$")[2], "base64"))),
  scrypt: (password, hash) => {
    const [salt, key] = hash.split(":").map((hex) => Buffer.from(hex, "hex"))
    return nodeCrypto.timingSafeEqual(scrypt(password, salt), key)
  },
  bcrypt: (password, hash) => bcrypt.compare(password, hash)
}

/** Each route fails once its guard is passed, and says what it got that far with. */
export const app = HonoApp.layer(
  Effect.gen(function* () {
    const run = yield* App.runner()
    const sql = yield* SqlClient.SqlClient
    const mailer = yield* Mailer.Mailer
    const random = yield* SecureRandom.SecureRandom
    const secret = (name) => Effect.map(Config.Redacted(name), Redacted.value)
    const [signing, adminPassword, apiKey] = yield* Effect.all(["JWT_SECRET", "ADMIN_PW", "UPSTREAM_KEY"].map(secret))
    const upstream = yield* Config.URL("UPSTREAM_URL")
    const keys = jose.createRemoteJWKSet(new URL("keys", upstream))
    const fail = (detail = "") => {
      throw new Error(`passed the guard ${detail}`)
    }

    return new Hono()
      .onError((error, c) => ("getResponse" in error ? error.getResponse() : c.json({ error: error.message }, 500)))
      .get("/jwt", jwt({ secret: signing, alg: "HS256" }), (c) => fail(c.get("jwtPayload").sub))
      .get("/jose", async (c) => fail((await jose.jwtVerify(c.req.header("authorization").slice(7), keys)).payload.sub))
      .get("/basic", basicAuth({ username: "admin", password: adminPassword }), () => fail())
      .get("/bearer", bearerAuth({ token: apiKey }), () => fail())
      .get("/signed", async (c) => {
        const user = await getSignedCookie(c, signing, "user")
        return user ? fail(`${user} ${getCookie(c, "theme")}`) : c.text("no", 401)
      })
      .get("/session", async (c) => {
        const [row] = await run(sql`SELECT email FROM sessions WHERE id = ${sha256(getCookie(c, "s"))}`)
        return row ? fail(row.email) : c.text("no", 401)
      })
      .post("/login", async (c) => {
        const { email, password } = await c.req.json()
        const [user] = await run(sql`SELECT * FROM users WHERE email = ${email}`)
        return (await verifiers[email](password, user.password)) ? fail(email) : c.text("no", 401)
      })
      .post("/signup", async (c) => {
        const { email, password, again } = await c.req.parseBody()
        const isStrong =
          password.length >= 12 && [/[a-z]/, /[A-Z]/, /\d.*\d/, /[^\w ]/].every((rule) => rule.test(password))
        if (!isStrong || password !== again) return c.text("weak", 422)
        await run(sql`INSERT INTO users VALUES (${email}, ${hashes.scrypt(password, nodeCrypto.randomBytes(16))})`)
        return fail()
      })
      .post("/webhook", async (c) => {
        const body = await c.req.text()
        const { t, v1 } = Object.fromEntries(
          c.req
            .header("stripe-signature")
            .split(",")
            .map((field) => field.split("="))
        )
        const isSigned = nodeCrypto.timingSafeEqual(Buffer.from(v1), Buffer.from(hmac(signing, `${t}.${body}`)))
        return isSigned && Date.now() / 1000 - t < 300 ? fail(JSON.parse(body).data.client_secret) : c.text("no", 400)
      })
      .post("/reset", async () => {
        const token = Buffer.from(await run(random.randomBytes(32))).toString("base64url")
        const code = String(await run(random.intBetween(0, 999_999))).padStart(6, "0")
        await run(sql`INSERT INTO resets VALUES (${token}, ${code})`)
        const text = `https://shop.test/reset/${token} or ${code}`
        await run(mailer.send({ from: "shop@shop.test", to: "ada@shop.test", subject: `Your code is ${code}`, text }))
        return fail()
      })
      .get("/upstream", async () => {
        const response = await fetch(new URL("charges", upstream), { headers: { "x-api-key": apiKey } })
        return fail((await response.json()).error)
      })
  })
)
