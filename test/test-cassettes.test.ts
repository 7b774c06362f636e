import * as NodeHttpClient from "@effect/platform-node/NodeHttpClient"
import { Clock, Effect, Layer, Random } from "effect"
import { Cassette, HttpSeam, Mailer, MailSeam, Seams, SqlSeam } from "effect-cassette"
import { TestCassette } from "effect-cassette/testing"
import { FetchHttpClient, HttpClient } from "effect/http"
import { SqlClient } from "effect/sql"
import { sign, verify } from "hono/jwt"
import * as fc from "fast-check"
import assert from "node:assert/strict"
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { basename, dirname, join } from "node:path"
import { after, test } from "node:test"
import { gunzipSync } from "node:zlib"
import OpenAI from "openai"
import { session } from "./support/cli/project.ts"
import { upstream } from "./support/http/upstream.ts"
import { answering, ask } from "./support/probe.ts"
import { current, launch, root, run as spawn, runtimes } from "./support/runtimes.ts"
import { sqlite } from "./support/sql/databases.ts"

const { url, received, state, close } = await upstream()
const dir = mkdtempSync(join(tmpdir(), "cassettes-"))
const { json: cli, stop } = session()
after(async () => {
  close()
  await stop()
  rmSync(dir, { recursive: true })
})

const withEnv = async (variables, work) => {
  const before = Object.keys(variables).map((name) => [name, process.env[name]])
  Object.assign(process.env, variables)
  try {
    return await work()
  } finally {
    for (const [name, value] of before) {
      if (value === undefined) delete process.env[name]
      else process.env[name] = value
    }
  }
}

const it = (title, body) => test(title, () => withEnv({ CI: "" }, body))
const { run, effect } = TestCassette.make({ dir })
const get = async (path, init) => (await fetch(url + path, init)).json()
const getAll =
  (...paths) =>
  async () => {
    const results = []
    for (const path of paths) results.push(await get(path))
    return results
  }
const pathOf = (name) => join(dir, `${name}.cassette.json`)
const textOf = (name) => readFileSync(pathOf(name), "utf8")
const callsOf = (name) => JSON.parse(textOf(name)).ledger.filter(({ seam }) => seam === "http")
const edit = (name, change) => {
  const { checksum: _checksum, ...cassette } = JSON.parse(textOf(name))
  writeFileSync(pathOf(name), Cassette.stringify(change(cassette)))
}

/** The paths that reached the server during `work`. */
const sentBy = async (work) => {
  const from = received.length
  await work()
  return received.slice(from).map(({ path }) => path)
}

it("records once and then replays, with the clock and random values", async () => {
  const body = async () => [await get(`/a?now=${Date.now()}&pick=${Math.random()}`), Date.now()]
  const recorded = await run("once", body)
  assert.deepEqual(await sentBy(async () => assert.deepEqual(await run("once", body), recorded)), [])
})

it("holds any seam of an Effect, and a replay builds no live layer", async () => {
  const { seams, live } = answering()
  const program = Effect.all([ask("why"), Random.next, Effect.sleep(5), Clock.currentTimeMillis])
  const recorded = await Effect.runPromise(TestCassette.make({ dir, seams, live }).effect("seams", program))
  const offline = TestCassette.make({ dir, seams, live: Layer.effectDiscard(Effect.die("built")) })
  assert.deepEqual(await Effect.runPromise(offline.effect("seams", program)), recorded)
  assert.equal(await Effect.runPromise(Effect.flip(effect("typed", Effect.fail("typed")))), "typed")
})

it("a streamed reply of openai replays with the server gone", async () => {
  const server = await upstream()
  const chat = (apiKey) => async () => {
    const client = new OpenAI({ apiKey, baseURL: `${server.url}/v1` })
    const stream = await client.chat.completions.create({
      model: "m",
      stream: true,
      messages: [{ role: "user", content: "Hi" }]
    })
    return Array.fromAsync(stream, ({ choices }) => choices[0].delta.content)
  }
  assert.deepEqual(await run("openai", chat("sk-first-0123456789abcdef")), ["Hel", "lo"])
  server.close()
  assert.deepEqual(await run("openai", chat("another"), { allPlayed: true }), ["Hel", "lo"])
  assert.doesNotMatch(textOf("openai"), /0123456789abcdef/)
})

