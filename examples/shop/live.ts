import { PgClient } from "@effect/sql-pg"
import { PgliteClient } from "@effect/sql-pglite"
import { Config, ConfigProvider, Effect, Layer, Option, Redacted } from "effect"
import { Mailer } from "effect-cassette"
import { NodeMailer } from "effect-cassette/nodemailer"
import { SecureRandom } from "effect/crypto"
import { FetchHttpClient } from "effect/http"
import { KeyValueStore, PersistedQueue } from "effect/persistence"
import { SqlClient } from "effect/sql"
import { localPayments } from "./local-payments.ts"

/** The layer for a URL when its variable is set, and an embedded one when it is not. */
const byUrl = <A, E, E2>(
  name: string,
  real: (url: Redacted.Redacted) => Layer.Layer<A, E>,
  embedded: Layer.Layer<A, E2>
) =>
  Layer.unwrap(
    Effect.map(Config.option(Config.Redacted(name)), (url): Layer.Layer<A, E | E2> =>
      Option.isSome(url) ? real(url.value) : embedded
    )
  )

const migrate = Effect.gen(function* () {
  const sql = yield* SqlClient.SqlClient
  yield* sql.withTransaction(
    Effect.all([
      sql`SELECT pg_advisory_xact_lock(1)`,
      sql`CREATE TABLE IF NOT EXISTS products (sku text PRIMARY KEY, name text NOT NULL, price int NOT NULL)`,
      sql`CREATE TABLE IF NOT EXISTS users (email text PRIMARY KEY, password_hash text NOT NULL, confirm_token text)`,
      sql`CREATE TABLE IF NOT EXISTS orders (id uuid PRIMARY KEY, email text, sku text, quantity int, country text, charge_id text)`,
      sql`INSERT INTO products VALUES ('tea', 'Green tea', 450) ON CONFLICT DO NOTHING`
    ])
  )
})

const Database = Layer.effectDiscard(migrate).pipe(
  Layer.provideMerge(
    byUrl<SqlClient.SqlClient, unknown, unknown>("DATABASE_URL", (url) => PgClient.layer({ url }), PgliteClient.layer())
  )
)

const Defaults = ConfigProvider.layerAdd(
  Effect.gen(function* () {
    const hasProvider = Option.isSome(yield* Config.option(Config.String("PAYMENTS_URL")))
    return ConfigProvider.fromEnvRecord({
      JWT_SECRET: SecureRandom.randomHexUnsafe(32),
      PAYMENTS_KEY: `sk_test_${SecureRandom.randomHexUnsafe(12)}`,
      PAYMENTS_URL: hasProvider ? undefined : yield* localPayments
    })
  })
)

export const Live = Layer.mergeAll(
  PersistedQueue.layer.pipe(Layer.provide(PersistedQueue.layerStoreSql()), Layer.provideMerge(Database)),
  byUrl("SMTP_URL", (url) => NodeMailer.layer(Redacted.value(url)), Mailer.layerMemory),
  KeyValueStore.layerMemory,
  FetchHttpClient.layer,
  SecureRandom.layerWebCrypto,
  Defaults
)
