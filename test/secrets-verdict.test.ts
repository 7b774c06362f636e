import { Data, Effect } from "effect"
import { HonoApp, Replayer, Seam } from "effect-cassette"
import { Hono } from "hono"
import assert from "node:assert/strict"
import { createHash } from "node:crypto"
import { test } from "node:test"
import { assertVerdict, record, replay, roundTrip, routes } from "./support/harness.ts"
import { assertNoLeak } from "./support/secrets/leaks.ts"

const vault = Seam.wrap("vault", {
  tokens: async () => ({ accessToken: "aaaaAAAA11112222", refreshToken: "bbbbBBBB33334444" }),
  save: async () => 1
})
const handling = (handle) => routes((app) => app.all("/", handle))
const json = (make) => handling(async (c) => c.json(await make(c)))

/** Records `make(before)`, and replays it through `make(after)`. */
const changed = async (make, before, after, options) => {
  const { cassette, replayed } = await roundTrip(make(before), options)
  return { same: replayed.report, ...(await replay(make(after), cassette, options)) }
}

test("a stand-in that the app was handed has to come back in its place", async () => {
  const [access, refresh, own] = [(all) => all.accessToken, (all) => all.refreshToken, () => "ccccCCCC55556666"]
  for (const [verdict, use] of [
    ["mismatch", (c, token) => c.json({ accessToken: token })],
    ["mismatch", (c, token) => c.text("", 200, { "set-cookie": `session=${token}` })],
    ["diverged", async (c, token) => c.json(await vault.save({ headers: { authorization: `Bearer ${token}` } }))]
  ]) {
    const make = (pick) => handling(async (c) => use(c, pick(await vault.tokens())))
    for (const [before, after] of [
      [access, refresh],
      [access, own],
      [own, access]
    ]) {
      const result = await changed(make, before, after)
      assertVerdict(result, verdict)
      assert.equal(result.same.warnings.length, before === own ? 1 : 0)
      assertNoLeak(JSON.stringify(result.report), [own()])
    }
  }
})

test("saving anything but a password's hash diverges", async () => {
  const make = (hash) => json(async (c) => vault.save({ password: await hash((await c.req.json()).password) }))
  const init = { method: "POST", body: '{"password":"hunter2hunter2"}' }
  const subtle = (encoding) => async (text) =>
    Buffer.from(await crypto.subtle.digest("SHA-256", Buffer.from(text))).toString(encoding)
  const node = (text) => createHash("sha256").update(text).digest("hex")
  for (const hash of [subtle("hex"), subtle("base64"), subtle("base64url"), node]) {
    for (const wrong of [(text) => text, () => "one-for-all"]) {
      const forgetful = async (text) => (await hash(text)) && wrong(text)
      assertVerdict(await changed(make, hash, forgetful, { init }), "diverged")
    }
  }
})

test("a token that is derived in plain JavaScript still matches", async () => {
  const app = json(async () =>
    vault.save({
      token: Array.from((await vault.tokens()).accessToken)
        .toReversed()
        .join("")
    })
  )
  const { replayed } = await roundTrip(app)
  assert.match(replayed.report.warnings.join(), /was not compared: vault\.save/)
})

test("a place in the outcome that was not compared is noted, and `allow` has it compared", async () => {
  for (const [name, before, after] of [
    ["nextPageToken", "page-2", "page-3"],
    ["password", "is too short", "is too long"]
  ]) {
    const make = (value) => handling((c) => c.json({ [name]: value }, 200, { "x-token": "from-the-source" }))
    const { report } = await changed(make, before, after)
    assert.deepEqual(report.warnings, [
      `A secret differs from its stand-in, and was not compared, in the header x-token, the body at $.${name}.`
    ])
    assertVerdict(await changed(make, before, after, { redact: { allow: [name] } }), "mismatch")
  }
})

