/** What the SQL seams' operations have in common. */
import * as SqlError from "effect/sql/SqlError"
import type { JsonObject } from "../../cassette/Json.ts"
import type { Operation } from "../../kernel/Operation.ts"
import * as Columns from "./Columns.ts"

const classes = [
  SqlError.SqlError,
  SqlError.AuthenticationError,
  SqlError.AuthorizationError,
  SqlError.ConnectionError,
  SqlError.ConstraintError,
  SqlError.DeadlockError,
  SqlError.LockTimeoutError,
  SqlError.SerializationError,
  SqlError.SqlSyntaxError,
  SqlError.StatementTimeoutError,
  SqlError.UniqueViolation,
  SqlError.UnknownError
]

/** Not `SqlError`'s own Schema, which drops the driver's `code` and `detail`. */
const error: Operation["error"] = {
  store: (failure) => (SqlError.isSqlError(failure) ? failure.reason : failure),
  revive: (reason) => (SqlError.isSqlErrorReason(reason) ? new SqlError.SqlError({ reason }) : reason)
}

export const query = (name: string): Operation => ({ seam: "sql", name, classes, error })

/** A query whose rows are arrays. */
export const positional = (name: string): Operation => ({
  ...query(name),
  present: (args) => ({ ...args, columns: Columns.of(args.sql) }),
  identify: (args) => {
    const { columns: _columns, ...identity } = args as JsonObject
    return identity
  }
})

/** An operation that returns no data. */
export const command = (name: string): Operation => ({ ...query(name), acknowledge: () => undefined })

/** Part of every call's arguments. It is empty for the app's main database. */
export interface Origin {
  readonly database?: string
}

export const origin = (options: { name?: string | undefined; key?: { readonly key: string } | undefined }): Origin => {
  const database = options.name ?? options.key?.key
  return database === undefined ? {} : { database }
}
