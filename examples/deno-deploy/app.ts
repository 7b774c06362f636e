import { Effect, Schema } from "effect"
import { App, CacheSeam, HonoApp, QueueSeam, Seams, SqlSeam } from "effect-cassette"
import { KeyValueStore, PersistedQueue } from "effect/persistence"
import { SqlClient } from "effect/sql"
import { Hono } from "hono"

export const seams = Seams.make(SqlSeam.make(), CacheSeam.make(), QueueSeam.make())

/** A poll: a vote is queued, a worker counts it, and the standings are cached. */
export const Poll = HonoApp.layer(
  Effect.gen(function* () {
    const run = yield* App.runner()
    const sql = yield* SqlClient.SqlClient
    const cache = yield* KeyValueStore.KeyValueStore
    const votes = yield* PersistedQueue.make({ name: "votes", schema: Schema.String })

    const count = Effect.fnUntraced(function* (choice: string) {
      yield* sql`INSERT INTO votes VALUES (${choice}, 1) ON CONFLICT (choice) DO UPDATE SET total = votes.total + 1`
      const standings = yield* sql`SELECT choice, total FROM votes ORDER BY total DESC, choice`
      yield* cache.set("standings", JSON.stringify(standings))
    })
    yield* votes.take(count).pipe(Effect.ignoreCause({ log: "Warn" }), Effect.forever, Effect.forkScoped)

    const standings = Effect.map(cache.get("standings"), (json): Array<{ choice: string }> => JSON.parse(json ?? "[]"))

    return (
      new Hono()
        .post("/votes/:choice", async (c) => {
          await run(votes.offer(c.req.param("choice")))
          return c.body(null, 202)
        })
        .get("/standings", async (c) => c.json(await run(standings)))
        // The planted bug: before the first vote there is no winner.
        .get("/winner", async (c) => c.text((await run(standings))[0]!.choice))
    )
  })
)
