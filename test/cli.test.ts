import assert from "node:assert/strict"
import { existsSync, mkdirSync, readdirSync, rmSync } from "node:fs"
import { after, before, test } from "node:test"
import { assertExit, main, project } from "./support/cli/project.ts"
import { until } from "./support/harness.ts"
import { current, launch, root, run, runtimes } from "./support/runtimes.ts"

const app = project("test/support/cli/app")
const bare = project()
const hostileId = "../a'b"
const escapes = /(?![\n\t])\p{Cc}/u

before(async () => assertExit(await run(current, ["record.ts"], app), 0))
after(() => Promise.all([app.remove(), bare.remove()]))

const fileOf = (id) =>
  `${app.cwd}/.cassettes/${readdirSync(`${app.cwd}/.cassettes`).find((name) => name.startsWith(`${id}_`))}`

let variants = 0
/** The flags for a copy of the app with one change, in its code or in its configuration. */
const changed = (file, from, to) => {
  const folder = `variant-${++variants}`
  mkdirSync(`${app.cwd}/${folder}`)
  for (const name of ["app.ts", "cassette.config.ts"]) app.write(`${folder}/${name}`, app.read(name))
  app.edit(`${folder}/${file}`, from, to)
  return ["--config", `${folder}/cassette.config.ts`]
}

test("every command has help with an example, which --json gives as one value", async () => {
  const { json } = await bare.json("--help")
  const names = Array.from(json.help.matchAll(/^ {2}([a-z]+) {2}/gm), ([, name]) => name)
  assert.deepEqual(new Set(names), new Set(readdirSync(`${root}src/cli/commands`).map((file) => file.slice(0, -3))))
  for (const name of names) {
    const { code, stdout } = await bare.cli("--json", name, "--help")
    assert.equal(code, 0, stdout)
    assert.match(JSON.parse(stdout).help, new RegExp(`--config FILE[^]*Example:\\n {2}cassette ${name}`))
  }
  assertExit(await bare.cli("help", "list"), 0, /--since/)
  assertExit(await bare.spawn("--version"), 0, /^\d+\.\d+\.\d+/)
})

test("a mistake gets one line that says what to do, and exits 2", async () => {
  const mistakes = [
    [bare, ["replay", "x"], /cassette init/],
    [app, ["replay", "unknown"], /cassette list/],
    [app, ["replay", "tea-1", "--nope"], /cassette replay --help/],
    [app, ["replay"], /cassette replay latest/],
    [app, ["replay", "tea-1", "--live"], /allowLive/],
    [bare, ["rewind"], /cassette --help/],
    [bare, ["list", "--since", "7"], /such as 30m/],
    [bare, ["test", "x", "--runner", "jest"], /bun, node, deno, vitest/],
    [bare, ["verify", "--shard", "3/2"], /2\/5/],
    [bare, ["verify", ".", "--check-only"], /no cassettes/],
    [bare, ["stale"], /no cassettes in test.cassettes/],
    [bare, ["import", "absent.har", "--out", "a.json"], /^There is no file or folder absent.har/]
  ]
  for (const [where, args, advice] of mistakes) {
    const { code, json, stderr } = await where.json(...args)
    assert.deepEqual([code, stderr], [2, `${json.error}\n`])
    assert.match(json.error, advice)
    assert.doesNotMatch(json.error, /\n/)
  }
})

test("stdout is one whole JSON value, whatever the app logs, with flags on either side", async () => {
  const { code, stdout, stderr } = await app.spawn("--json", "--config", "cassette.config.ts", "replay", "large")
  assert.equal(code, 0)
  assert.ok(JSON.parse(stdout).actual.response.body.text.length > 500_000)
  assert.match(stderr, /counting[^]*written[^]*reproduced/)
})

test("a call that the app does not await is reported, and does not end the command", async () => {
  const aside = changed("app.ts", "const count =", 'void run(stock.count("aside"))\nconst count =')
  assertExit(await app.spawn("replay", "tea-1", ...aside), 1, /^diverged/)
})

test("recorded text sends no escape codes, and another release is named", async () => {
  const results = await Promise.all([app.json("replay", "old"), app.json("show", "old"), app.json("list")])
  for (const { stdout, stderr } of results) assert.doesNotMatch(stdout + stderr, escapes)
  assertExit(results[0], 0, /release v1, and the code is v2/)
  assert.match(results[0].stderr, /app\.ts:\d+/)
})

test("list filters and groups, newest first, and warns of an unreadable file", async () => {
  const ids = async (...flags) => (await app.json("list", ...flags)).json.map(({ id }) => id)
  assert.deepEqual(await ids("--status", "2xx", "--since", "1h", "--limit", "2"), ["tea-1", "posted"])
  assert.deepEqual(await ids("--stale", "--route", "/stock/:sku"), ["old"])
  const damaged = fileOf("posted").replace("posted_", "damaged_").slice(app.cwd.length)
  app.write(damaged, "{")
  const { json, stderr } = await app.json("list", "--status", "5xx", "--group")
  rmSync(app.cwd + damaged)
  assert.deepEqual(
    json.map(({ count }) => count),
    [2, 1]
  )
  assert.match(stderr, /damaged_/)
})