it("neither a mock's removal nor a fetch that was saved early lets a replay go live", async () => {
  const pass = (CI) => spawn(current, ["test/support/http/mocked.ts", join(dir, "mocked"), url], { env: { CI } })
  const results = []
  const sentIn = async (CI) => (await sentBy(async () => results.push(await pass(CI)))).length
  assert.deepEqual([await sentIn(""), await sentIn("true")], [3, 0])
  assert.deepEqual([results[1].code, results[1].stdout], [0, results[0].stdout])
})

it("a recording without calls gives a warning", async () => {
  const [warn, warnings] = [console.warn, []]
  console.warn = (text) => warnings.push(text)
  try {
    for (const _pass of ["recording", "replay"]) await run("silent", () => Date.now())
    await run("not-silent", getAll("/a"))
  } finally {
    console.warn = warn
  }
  assert.match(warnings.join("\n"), /^.*silent.cassette.json: No call was recorded.*$/)
})

it("recording again sends no changed call that is locked or not selected", async () => {
  const other = await upstream()
  const body =
    (charge, rates = "/rates") =>
    async () => [await get(charge), await (await fetch(other.url + rates)).json()]
  const again = (CASSETTE_RERECORD, ...paths) => withEnv({ CASSETTE_RERECORD }, () => run("withheld", body(...paths)))
  const refused = async (...args) =>
    assert.deepEqual(await sentBy(() => assert.rejects(again(...args), /It was not sent/)), [])
  const selector = `@${new URL(other.url).host}`
  await again("", "/charge?at=1")
  await refused(selector, "/charge?at=2")
  assert.equal((await again(selector, "/charge?at=1", "/rates?new"))[1].path, "/rates?new")
  await cli("lock", pathOf("withheld"), "--entry", "0")
  await refused("all", "/charge?at=2")
  await refused("all", "/charge/2")
  assert.equal((await again("all", "/charge?at=1", "/newer"))[1].path, "/newer")
  other.close()
})

it("append sends no stand-in to the real service, but does send a real key", async () => {
  const keyed = { headers: { "x-api-key": "Jf5Ys0Ue8Ri2Oa4Pq7Mz1Xw3" } }
  const after = (next) => async () => next((await get("/login", keyed)).access_token)
  await run(
    "login",
    after(() => {})
  )
  const uses = [
    (token) => get("/me", { headers: { authorization: `Bearer ${token}` } }),
    (token) => get(`/me/${token}`),
    (token) => get("/me", { method: "POST", body: JSON.stringify({ note: token }) }).catch(() => {})
  ]
  for (const use of uses) {
    const appending = () =>
      assert.rejects(run("login", after(use), { mode: "append" }), /stand-in.*CASSETTE_MODE=record/)
    assert.deepEqual(await sentBy(appending), [])
  }
  assert.deepEqual(
    await sentBy(() =>
      run(
        "login",
        after(() => get("/me", keyed)),
        { mode: "append" }
      )
    ),
    ["/me"]
  )
})

