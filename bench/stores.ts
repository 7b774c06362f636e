// The seconds that a first page and a look-up take among 100,000 cassettes, from a store that was just opened.
import { Effect, Stream } from "effect"
import { Cassette, CassetteStore } from "effect-cassette"
import { SqlClient } from "effect/sql"
import { mkdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import * as Key from "../src/stores/Key.ts"
import { place, stores } from "../test/support/stores/layers.ts"
import { find, sample, using } from "../test/support/stores/using.ts"
import { print, quick, row, timed } from "./measure.ts"

const count = quick ? 10_000 : 100_000
const cassettes = Array.from({ length: count }, (_, n) => sample(crypto.randomUUID(), { at: Date.now() - n * 1000 }))
const wanted = cassettes[count / 2].id

const onSql = (layer, body) => using(layer, ({ store, run }) => run(SqlClient.SqlClient.use((sql) => body(sql, store))))

const fill = {
  // Not through the store, which waits for the disk after each file.
  file: async (_layer, { path }) => {
    mkdirSync(path)
    for (const cassette of cassettes) writeFileSync(join(path, Key.make(cassette)), Cassette.stringify(cassette))
  },
  sqlite: (layer) =>
    onSql(layer, (sql, store) => Effect.andThen(sql`PRAGMA synchronous = OFF`, Effect.forEach(cassettes, store.put))),
  postgres: (layer) => onSql(layer, (_sql, store) => Effect.forEach(cassettes, store.put, { concurrency: 8 }))
}

const rows = []
for (const kind of Object.keys(fill).filter((kind) => !stores[kind].skip)) {
  const where = place()
  const store = await stores[kind].open(where)
  await fill[kind](store, where)
  const firstPage = CassetteStore.use(({ list }) => Stream.runCollect(Stream.take(list(), 50)))
  const work = {
    list: () => Effect.runPromise(Effect.provide(firstPage, store)),
    "look-up": () => find(wanted, { store })
  }
  for (const [name, once] of Object.entries(work)) {
    const seconds = []
    for (let round = 0; round < 5; round++) seconds.push((await timed(once)()) / 1000)
    rows.push(row(`${name} among ${count} in the ${kind} store, seconds`, 1, seconds))
  }
  if (kind === "postgres") await onSql(store, (sql) => sql`DROP TABLE ${sql(where.name)}`)
}
print(rows)