test("two recordings with stand-ins of their own do not differ", async () => {
  const app = json(() => vault.tokens())
  assert.deepEqual(Replayer.diff((await record(app)).cassette, (await record(app)).cassette), [])
})

test("a drawn UUID is replaced whole without its dashes, and in capitals", async () => {
  for (const spell of [(id) => id.replaceAll("-", ""), (id) => id.toUpperCase()]) {
    const { text, file } = await roundTrip(json(() => ({ id: spell(crypto.randomUUID()) })))
    assert.ok(!file.includes(JSON.parse(text).id.slice(8, 20)))
  }
})

test("a run that differs names its secure draw, and the line that it prints is the cure", async () => {
  const app = json(() => Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => "ABCDEFGHJK"[byte % 10]))
  const { report } = await replay(app, (await record(app)).cassette)
  assert.match(Replayer.format(report), /The secure draw at ledger\[0\]\.value .* redact: { allow: \["random"\] }/)
  await roundTrip(app, { redact: { allow: ["random"] } })
})

test("whether a short draw is replaced depends on its size, and not on its bytes", async () => {
  for (const [size, replaced] of [
    [2, 0],
    [4, 1],
    [8, 1]
  ]) {
    const app = json(() => crypto.getRandomValues(new Uint8Array(size)).length)
    for (let run = 0; run < 8; run++) assert.equal((await record(app)).cassette.redactions.length, replaced)
  }
})

test("integers that a double cannot tell apart differ", async () => {
  const make = (id) => handling((c) => c.body(`{"id":${id}}`, 200, { "content-type": "application/json" }))
  const { report } = await changed(make, "9007199254740993", "9007199254740992")
  assert.deepEqual([report.verdict, ...report.differences.map(({ path }) => path)], ["mismatch", "$.id"])
})

test("a tagged error is compared by its data, and not by its stacks", async () => {
  class Invalid extends Data.TaggedError("Invalid") {}
  const make = (fields) =>
    handling(() => {
      throw new Invalid(fields)
    })
  for (const [before, after, place] of [
    [{ missing: ["country"] }, { missing: ["zip"] }, "missing[0]"],
    [{ limit: { max: 1 } }, { limit: { max: 2 } }, "limit.max"],
    [{ owner: null }, { owner: {} }, "owner"],
    [{ all: [new Error("a")] }, { all: [new Error("b")] }, "all[0].message"]
  ]) {
    const { report } = await changed(make, before, after)
    assert.deepEqual(
      report.differences.map(({ message }) => message),
      [`The error changed in ${place}`]
    )
  }
  const [here, there] = [new Error("a"), new Error("a")]
  assertVerdict(await changed(make, { all: [here] }, { all: [there] }), "reproduced")
})

test("a call that only the recorded boot made is noted", async () => {
  const make = (saves) =>
    HonoApp.layer(
      Effect.promise(async () => {
        if (saves) await vault.save("schema")
        return new Hono().get("/", (c) => c.text("ok"))
      })
    )
  const result = await changed(make, true, false)
  assertVerdict(result, "reproduced")
  assert.deepEqual(result.same.warnings, [])
  assert.match(result.report.warnings.join(), /^The recorded boot made a call that this one did not: vault\.save/)
})

test("each of many secrets is found by any piece, even when they share most of their text", async () => {
  const tokens = Array.from({ length: 600 }, (_, index) => {
    const own = createHash("sha256").update(String(index)).digest("hex")
    return index % 2 ? own.slice(0, 36) : `tenant-north-${own.slice(0, 23)}`
  })
  const pieces = tokens.map((token, index) => token.slice(index % 2 ? index % 25 : 9 + (index % 16)).slice(0, 12))
  const body = JSON.stringify({ rows: tokens.map((token) => ({ token })), said: pieces.join(" ") })
  const { file } = await roundTrip(
    json(async (c) => (await c.req.text()).length),
    { init: { method: "POST", body } }
  )
  assert.deepEqual(
    pieces.filter((piece) => file.includes(piece)),
    []
  )
})
