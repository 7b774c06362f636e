import { Context, Effect, Layer, Schema } from "effect"
import { Mailer } from "effect-cassette"
import { Digest, Kdf, Password, SecureRandom } from "effect/crypto"
import { Hex } from "effect/encoding"
import { SqlClient } from "effect/sql"

export const Credentials = Schema.Struct({ email: Schema.NonEmptyString, password: Schema.NonEmptyString })
type Credentials = typeof Credentials.Type

const make = Effect.gen(function* () {
  const sql = yield* SqlClient.SqlClient
  const mailer = yield* Mailer.Mailer
  const passwords = yield* Password.Password
  const random = yield* SecureRandom.SecureRandom

  const signUp = Effect.fnUntraced(function* ({ email, password }: Credentials) {
    const hash = yield* passwords.hash(password)
    const token = Hex.encode(yield* random.randomBytes(24))
    const created = yield* sql`
      INSERT INTO users (email, password_hash, confirm_token) VALUES (${email}, ${hash}, ${token})
      ON CONFLICT DO NOTHING RETURNING email`
    if (created.length === 0) return false
    const text = `Confirm your address: https://shop.example/confirm?token=${token}`
    yield* mailer.send({ from: "shop@shop.example", to: email, subject: "Welcome", text })
    return true
  })

  const verify = Effect.fnUntraced(function* ({ email, password }: Credentials) {
    const [user] = yield* sql<{ password_hash: string }>`SELECT password_hash FROM users WHERE email = ${email}`
    return user !== undefined && (yield* passwords.verify(password, user.password_hash))
  })

  return { signUp, verify }
})

export class Accounts extends Context.Service<Accounts>()("shop/Accounts", { make }) {
  static readonly layer = Layer.effect(Accounts, make).pipe(
    Layer.provide(Password.layer({ algorithm: Kdf.pbkdf2({ hash: Digest.sha256, iterations: 600_000 }) })),
    Layer.provide(Kdf.layerWebCrypto)
  )
}
