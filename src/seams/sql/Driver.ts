/** How statements are compiled and rows are renamed: as the live client does it, or as the boot ledger says it did. */
import * as Effect from "effect/Effect"
import type { SqlClient } from "effect/sql/SqlClient"
import type { Acquirer, Borrower } from "effect/sql/SqlConnection"
import * as Statement from "effect/sql/Statement"
import type { Operation } from "../../kernel/Operation.ts"
import * as Perform from "../../kernel/Perform.ts"
import * as Run from "../../kernel/Run.ts"
import * as Seam from "../../kernel/Seam.ts"
import { Tape } from "../../kernel/Tape.ts"
import type * as Calls from "./Calls.ts"

/** A recording uses the live client's own. A replay has no live client, so give the seam the same ones. */
export interface Transforms {
  readonly transformQueryNames?: ((name: string) => string) | undefined
  readonly transformResultNames?: ((name: string) => string) | undefined
  readonly transformJson?: boolean | undefined
}

export interface Options extends Transforms {
  /** For a replay of a dialect other than PostgreSQL and SQLite: the driver's `makeCompiler()`. */
  readonly compiler?: Statement.Compiler | undefined
}

/** Every statement carries these parts of the client that made it. */
interface Parts {
  readonly acquirer: Acquirer
  readonly borrower: Borrower | undefined
  readonly compiler: Statement.Compiler
  readonly spanAttributes: ReadonlyArray<readonly [string, unknown]>
  readonly transformRows: (<A extends object>(rows: ReadonlyArray<A>) => ReadonlyArray<A>) | undefined
}

export interface Driver extends Parts {
  readonly driver: string
  readonly borrower: Borrower
}

interface Described {
  readonly driver: string
  readonly dialect: string
  readonly transforms: ReadonlyArray<string>
}

const Client: Operation<Calls.Origin, Described> = { seam: "sql", name: "client", role: "lookup" }

const listed = ({ transformQueryNames, transformResultNames, transformJson }: Transforms = {}) => [
  ...(transformQueryNames ? ["transformQueryNames"] : []),
  ...(transformResultNames ? ["transformResultNames"] : []),
  ...((transformQueryNames || transformResultNames) && transformJson === false ? ["transformJson: false"] : [])
]

export const fromLive = (live: SqlClient & { readonly config?: Transforms }, origin: Calls.Origin): Driver => {
  const { acquirer, borrower, compiler, spanAttributes, transformRows } = live.unsafe("") as unknown as Parts
  const { driver } = live
  Perform.sync(Client, origin, (): Described => ({
    driver,
    dialect: compiler.dialect,
    transforms: listed(live.config)
  }))
  const lend: Borrower = borrower ?? ((use) => Effect.scoped(Effect.flatMap(acquirer, use)))
  return { driver, acquirer, borrower: lend, compiler, spanAttributes, transformRows }
}

export const fromTape = (options: Options, origin: Calls.Origin): Driver => {
  const run = Run.current()
  const tape = run instanceof Tape ? run : undefined
  // A cassette from before the app had this database must still boot.
  const isRecorded = tape?.matcher
    .entriesOf(Client)
    .some(({ args }) => (args as Calls.Origin | undefined)?.database === origin.database)
  const { driver, dialect, transforms } = isRecorded
    ? Perform.sync(Client, origin, Seam.absent<() => Described>("sql"))
    : { driver: "pg", dialect: "pg", transforms: [] }

  const refuse = (reason: string): never => {
    tape!.refusal ??= reason
    throw new Error(reason)
  }
  const missing = transforms.filter((name) => !listed(options).includes(name))
  if (missing.length > 0) {
    refuse(`The recorded SQL client had ${missing.join(" and ")}. Pass the same to SqlSeam.make or PgSeam.make.`)
  }
  const { transformQueryNames, transformResultNames, transformJson } = options
  return {
    driver,
    acquirer: Effect.suspend(() => Seam.absent<Parts>("sql").acquirer),
    borrower: (use) => Seam.absent<Driver>("sql").borrower(use),
    compiler:
      options.compiler ??
      compilers.get(dialect)?.(transformQueryNames) ??
      refuse(`The recorded SQL client spoke ${dialect}. Pass its driver's compiler to SqlSeam.make.`),
    spanAttributes: [],
    transformRows: transformResultNames && Statement.defaultTransforms(transformResultNames, transformJson).array
  }
}

const quote = Statement.defaultEscape('"')

/** Writes what @effect/sql-pg and @effect/sql-pglite write, without loading either. */
const postgres = (rename = (name: string) => name) =>
  Statement.makeCompiler({
    dialect: "pg",
    placeholder: (index) => `$${index}`,
    onIdentifier: (name, asItIs) => quote(asItIs ? name : rename(name)),
    onRecordUpdate: (placeholders, alias, columns, rows, returning) => {
      const from = `(values ${placeholders}) AS ${alias}${columns}`
      return returning ? [`${from} RETURNING ${returning[0]}`, [...rows.flat(), ...returning[1]]] : [from, rows.flat()]
    },
    onCustom: ({ kind }) => {
      throw new Error(`SqlSeam cannot replay a ${kind} fragment. Use PgSeam, or pass the driver's compiler.`)
    }
  })

const compilers = new Map([
  ["pg", postgres],
  ["sqlite", Statement.makeCompilerSqlite]
])