it("the modes", async () => {
  await assert.rejects(run("modes", getAll("/a"), { mode: "replay" }), /no cassette at/)
  assert.deepEqual(await sentBy(() => run("modes", getAll("/a"), { mode: "passthrough" })), ["/a"])
  assert.equal(existsSync(pathOf("modes")), false)
  await run("modes", getAll("/a", "/b"))
  const append = async (cassette) => {
    await getAll("/a", "/c")()
    assert.deepEqual(cassette.counts(), { played: 1, unplayed: 1, recorded: 1 })
  }
  assert.deepEqual(await sentBy(() => run("modes", append, { mode: "append" })), ["/c"])
  assert.deepEqual(await sentBy(() => run("modes", getAll("/a", "/b", "/c"), { allPlayed: true })), [])
  assert.deepEqual(await sentBy(() => withEnv({ CASSETTE_MODE: "record" }, () => run("modes", getAll("/a")))), ["/a"])
  assert.equal(callsOf("modes").length, 1)
  await assert.rejects(run("modes", getAll(), { mode: "recrod" }), /must be one of once, replay/)
})

it("an appended call sees the true time, and replays with it", async () => {
  await run("time", getAll("/a"))
  const body = async () =>
    (await get("/a")) && get("/b", { method: "POST", body: new Blob([String(Date.now())]).stream(), duplex: "half" })
  const before = Date.now()
  const appended = await run("time", body, { mode: "append" })
  assert.ok(Number(received.at(-1).body) >= before)
  assert.deepEqual(await run("time", body), appended)
})

it("CI blocks every way to record", async () => {
  await run("ci", getAll("/a"))
  const sent = await sentBy(() =>
    withEnv({ CI: "true" }, async () => {
      await run("ci", getAll("/a"), { mode: "append" })
      await assert.rejects(run("absent", getAll("/a")), /variable CI/)
      await assert.rejects(run("ci", getAll("/a"), { mode: "record" }), /variable CI/)
      await assert.rejects(run("ci", getAll("/b"), { mode: "append" }), /variable CI/)
    })
  )
  assert.deepEqual(sent, [])
})

it("a recording names all the missing variables before it calls, and a replay needs none", async () => {
  const providers = { local: { hosts: ["127.0.0.1"], requires: ["LOCAL_ID", "LOCAL_KEY"] } }
  const swallowing = () => get("/a").catch(() => {})
  assert.deepEqual(
    await sentBy(() =>
      assert.rejects(run("providers", swallowing, { providers }), /LOCAL_ID, LOCAL_KEY \(for local\)/)
    ),
    []
  )
  await withEnv({ LOCAL_ID: "1", LOCAL_KEY: "2" }, () => run("providers", swallowing, { providers }))
  await run("providers", swallowing, { providers, allPlayed: true })
})

it("a test that fails leaves the old cassette in place", async () => {
  await run("kept", getAll("/a"))
  const before = textOf("kept")
  await assert.rejects(
    run("kept", () => get("/b").then(() => assert.fail("mine")), { mode: "record" }),
    /mine/
  )
  assert.equal(textOf("kept"), before)
})

it("a swallowed miss fails the test, and shows the nearest recording", async () => {
  const pay = (amount) => () => get("/pay", { method: "POST", body: JSON.stringify({ amount }) }).catch(() => {})
  await run("miss", pay(100))
  assert.deepEqual(
    await sentBy(() => assert.rejects(run("miss", pay(250)), /\$\.body\.amount.*\/pay\n.*100\n.*250/)),
    []
  )
})

it("a miss does not quote a real key", async () => {
  await run("keyed", getAll("/a?api_key=q8Zr4mVx2Lp9Tk7Wb3Nc6Hd1"))
  const { message } = await run(
    "keyed",
    getAll("/a?api_key=q8Zr4mVx2Lp9Tk7Wb3Nc6Hd1", "/a?api_key=q8Zr4mVx2Lp9Tk7Wb3Nc6Hd1")
  ).catch((error) => error)
  assert.match(message, /exhausted.*api_key=(?!q8Zr)/)
})

it("headers are compared when they are asked for, and a function has the last word", async () => {
  const tagged =
    (tag, path = "/a") =>
    () =>
      get(path, { headers: { "x-tag": tag } })
  await run("headers", tagged("one"))
  const before = textOf("headers")
  await run("headers", tagged("two"))
  assert.equal(textOf("headers"), before)
  await assert.rejects(run("headers", tagged("two"), { match: { compareHeaders: ["X-Tag"] } }), /headers\.x-tag/)
  await run("headers", tagged("two", "/other"), { match: { identify: (identity) => identity.method } })
})

