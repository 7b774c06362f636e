import { NodeRedis } from "@effect/platform-node"
import { PgClient } from "@effect/sql-pg"
import { Effect, Layer, Redacted } from "effect"
import { SqlClient } from "effect/sql"

export const needs = (variable) => ({ skip: process.env[variable] ? false : `${variable} is not set` })

export const unique = () => `t${crypto.randomUUID().replaceAll("-", "")}`

/** Each build of this layer has an empty schema of its own. */
export const database = () =>
  Layer.suspend(() => {
    const schema = unique()
    const url = Redacted.make(process.env.TEST_DATABASE_URL)
    const scratch = SqlClient.SqlClient.use((sql) =>
      Effect.acquireRelease(sql`CREATE SCHEMA ${sql(schema)}`, () =>
        Effect.orDie(sql`DROP SCHEMA ${sql(schema)} CASCADE`)
      )
    )
    return Layer.provideMerge(
      Layer.effectDiscard(scratch),
      PgClient.layer({ url, startupParameters: { search_path: schema } })
    )
  })

export const redis = () => NodeRedis.layer({ url: process.env.TEST_REDIS_URL })
