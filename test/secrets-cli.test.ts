import { Cassette } from "effect-cassette"
import assert from "node:assert/strict"
import { existsSync } from "node:fs"
import { after, test } from "node:test"
import { assertExit, project } from "./support/cli/project.ts"
import { record, routes } from "./support/harness.ts"
import { assertNoLeak } from "./support/secrets/leaks.ts"

const app = project("test/support/cli/app")
after(() => app.remove())

const [password, iban] = ["Tr0ub4dor&3-horse", "NL91ABNA0417164300"]
const echo = routes((app) => app.post("/", async (c) => c.json(await c.req.json())))
const recorded = (redact) =>
  record(echo, { init: { method: "POST", body: JSON.stringify({ password, iban }) }, redact })

test("scan prints places and no values, test will not copy a find, and redact removes it", async () => {
  app.write("old.cassette.json", (await recorded({ allow: ["password"] })).file)
  const [text, json, copied] = await Promise.all([
    app.cli("scan", "old.cassette.json"),
    app.json("scan", "old.cassette.json"),
    app.cli("test", "old.cassette.json", "--dir", "copies")
  ])
  assertExit(text, 1, /old\.cassette\.json: input\.body\.password \(by the name "password"\)/)
  assertExit(json, 1)
  assert.deepEqual(
    json.json.secrets.map(({ at }) => at),
    ["input.body.password", "outcome.response.body.password"]
  )
  assertExit(copied, 1, /input\.body\.password/)
  assert.ok(!existsSync(`${app.cwd}/copies`))

  const redacted = await app.cli("redact", "old.cassette.json")
  assertExit(redacted, 0, /redacted .*\n +input\.body\.password/)
  for (const { stdout, stderr } of [text, json, copied, redacted]) assert.ok(!(stdout + stderr).includes(password))
  const safe = app.read("old.cassette.json")
  assertNoLeak(safe, [password])
  assert.equal(Cassette.parse(safe)._tag, "Success")

  assertExit(await app.cli("scan", "old.cassette.json"), 0, /^0 likely secrets in 1 cassette\./)
  assertExit(await app.cli("redact", "old.cassette.json"), 0, /^unchanged/)
  assert.equal(app.read("old.cassette.json"), safe)
})

test("redact applies today's rules, also to a file that was edited, and keeps earlier stand-ins", async () => {
  const { file, cassette } = await recorded()
  app.write("edited.cassette.json", file.replace('"POST"', '"PUT"'))
  app.write(
    "rules.config.ts",
    app.read("cassette.config.ts").replace("release:", 'redact: { mask: ["iban"] }, release:')
  )
  const args = ["edited.cassette.json", "--config", "rules.config.ts"]
  assertExit(await app.cli("scan", ...args), 1, /input\.body\.iban/)
  assertExit(await app.cli("redact", ...args), 0)
  assert.deepEqual(JSON.parse(JSON.parse(app.read("edited.cassette.json")).input.body.data.text), {
    ...JSON.parse(cassette.input.body.data.text),
    iban: "[REDACTED]"
  })
  assertExit(await app.cli("scan", ...args), 0)
})

test("scan does not pass what it cannot read", async () => {
  app.write("broken.cassette.json", "{")
  assertExit(await app.cli("scan", "broken.cassette.json"), 2, /broken\.cassette\.json/)
})