it("a missing scope lists those that exist", async () => {
  const options = { scope: ({ headers }) => headers["x-tag"] }
  const versions =
    (...tags) =>
    () =>
      Promise.all(tags.map((tag) => get("/a", { headers: { "x-tag": tag } }).then((echo) => echo.tag)))
  await run("scopes", versions("v1", "v2"), options)
  assert.deepEqual(await run("scopes", versions("v2", "v1"), options), ["v2", "v1"])
  await assert.rejects(run("scopes", versions("v3"), options), /scope "v3". The cassette has: v1, v2/)
})

it("equal calls replay in turn, until they are exhausted or may repeat", async () => {
  const body = async () =>
    [await get("/a"), await get("/a", { method: "PUT" }), await get("/a")].map(({ value }) => value)
  const values = await run("turns", body)
  assert.deepEqual(await run("turns", body), [values[0], values[0] + 1, values[0] + 1])
  await assert.rejects(run("turns", getAll("/a", "/a", "/a")), /exhausted/)
  await run("turns", getAll("/a", "/a", "/a"), { repeat: true })
  await assert.rejects(
    run("turns", getAll("/a", "/a", "/a"), { repeat: ({ args }) => args.method === "PUT" }),
    /exhausted/
  )
})

it("any order and leftovers are allowed unless they are checked", async () => {
  await run("strict", getAll("/a", "/b", "/c"))
  assert.deepEqual(
    (await run("strict", getAll("/b", "/a"))).map(({ path }) => path),
    ["/b", "/a"]
  )
  await assert.rejects(run("strict", getAll("/a", "/b"), { allPlayed: true }), /never made: .*\/c/)
  await assert.rejects(run("strict", getAll("/b", "/a"), { inOrder: true }), /\/b was made before .*\/a/)
  await run("strict", getAll("/c", "/b", "/a"), { mode: "record" })
  await run("strict", getAll("/c", "/b", "/a"), { inOrder: true })
})

it("a call that succeeds and one that times out are both saved", async () => {
  const body = async () => [
    (await get("/a")).path,
    await get("/hang", { signal: AbortSignal.timeout(20) }).catch(({ name }) => name)
  ]
  for (const allPlayed of [false, true])
    assert.deepEqual(await run("timeout", body, { allPlayed }), ["/a", "TimeoutError"])
})

it("what a timer throws fails a replay too", async () => {
  const body = (check) => () => new Promise((resolve) => setTimeout(() => resolve(check()), 1))
  await run(
    "timer",
    body(() => {})
  )
  await assert.rejects(
    run(
      "timer",
      body(() => assert.fail("mine"))
    ),
    /mine/
  )
})

it("stale entries are enforced by variable, and listed by the command", async () => {
  const options = { staleAfter: "30 days" }
  await run("old", getAll("/a"), options)
  edit("old", (cassette) => ({ ...cassette, recordedAt: "2020-01-01T00:00:00.000Z" }))
  await withEnv({ CASSETTE_STALE: "ignore" }, () => run("old", getAll("/a", "/b"), { ...options, mode: "append" }))
  await withEnv({ CASSETTE_STALE: "enforce" }, () => assert.rejects(run("old", getAll(), options), /2020-01-01 .*\/a$/))
  const { code, stdout } = await cli("stale", pathOf("old"))
  assert.deepEqual([code, JSON.parse(stdout).map(({ call }) => call)], [1, [`http.request GET ${url}/a`]])
  const olderThan = async (days) => (await cli("stale", pathOf("old"), "--days", days)).json
  assert.deepEqual([(await olderThan("0")).length, (await olderThan("1")).length, await olderThan("99999")], [2, 1, []])
  assert.match((await olderThan("soon")).error, /needs a number/)
})

