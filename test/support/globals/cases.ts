/** Apps that are recorded on one runtime and replayed on the others. */
import { Effect, Redacted, Schema } from "effect"
import { Mac, Signature } from "effect/crypto"
import { Jwk, Jwt } from "effect/jose"
import { requestId } from "hono/request-id"
import { jwt, sign } from "hono/jwt"
import * as jose from "jose"
import nodeCrypto from "node:crypto"
import timers from "node:timers/promises"
import { promisify } from "node:util"
import { program, routes } from "../harness.ts"

const answering = (work) => routes((app) => app.all("*", async (c) => c.json(await work(c))))
const bearer = (token) => ({ headers: { authorization: `Bearer ${token}` } })
const post = (body) => () => ({
  method: "POST",
  headers: { "content-type": "application/json" },
  body: JSON.stringify(body)
})

const secret = "0f3c9a1e7b5d4c2a8e6f0f3c9a1e7b5d"
const guarded = routes((app) => app.use(jwt({ secret, alg: "HS256" })).get("/", (c) => c.json(c.get("jwtPayload").sub)))

const pair = nodeCrypto.generateKeyPairSync("rsa", { modulusLength: 2048 })
const privateKey = pair.privateKey.export({ type: "pkcs8", format: "pem" })

const stored = nodeCrypto.scryptSync("Tr0ub4dor&3", "salt", 32, { N: 16 }).toString("hex")
const login = answering(async (c) => {
  const { password, passwordHash } = await c.req.json()
  const hash = await promisify(nodeCrypto.scrypt)(password, "salt", 32, { N: 16 })
  return nodeCrypto.timingSafeEqual(hash, Buffer.from(passwordHash, "hex")) || Promise.reject(new Error("wrong"))
})

export const cryptography = {
  "hono/jwt": { app: guarded, init: async () => bearer(await sign({ sub: "ada" }, secret)) },
  "hono/jwt with a forged token": {
    app: guarded,
    init: async () => bearer(await sign({ sub: "eve" }, "guess")),
    status: 401
  },
  "a login with scrypt": {
    app: login,
    init: post({ password: "Tr0ub4dor&3", passwordHash: stored }),
    secrets: ["Tr0ub4dor", stored]
  },
  "a wrong password": {
    app: login,
    init: post({ password: "Tr0ub4dor&4", passwordHash: stored }),
    status: 500,
    secrets: [stored]
  },
  "jose with a private key": {
    init: post({ privateKey }),
    secrets: [privateKey.split("\n")[5]],
    app: answering(async (c) => {
      const key = await jose.importPKCS8((await c.req.json()).privateKey, "RS256", { extractable: true })
      const token = await new jose.SignJWT({ sub: "ada" }).setProtectedHeader({ alg: "RS256" }).setIssuedAt().sign(key)
      const { kty, n, e } = await jose.exportJWK(key)
      return (await jose.jwtVerify(token, await jose.importJWK({ kty, n, e }, "RS256"))).payload
    })
  },
  "jose with an encrypted token": {
    secrets: ["only for the server"],
    app: answering(async () => {
      const key = await jose.generateSecret("A256GCM")
      const claims = new jose.EncryptJWT({ note: "only for the server" }).setExpirationTime("1h")
      const token = await claims.setProtectedHeader({ alg: "dir", enc: "A256GCM" }).encrypt(key)
      return (await jose.jwtDecrypt(token, key)).payload.exp
    })
  },
  "effect/crypto and effect/jose": {
    app: program(
      Effect.gen(function* () {
        const [mac, signer, data] = [yield* Mac.Mac, yield* Signature.Signature, new Uint8Array(8)]
        const key = yield* mac.generateKey(Mac.hmacSha256)
        const tag = yield* mac.sign(key, data)
        const { privateKey, publicKey } = yield* signer.generateKeyPair(Signature.ed25519)
        const signature = yield* signer.sign(privateKey, data)
        const Claims = Schema.Struct({ sub: Schema.String })
        const jwk = yield* Jwk.importSecret(Redacted.make({ kty: "oct", k: secret + secret }), "HS256")
        const { claims } = yield* Jwt.verify(Claims, yield* Jwt.sign(Claims, { sub: "ada" }, jwk), jwk)
        return [claims, yield* mac.verify(key, tag, data), yield* signer.verify(publicKey, signature, tag)]
      }).pipe(Effect.provide([Mac.layerWebCrypto, Signature.layerWebCrypto]))
    )
  },
  "node:crypto": {
    app: answering(async () => {
      const [key, iv] = [nodeCrypto.randomBytes(32), nodeCrypto.randomBytes(12)]
      const cipher = nodeCrypto.createCipheriv("aes-256-gcm", key, iv)
      const sealed = Buffer.concat([cipher.update("a card number"), cipher.final()])
      const decipher = nodeCrypto.createDecipheriv("aes-256-gcm", key, iv).setAuthTag(cipher.getAuthTag())
      const signature = nodeCrypto.createSign("sha256").update("text").sign(privateKey)
      return [
        Buffer.concat([decipher.update(sealed), decipher.final()]).length,
        nodeCrypto.createHmac("sha256", secret.repeat(4)).update("a").update("b").digest("base64url"),
        nodeCrypto.createHash("md5").update("a").digest("hex"),
        nodeCrypto.pbkdf2Sync("a", "b", 2, 16, "sha256").toString("hex"),
        Buffer.from(nodeCrypto.hkdfSync("sha256", key, "", "", 16)).toString("hex"),
        nodeCrypto.createVerify("sha256").update("text").verify(pair.publicKey, signature),
        nodeCrypto.verify("sha256", Buffer.from("other"), pair.publicKey, signature)
      ]
    })
  }
}

