import { Effect, Layer, Redacted } from "effect"
import { type CassetteStore, FileStore, SqlStore } from "effect-cassette"
import { KeyValueStore, PersistedQueue } from "effect/persistence"
import { SqlClient } from "effect/sql"

interface Layers {
  Live: Layer.Layer<SqlClient.SqlClient | KeyValueStore.KeyValueStore | PersistedQueue.PersistedQueueFactory, unknown>
  Store: Layer.Layer<CassetteStore, unknown>
}

const createVotes = SqlClient.SqlClient.use(
  (sql) => sql`CREATE TABLE IF NOT EXISTS votes (choice text PRIMARY KEY, total int NOT NULL)`
)

const embedded = async (): Promise<Layers> => {
  const { PgliteClient } = await import("@effect/sql-pglite")
  const Live = Layer.mergeAll(
    Layer.provideMerge(Layer.effectDiscard(createVotes), PgliteClient.layer()),
    KeyValueStore.layerMemory,
    Layer.provide(PersistedQueue.layer, PersistedQueue.layerStoreMemory)
  )
  return { Live, Store: FileStore.layer() }
}

/** Instances share nothing but the database, so it holds the data, the cache, the queue and the cassettes. */
const deployed = async (url: string): Promise<Layers> => {
  const { PgClient } = await import("@effect/sql-pg")
  const Database = (maxConnections: number) => PgClient.layer({ url: Redacted.make(url), maxConnections })
  // Instances start at the same moment, so they take turns to create the tables.
  const Turn = Layer.effectDiscard(
    Effect.gen(function* () {
      const connection = yield* (yield* SqlClient.SqlClient).reserve
      const send = (statement: string) => connection.executeUnprepared(statement, [], undefined)
      yield* Effect.acquireRelease(send("BEGIN"), () => Effect.ignore(send("COMMIT")))
      yield* send("SELECT 1 FROM pg_advisory_xact_lock(1)")
      yield* createVotes
      yield* Layer.build(Layer.fresh(Layer.merge(KeyValueStore.layerSql(), PersistedQueue.layerMigrationsSql())))
    }).pipe(Effect.scoped)
  )
  const Live = Layer.mergeAll(
    KeyValueStore.layerSql(),
    Layer.provide(PersistedQueue.layer, PersistedQueue.layerStorageSql())
  ).pipe(Layer.provide(Turn), Layer.provideMerge(Database(5)))
  // A pool of its own, so that a cassette can be written when the app has used up its connections.
  return { Live, Store: Layer.provide(SqlStore.layer(), Database(2)) }
}

const url = process.env.DATABASE_URL

export const { Live, Store } = url ? await deployed(url) : await embedded()
