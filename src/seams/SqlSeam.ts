/** Effect's `SqlClient`, on any driver. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { SqlClient } from "effect/sql/SqlClient"
import type { Seam } from "../kernel/Seam.ts"
import * as Calls from "./sql/Calls.ts"
import * as Client from "./sql/Client.ts"
import type * as Driver from "./sql/Driver.ts"

export interface Options<I> extends Driver.Options {
  /** The service of a further database. By default: `SqlClient`. */
  readonly key?: Context.Key<I, SqlClient> | undefined
  /** What cassettes call that database. By default: the name of its key. */
  readonly name?: string | undefined
}

/**
 * Records statements, streams and transactions. The live layer may be PostgreSQL, PGlite or SQLite.
 *
 * ```ts
 * const seams = Seams.make(SqlSeam.make(), SqlSeam.make({ key: Reports, name: "reports" }))
 * ```
 */
export const make = <I = SqlClient>(options: Options<I> = {}): Seam<I> => {
  const key = options.key ?? (SqlClient as Context.Key<any, SqlClient>)
  return {
    name: "sql",
    build: (live) =>
      Effect.map(Client.make(live && Context.getUnsafe(live, key), options, Calls.origin(options)), (client) =>
        Context.make(key, client)
      )
  }
}