export const plain = {
  "hono/request-id": { app: routes((app) => app.use(requestId()).get("/", (c) => c.text(c.get("requestId")))) },
  clocks: {
    app: answering(() => [
      Date.now(),
      new Date(),
      new (class extends Date {})().getTime(),
      performance.now(),
      process.hrtime(process.hrtime()),
      String(process.hrtime.bigint())
    ])
  },
  draws: {
    app: answering(async () => [
      Math.random(),
      crypto.randomUUID(),
      Buffer.from(crypto.getRandomValues(new Uint32Array(4)).buffer).toString("hex"),
      Buffer.from(nodeCrypto.getRandomValues(new Uint8Array(16))).toString("hex"),
      nodeCrypto.randomUUID(),
      nodeCrypto.randomInt(100_000, 1_000_000),
      nodeCrypto.randomFillSync(Buffer.alloc(24), 4, 16).toString("hex", 4, 20),
      (await promisify(nodeCrypto.randomBytes)(16)).toString("base64url")
    ])
  },
  timers: {
    app: answering(async () => {
      const seen = []
      const signal = AbortSignal.timeout(2)
      signal.addEventListener("abort", () => seen.push(signal.reason.name))
      setImmediate((word) => seen.push(word), "immediate")
      clearImmediate(setImmediate(() => seen.push("cleared")))
      clearTimeout(setTimeout(() => seen.push("cleared"), 1))
      clearTimeout(Number(setTimeout(() => seen.push("cleared"), 1)))
      setTimeout(() => seen.push("closed"), 1).close()
      setTimeout(() => seen.push("unreferenced"), 60_000).unref()
      const again = setTimeout(
        () => seen.push("again") && seen.indexOf("again") === seen.length - 1 && again.refresh(),
        1
      )
      await new Promise((done) => {
        let ticks = 0
        const interval = setInterval(() => (seen.push(Date.now()), ++ticks === 3 && done(clearInterval(interval))), 2)
      })
      seen.push(await promisify(setTimeout)(1, "promisified"), await timers.setImmediate("turn"))
      seen.push(await timers.setTimeout(60_000, "late", { signal: AbortSignal.timeout(1) }).catch(({ name }) => name))
      return seen
    })
  }
}
