import { Result } from "effect"
import { Cassette } from "effect-cassette"
import { TestCassette } from "effect-cassette/testing"
import assert from "node:assert/strict"
import { readdirSync, readFileSync } from "node:fs"
import { test } from "node:test"
import { z } from "zod"
import { Library, lookUp, seams } from "./fixtures/format-1/app.ts"
import { assertVerdict, replay } from "./support/harness.ts"
import { current, root, run } from "./support/runtimes.ts"

const read = (file) => readFileSync(root + file, "utf8")
const fixture = (kind) => `test/fixtures/format-1/${kind}.cassette.json`
const committed = ["test/fixtures", "examples/shop/test"].flatMap((dir) =>
  readdirSync(root + dir, { recursive: true }).flatMap((file) =>
    file.endsWith(".cassette.json") ? `${dir}/${file}` : []
  )
)

for (const kind of ["request", "job"]) {
  test(`a ${kind} of format 1 opens and replays`, async () => {
    const cassette = Result.getOrThrow(Cassette.parse(read(fixture(kind))))
    assert.deepEqual([cassette.format, cassette.input.kind], [1, kind])
    assertVerdict(await replay(Library, cassette, { seams }), "reproduced")
  })
}

test("a test cassette of format 1 opens and replays", async () => {
  const options = { file: root + fixture("test"), mode: "replay", allPlayed: true }
  assert.equal(await TestCassette.run("look-up", lookUp, options), "Middlemarch")
})

test("the published JSON Schema is current", async () => {
  const { stdout } = await run(current, ["scripts/schema.ts"])
  assert.equal(read("cassette.schema.json"), stdout, "Run `npm run schema`.")
})

test("the JSON Schema accepts the committed cassettes, and rejects what the reader rejects", () => {
  const schema = z.fromJSONSchema(JSON.parse(read("cassette.schema.json")))
  assert.ok(committed.length > 3)
  for (const file of committed) schema.parse(JSON.parse(read(file)))

  const sound = JSON.parse(read(fixture("request")))
  const changes = [
    { format: 2 },
    { ledger: [{ seam: "sql" }] },
    { input: { kind: "cron", name: "" } },
    { recordedAt: "yesterday" },
    { unknown: true }
  ]
  for (const change of changes) {
    const changed = { ...sound, ...change }
    assert.ok(Result.isFailure(Cassette.parse(JSON.stringify(changed), { edited: true })))
    assert.ok(!schema.safeParse(changed).success, JSON.stringify(change))
  }
})