it("a selector records its entries again, in their places, unless they are locked", async () => {
  const other = await upstream()
  const providers = { first: { hosts: [new URL(url).host] } }
  const body = async () =>
    [await get("/a"), await (await fetch(`${other.url}/b`)).json(), await get("/a")].map(({ value }) => value)
  const again = (selector) => {
    state.value = ++other.state.value
    return withEnv({ CASSETTE_RERECORD: selector }, () => run("again", body, { providers }))
  }
  assert.deepEqual(await again(""), [1, 1, 1])
  assert.deepEqual(await again("another,another@first"), [1, 1, 1])
  assert.deepEqual(await again("again@first"), [3, 1, 3])
  assert.equal((await cli("lock", pathOf("again"), "--entry", "2")).code, 0)
  assert.deepEqual(await again("all"), [4, 4, 3])
  assert.deepEqual(await run("again", body, { inOrder: true, allPlayed: true }), [4, 4, 3])
  assert.equal((await cli("unlock", pathOf("again"), "--entry", "9")).code, 2)
  await cli("unlock", pathOf("again"))
  assert.deepEqual(await again("@first"), [5, 4, 5])
  assert.equal((await cli("lock", pathOf("again"), "--host", "*.elsewhere.example")).code, 2)
  const { json: locked } = await cli("lock", pathOf("again"), "--host", new URL(other.url).host)
  assert.deepEqual(
    locked.map(({ entry }) => entry),
    [1]
  )
  assert.deepEqual(await again("all"), [6, 4, 6])
  other.close()
})

it("a selector records one host again, and replays the SQL and the mail around it", async () => {
  const mails = []
  const live = Layer.mergeAll(
    sqlite(),
    FetchHttpClient.layer,
    Layer.succeed(Mailer.Mailer, { send: (message) => Effect.sync(() => void mails.push(message)) })
  )
  const cassettes = TestCassette.make({
    dir,
    seams: Seams.make(SqlSeam.make(), HttpSeam.make(), MailSeam.make()),
    live
  })
  const program = Effect.gen(function* () {
    const sql = yield* SqlClient.SqlClient
    const draw = Effect.map(sql`SELECT random() % 1000000000 AS n`, ([{ n }]) => n)
    const drawn = [yield* draw, yield* sql.withTransaction(draw)]
    const { value } = yield* (yield* HttpClient.get(`${url}/a`)).json
    yield* (yield* Mailer.Mailer).send({ from: "a@a.example", to: "b@a.example", subject: "Hi", text: "Hello" })
    return { drawn, value }
  })
  const again = (selector, options) => {
    state.value++
    return withEnv({ CASSETTE_RERECORD: selector }, () =>
      Effect.runPromise(cassettes.effect("mixed", program, options))
    )
  }
  const strictly = { allPlayed: true, inOrder: true }
  const first = await again("")
  const second = await again("@127.0.0.1")
  assert.deepEqual([second, mails.length], [{ drawn: first.drawn, value: first.value + 1 }, 1])
  assert.deepEqual(await again("", strictly), second)

  await cli("lock", pathOf("mixed"), "--host", "127.0.0.1")
  const third = await again("all")
  assert.deepEqual([third.value, mails.length], [second.value, 2])
  assert.ok(third.drawn.every((n, at) => n !== first.drawn[at]))
  assert.deepEqual(await again("", strictly), third)

  const ops = () => JSON.parse(textOf("mixed")).ledger.map(({ seam, op }) => `${seam}.${op}`)
  const before = ops()
  await cli("unlock", pathOf("mixed"))
  await cli("lock", pathOf("mixed"), "--entry", String(before.lastIndexOf("sql.execute")))
  const fourth = await again("all")
  assert.deepEqual([fourth.drawn[0] === third.drawn[0], fourth.drawn[1], ops()], [false, third.drawn[1], before])
  assert.deepEqual(await again("", strictly), fourth)
})