test("show and diff read files without a configuration", async () => {
  const short = await bare.cli("show", fileOf("large"))
  assertExit(short, 0, /ms +stock\.count "large"\n +→ 3/)
  assert.ok(short.stdout.length < 5000)
  assert.ok(
    (await bare.cli("show", fileOf("large"), "--section", "response", "--include-bodies")).stdout.length > 500_000
  )
  assertExit(
    await bare.cli("diff", fileOf("tea-1"), fileOf("old")),
    1,
    /Only the second makes the call stock\.count "broken"[^]*- 200\n {2}\+ 500/
  )
  assertExit(await bare.cli("diff", fileOf("old"), fileOf("old")), 0, /No differences/)
})

test("a file that was edited by hand is refused until update seals it", async () => {
  app.write("hand.cassette.json", app.read(fileOf("tea-1").slice(app.cwd.length)).replace('"value":3', '"value":9'))
  const { code, json } = await app.json("replay", "hand.cassette.json")
  assert.deepEqual([code, json.verdict], [2, "refused"])
  const text = app.read("hand.cassette.json")
  assertExit(await app.cli("update", "hand.cassette.json", "--dry-run"), 0, /\$\.count\n +- 3\n +\+ 9/)
  assertExit(await app.cli("update", "hand.cassette.json", "--answer", "1"), 2, /No new call takes/)
  assert.equal(app.read("hand.cassette.json"), text)
  assertExit(await app.cli("update", "hand.cassette.json"), 0)
  assertExit(await app.cli("replay", "hand.cassette.json"), 0)

  bare.write("a.json", JSON.stringify({ ...JSON.parse(text), input: { kind: "test", name: "a" } }))
  assertExit(await bare.cli("update", "a.json"), 0, /Sealed/)
  assertExit(await bare.cli("verify", "a.json", "--check-only"), 0)
})

test("update keeps production's recording, by id or by path, and the id then means the update", async (t) => {
  const own = project("test/support/cli/app")
  t.after(() => own.remove())
  const original = fileOf("tea-1").slice(app.cwd.length + 1)
  const recorded = app.read(original)
  mkdirSync(`${own.cwd}/.cassettes`)
  own.write(original, recorded)
  own.edit("app.ts", "return c.json({ count,", "return c.json({ count: typo,")
  const { json } = await own.json("update", "tea-1")
  assert.deepEqual([`.cassettes/${json.original}`, own.read(original)], [original, recorded])
  assert.match(json.stillFails, /ReferenceError/)
  assertExit(await own.cli("replay", "tea-1"), 0, /→ 500/)
  assertExit(await own.cli("replay", "latest"), 0, /→ 500/)
  assertExit(await own.cli("replay", json.original), 1)
  assertExit(await own.cli("update", original), 0, /request still fails[^]*Stored .*tea-1[^]*unchanged: .*tea-1/)
  assert.equal(own.read(original), recorded)
})

test("verify groups equal differences, shards, and writes JUnit", async () => {
  assert.deepEqual((await app.json("verify", ".cassettes")).json.counts, { reproduced: 6 })
  const shards = await Promise.all(
    ["1/2", "2/2"].map((shard) => bare.json("verify", `${app.cwd}/.cassettes`, "--check-only", "--shard", shard))
  )
  const files = shards.flatMap(({ json }) => json.results.map(({ file }) => file))
  assert.deepEqual([files.length, new Set(files).size], [6, 6])
  const renamed = changed("app.ts", "stock.count(sku),", "stock.count(`new ${sku}`),")
  const { code, json } = await app.json("verify", ".cassettes", "--junit", "out/report.xml", ...renamed)
  assert.deepEqual([code, json.findings.map((finding) => finding.files.length)], [1, [5]])
  assert.match(app.read("out/report.xml"), /tests="6" failures="5"/)
  assert.doesNotMatch(app.read("out/report.xml"), escapes)
})

test("replay --live needs --force for a POST and for a job", async () => {
  const job = (await app.json("list")).json.at(-1).id
  const live = ["--live", ...changed("cassette.config.ts", "allowLive: false", "allowLive: true")]
  assertExit(await app.cli("replay", "tea-1", ...live), 0, /live services/)
  for (const id of ["posted", job]) {
    assertExit(await app.cli("replay", id, ...live), 2, /--force/)
    assertExit(await app.cli("replay", id, ...live, "--force"), 0, /live services/)
  }
})

const runners = {
  bun: [...runtimes.bun, "test"],
  deno: [runtimes.deno[0], "test", "-A", "--no-check"],
  node: runtimes.node && ["node", "--test", "--test-reporter=tap"],
  vitest: runtimes.node && ["node", `${root}node_modules/vitest/vitest.mjs`, "run", "--no-cache"]
}