it("any selector records the entries that it names or none, and never fails", async () => {
  await run("fuzz", getAll("/a"))
  const pieces = fc.oneof(
    fc.constantFrom("@", ",", "*", " ", "fuzz", "all", "__proto__", "constructor"),
    fc.string({ maxLength: 3 })
  )
  const selectors = fc.array(pieces, { maxLength: 6 }).map((list) => list.join(""))
  const sentFor = (CASSETTE_RERECORD) =>
    sentBy(() =>
      withEnv({ CASSETTE_RERECORD }, () => run("fuzz", getAll("/a"), { providers: { local: { hosts: ["127.*"] } } }))
    )
  for (const selector of await fc.sample(selectors, { seed: 1, numRuns: 60 })) {
    const sent = await sentFor(selector)
    assert.deepEqual(sent, /\*|fuzz|all/.test(selector) && sent.length > 0 ? ["/a"] : [], selector)
  }
  for (const selector of ["f*z", " other , fuzz", "f*@local", "@*.0.1"])
    assert.deepEqual(await sentFor(selector), ["/a"])
  for (const selector of ["fuz", "f.zz", "fuzz@", "@constructor", `${"*".repeat(200)}!`])
    assert.deepEqual(await sentFor(selector), [])
})

it("with `crypto`, a masked token still verifies", async () => {
  const key = "0123456789abcdef-signing-key"
  const token = await sign({ sub: "ada" }, key, "HS256")
  const body = async () => (await verify((await get("/a", { headers: { "x-tag": token } })).tag, key, "HS256")).sub
  for (const crypto of [true, false]) assert.equal(await run(`crypto-${crypto}`, body, { crypto }), "ada")
  assert.equal(await run("crypto-true", body, { crypto: true }), "ada")
  await assert.rejects(run("crypto-false", body), /signature/)
  for (const secret of [key, token.split(".")[2]]) assert.ok(!textOf("crypto-true").includes(secret))
})

it("the same traffic again changes only the date and the checksum", async () => {
  const body = async () => [
    Date.now(),
    crypto.randomUUID(),
    await get("/a", { headers: { authorization: "Bearer 0123456789abcdefXYZ" } })
  ]
  await run("diff", body)
  const before = textOf("diff").split("\n")
  await run("diff", body, { mode: "record" })
  const changed = textOf("diff")
    .split("\n")
    .filter((line, index) => line !== before[index])
  assert.deepEqual(
    changed.map((line) => line.split('"')[1]),
    ["checksum", "recordedAt"]
  )
})

it("a cassette that was edited by hand stays usable, and a damaged one is refused", async () => {
  await run("edited", getAll("/a"))
  writeFileSync(pathOf("edited"), textOf("edited").replace(`${url}/a`, `${url}/b`))
  await run("edited", getAll("/b"), { allPlayed: true })
  for (const command of [["show"], ["verify", "--check-only"]])
    assert.equal((await cli(...command, pathOf("edited"))).code, 0)
  writeFileSync(pathOf("edited"), textOf("edited").slice(0, 200))
  await assert.rejects(run("edited", getAll("/b")), /edited.cassette.json: The file is damaged/)
})

it("hooks change what is saved and what is played", async () => {
  await run("hooks", getAll("/a", "/noise"), {
    beforeRecord: (entry) => (entry.args.url.endsWith("noise") ? undefined : entry)
  })
  assert.equal(callsOf("hooks").length, 1)
  const beforePlayback = (entry) => ({ ...entry, value: { ...entry.value, status: 503 } })
  assert.equal(await run("hooks", async () => (await fetch(`${url}/a`)).status, { beforePlayback }), 503)
})

it("a two-way rule gives the real value back from the environment", async () => {
  const options = { redact: { restore: ["ACCOUNT"] } }
  const body = async () => (await get(`/accounts/${process.env.ACCOUNT}`)).path
  await withEnv({ ACCOUNT: "acct-first-12345" }, () => run("two-way", body, options))
  assert.doesNotMatch(textOf("two-way"), /acct-first/)
  assert.equal(
    await withEnv({ ACCOUNT: "acct-second-678" }, () => run("two-way", body, options)),
    "/accounts/acct-second-678"
  )
})

it("a body that was left unread can be read later, unless it has no end", async () => {
  const heads = () => Promise.all([fetch(`${url}/gzip`), fetch(`${url}/events`)])
  for (const _pass of ["recording", "replay"])
    assert.equal(await (await run("unread", heads))[0].text(), "unzipped once")
  await assert.rejects(
    run("unread", async () => (await heads())[1].text()),
    /read more than the recording/
  )
})

it("a large body is one verified file, for as long as it is referenced", async () => {
  const download = async () => (await (await fetch(`${url}/bytes?size=1100000`)).text()).length
  const twice = async () => [await download(), await download()]
  await run("large", twice)
  const folder = join(dir, "large.bodies")
  assert.ok(textOf("large").length < 5000)
  assert.equal(readdirSync(folder).length, 1)
  assert.deepEqual(await run("large", twice), [1_100_000, 1_100_000])
  writeFileSync(join(folder, readdirSync(folder)[0]), "changed")
  await assert.rejects(run("large", twice), /is damaged/)
  await run("large", getAll("/a"), { mode: "record" })
  assert.equal(existsSync(folder), false)
})

it("the commands see a large body, and keep it beside the cassette", async () => {
  const text = `${"some text ".repeat(110_000)}plum-4711`
  const send = () => get("/a", { method: "POST", body: JSON.stringify({ text, fruit: "quince-4711" }) })
  await run("seen", async () => [await send(), await (await fetch(`${url}/bytes?size=1100000`)).text()])
  const [file, page, config] = [pathOf("seen"), join(dir, "seen.html"), join(dir, "strict.config.mjs")]
  const [sent, got] = (await cli("export", file)).json.log.entries
  assert.deepEqual([JSON.parse(sent.request.postData.text).text, got.response.content.text.length], [text, 1_100_000])
  assert.match((await cli("show", file, "--include-bodies")).stderr, /plum-4711/)
  await cli("view", file, "--out", page)
  assert.match(readFileSync(page, "utf8"), /plum-4711/)

  writeFileSync(config, 'export default { replayer: { replay() {} }, redact: { secret: ["fruit"] } }')
  const scan = async () => (await cli("scan", file, "--config", config)).json.secrets.length
  assert.equal(await scan(), 1)
  await cli("redact", file, "--config", config)
  const bodies = readdirSync(join(dir, "seen.bodies")).map((name) => join(dir, "seen.bodies", name))
  assert.deepEqual([await scan(), bodies.length, textOf("seen").length < 5000], [0, 2, true])
  assert.ok(bodies.every((body) => !readFileSync(body).includes("quince-4711")))

  rmSync(bodies[0])
  assert.match((await cli("verify", file, "--check-only")).stderr, /is missing/)
})

it("a compressed body is stored decoded, unless it is to stay raw", async () => {
  const cassettes = TestCassette.make({ dir, seams: Seams.make(HttpSeam.make()), live: NodeHttpClient.layerNodeHttp })
  const unzip = HttpClient.get(`${url}/gzip`).pipe(
    Effect.flatMap(({ arrayBuffer }) => arrayBuffer),
    Effect.map((bytes) => String(gunzipSync(Buffer.from(bytes))))
  )
  for (const raw of [false, false, true, true]) {
    assert.equal(await Effect.runPromise(cassettes.effect(`raw-${raw}`, unzip, { raw })), "unzipped once")
    assert.equal(textOf(`raw-${raw}`).includes("unzipped once"), !raw)
  }
})