for (const [runner, command] of Object.entries(runners)) {
  const skip = !command || current !== (runner === "vitest" ? "node" : runner)
  test(`tests generated for ${runner} pass, for a request and a job with hostile text`, { skip }, async () => {
    const job = (await app.json("list")).json.at(-1).id
    const generate = async (id) =>
      (await app.json("test", id, "--runner", runner, "--dir", `my tests/${runner}`)).json.test
    const files = await Promise.all([hostileId, job].map(generate))
    assert.equal(readdirSync(`${app.cwd}/my tests/${runner}`).length, 4)
    assertExit(await launch([...command, ...files.map((file) => `./${file}`)], app).exited, 0, /2 pass|pass 2/)
  })
}

test("a generated test spells every character outside ASCII as an escape", async () => {
  const config = "a\u200bß.ts"
  app.write(config, app.read("cassette.config.ts"))
  const { json } = await app.json("test", "tea", "--dir", "escaped", "--config", config)
  assert.match(app.read(json.test), /import config from "\.\.\/a\\u200b\\u00df\.ts"/)
})

test("test overwrites neither an edited test nor another recording, and copies no secret", async () => {
  const { json } = await app.json("test", "tea")
  assertExit(await app.cli("test", "tea", "--expect-fixed"), 0)
  app.edit(json.test, "expectFixed: true", "/* mine */")
  assertExit(await app.cli("test", "tea"), 2, /was edited/)
  assert.match(app.read(json.test), /mine/)
  assertExit(await app.cli("test", "old", "--name", "tea-1"), 2, /another recording/)
  const strict = changed("cassette.config.ts", "release:", 'redact: { secret: ["count"] }, release:')
  assertExit(await app.cli("test", "posted", ...strict), 1, /cassette redact/)
  assert.ok(!existsSync(`${app.cwd}/test/cassettes/posted.cassette.json`))
})

test("init writes the configuration and the .gitignore line, once", async (t) => {
  const fresh = project()
  t.after(fresh.remove)
  fresh.write(".gitignore", "dist")
  assert.deepEqual((await fresh.json("init")).json.written, ["cassette.config.ts", ".gitignore"])
  assertExit(await fresh.cli("list"), 2, /^cassette.config.ts cannot be loaded. Check its imports: .*src.app\.ts.*\n$/)
  fresh.write("cassette.config.ts", "// mine")
  assertExit(await fresh.cli("init"), 0, /Recorder\.layer/)
  assert.deepEqual([fresh.read(".gitignore"), fresh.read("cassette.config.ts")], ["dist\n.cassettes/\n", "// mine"])
})

test("replay --watch runs again on save", async () => {
  const config = changed("app.ts", "{ count,", "{ count: count,")
  const { child, output, exited } = launch([...runtimes[current], main, "replay", "tea-1", "--watch", ...config], app)
  try {
    await until(() => output.stdout.includes("reproduced"))
    app.edit(`variant-${variants}/app.ts`, "count: count", "count: 0")
    await until(() => output.stdout.includes("mismatch"))
  } finally {
    child.kill()
    await exited
  }
})

// Only Bun can open a terminal.
test(
  "on a terminal there is colour unless NO_COLOR, a progress bar, and a question",
  { skip: current !== "bun" },
  async () => {
    const onTerminal = async (args, NO_COLOR, answer) => {
      let screen = ""
      const child = Bun.spawn([...runtimes.bun, main, ...args], {
        cwd: app.cwd,
        env: { ...process.env, ...app.env, TERM: "xterm", NO_COLOR },
        terminal: { data: (_terminal, bytes) => (screen += Buffer.from(bytes).toString("latin1")) }
      })
      try {
        if (answer)
          await until(() => screen.includes("Type its answer")).then(() => child.terminal.write(`${answer}\n`))
        await until(() => /\d reproduced|would update[^]*\(user\)/.test(screen))
        assert.equal(await child.exited, 0, screen)
        return screen
      } finally {
        child.kill()
        child.terminal.close()
      }
    }
    const update = ["update", "tea-1", "--dry-run", ...changed("app.ts", "stock.count(sku),", 'stock.count("other"),')]
    const [bar, coloured, plain] = await Promise.all([
      onTerminal(["verify", ".cassettes"], "1"),
      onTerminal(update, "", "7"),
      onTerminal(update, "1", "same")
    ])
    assert.match(bar, / 5\/6/)
    assert.ok(coloured.includes("\u001b[32m") && !plain.includes("\u001b"))
  }
)

test("a pause, as at a breakpoint, trips no timeout", async () => {
  // The pause falls in work that no seam sees, and lasts longer than a replay waits in silence.
  const pause = `await import("node:fs/promises").then((fs) => fs.stat(".")).then(async () => {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1100)
    await (await import("node:fs/promises")).stat(".")
  })
  const count =`
  assertExit(await app.cli("replay", "tea-1", ...changed("app.ts", "const count =", pause)), 0)
})