it("an imported cassette replays hop by hop, with no clock, random or env entries", async () => {
  const hop = (method, path, order, value, text) => ({
    seam: "http",
    op: "request",
    args: { method, url: url + path, headers: { accept: "text/html" } },
    value,
    start: 0,
    order,
    source: "import",
    stream: { data: { $: "bytes", text }, end: { at: 0, value: null } }
  })
  await run("imported", getAll())
  const ledger = [
    hop("POST", "/from", 1, { status: 302, headers: { location: "/to" } }, ""),
    hop("GET", "/to", 2, { status: 200, headers: {} }, "arrived")
  ]
  edit("imported", (cassette) => ({ ...cassette, ledger }))
  const body = async () => {
    await new Promise((wake) => setTimeout(wake, Math.random() + Number(process.env.UNSET ?? 1)))
    const response = await fetch(`${url}/from`, { method: "POST" })
    return [await response.clone().text(), response.url, response.redirected, crypto.randomUUID().length]
  }
  assert.deepEqual(await run("imported", body, { allPlayed: true }), ["arrived", `${url}/to`, true, 36])
})

it("any title gives a portable and distinct file in the folder", async () => {
  const files = await Promise.all(
    ["../a/b", "a:b?", "A b", "a b", "con", "é".repeat(300)].map((title) => run(title, ({ file }) => file))
  )
  assert.equal(new Set(files.map((file) => file.toLowerCase())).size, 6)
  for (const file of files)
    assert.deepEqual([dirname(file), /^[\w-]+-\w{8}\.cassette\.json$/.test(basename(file))], [dir, true])
})

it("tests at the same time, and work that outlives a test, do not mix", async () => {
  for (const pass of ["recording", "replay"]) {
    const { promise: opened, resolve: open } = Promise.withResolvers()
    const sent = await sentBy(async () => {
      await run("first", () => void opened.then(() => get("/late")))
      const second = async () => {
        open()
        await get("/events?count=0").catch(() => {})
        return get("/second")
      }
      await Promise.all([run("second", second), run("third", getAll("/third"))])
    })
    if (pass === "replay") assert.deepEqual(sent, [])
    assert.deepEqual(
      ["first", "second", "third"].map((name) => callsOf(name).length),
      [0, 2, 1]
    )
  }
})

it("processes that append to one cassette lose nothing", async () => {
  await run("shared", getAll("/a"))
  const results = await Promise.all(
    ["/b", "/c"].map((path) => spawn(current, ["test/support/http/append.ts", pathOf("shared"), url + path]))
  )
  assert.deepEqual(
    results.map(({ code }) => code),
    [0, 0]
  )
  await run("shared", getAll("/a", "/b", "/c"), { allPlayed: true })
})

test(
  "a gzipped response replays on the other runtime, from Node to Deno and back",
  { skip: current !== "node" },
  async () => {
    const textOn = async (runtime, name, CI) =>
      (
        await spawn(runtime, ["test/support/http/append.ts", pathOf(name), `${url}/gzip`], { env: { CI } })
      ).stdout.trim()
    const here = (name, CI) => withEnv({ CI }, () => run(name, async () => (await fetch(`${url}/gzip`)).text()))
    const recorded = [await here("from-node", ""), await textOn("deno", "from-deno", "")]
    const replayed = [await textOn("deno", "from-node", "true"), await here("from-deno", "true")]
    assert.deepEqual([...recorded, ...replayed], Array(4).fill("unzipped once"))
  }
)

test("Vitest records, and replays under CI", { skip: current !== "node" || !runtimes.node }, async () => {
  const server = await upstream()
  const vitest = async (CI) => {
    const command = [
      ...runtimes.node,
      `${root}node_modules/vitest/vitest.mjs`,
      "run",
      "--config",
      "test/support/http/vitest.config.ts"
    ]
    const { stdout, stderr } = await launch(command, {
      env: { CI, UPSTREAM: server.url, CASSETTES: join(dir, "vitest") }
    }).exited
    assert.match(stdout, /Tests +3 passed/, stdout + stderr)
  }
  await vitest("")
  server.close()
  await vitest("true")
})
