import { BigDecimal, Cause, Chunk, Context, Effect, Equal, Exit, HashMap, HashSet, Layer, Result, Schema } from "effect"
import { Seam, Seams } from "effect-cassette"
import assert from "node:assert/strict"
import { EventEmitter } from "node:events"
import { test } from "node:test"
import { assertVerdict, program, record, replay, roundTrip } from "./support/harness.ts"
import { callsOf, threeWays } from "./support/services/contract.ts"

const sdk = Seam.wrap("sdk", { send: async () => "ok" })
const sending = (make) => program(Effect.promise(() => sdk.send(make())))

const form = (entries) => {
  const data = new FormData()
  for (const [name, value] of Object.entries(entries)) data.append(name, value)
  return data
}

class Money {
  #cents
  currency = "EUR"
  constructor(cents) {
    this.#cents = cents
  }
  toJSON() {
    return this.#cents
  }
}
class Row {
  id = 1
}
class Other extends Row {}
class Point extends Schema.Class("Point")({ x: Schema.Number }) {}
class Rows extends Array {}

test("a change inside any kind of argument diverges", async () => {
  const kinds = {
    query: (text) => new URLSearchParams({ amount: text }),
    headers: (text) => ({ headers: new Headers({ amount: text }) }),
    form: (text) => form({ amount: text }),
    upload: (text) => form({ file: new File([text], "a.txt") }),
    request: (text) => new Request(`http://127.0.0.1/${text}`),
    private: (text) => new Map([["price", new Money(text)]]),
    symbolKey: (text) => ({ age: { [Symbol("gt")]: text } }),
    symbol: (text) => Symbol(text),
    class: (text) => (text === "10" ? Row : Other),
    instance: (text) => (text === "10" ? new Row() : new Other()),
    result: (text) => [[text === "10" ? Result.succeed(1) : Result.fail(1)]],
    error: (text) => new Error(text)
  }
  for (const [kind, make] of Object.entries(kinds)) {
    const { cassette } = await roundTrip(sending(() => make("10")))
    const { report } = await replay(
      sending(() => make("9999")),
      cassette
    )
    assert.equal(report.verdict, "diverged", kind)
  }
})

test("arguments are stored alike on every runtime, and a logger or a signal does not stop a replay", async () => {
  const logger = Object.assign(new EventEmitter(), { lines: 0 })
  const { cassette } = await roundTrip(
    sending(() => {
      logger.lines++
      return [
        new URLSearchParams("b=1&a=2&b=3"),
        form({ file: new Blob(["abc"], { type: "text/plain" }) }),
        new Request("http://127.0.0.1/", { method: "POST", body: form({ a: "1" }), headers: { a: "1" } }),
        { signal: AbortSignal.abort(), logger, console }
      ]
    })
  )
  const builtin = (name, value) => ({ $: "builtin", class: name, value })
  const partial = (name, value) => ({ $: "instance", class: name, partial: true, value })
  assert.deepEqual(callsOf(cassette, "sdk")[0].args[0], [
    builtin("URLSearchParams", [{ b: "1" }, { a: "2" }, { b: "3" }]),
    builtin("FormData", [{ file: partial("Blob", { name: "blob", type: "text/plain", size: 3 }) }]),
    partial("Request", { method: "POST", url: "http://127.0.0.1/", headers: builtin("Headers", [{ a: "1" }]) }),
    {
      signal: { $: "instance", class: "AbortSignal", value: {} },
      logger: partial("EventEmitter", {}),
      console: { $: "opaque", value: "console" }
    }
  ])
})

test("secrets inside these types are found by name and by path", async () => {
  const give = async () => ({
    headers: new Headers({ "set-cookie": "sid=hushcookietwo" }),
    found: Result.succeed({ pet: "hushpet" }),
    map: HashMap.make(["password", "hushmap"]),
    rows: Object.assign([{ pet: "hushrow" }], { owner: "hushowner" })
  })
  const secret = ["args.0.pet", "result.found.success.pet", "result.rows.*.pet", "result.rows.owner"]
  const members = { give: { secret }, exit: { secret: ["result.pet"] } }
  const api = Seam.wrap("api", { give, exit: () => Exit.succeed({ pet: "hushexit" }) }, { members })
  const effect = Effect.promise(async () => {
    await api.give(
      new URLSearchParams({ client_secret: "hushquery", pet: "hushpath", kept: "visible" }),
      form({ password: "hushform" }),
      new Request("http://127.0.0.1/?api_key=hushurl", {
        headers: { authorization: "Bearer hushbearer", cookie: "sid=hushcookie" }
      }),
      { password: { [Symbol("eq")]: "hushsymbol" } },
      new Money({ password: "hushjson" })
    )
    return Exit.isSuccess(api.exit())
  })
  const { file } = await roundTrip(program(effect))
  assert.deepEqual(file.match(/hush\w+/g), null)
  assert.match(file, /visible/)
})

const results = {
  decimal: [() => BigDecimal.fromStringUnsafe("1.5"), BigDecimal.format, "1.5"],
  result: [() => Result.fail(2n), (it) => Result.isFailure(it) && it.failure, 2n],
  success: [() => Exit.succeed(1), (it) => Exit.isSuccess(it) && it.value, 1],
  failure: [() => Exit.fail("no"), (it) => Exit.isFailure(it) && Cause.squash(it.cause), "no"],
  defect: [() => Exit.die("bug"), (it) => Cause.hasDies(it.cause), true],
  chunk: [() => Chunk.make(1), (it) => Equal.equals(it, Chunk.make(1)), true],
  map: [() => HashMap.make(["a", 1]), (it) => HashMap.getUnsafe(it, "a"), 1],
  set: [() => HashSet.make(1), (it) => HashSet.has(it, 1), true],
  point: [() => new Point({ x: 1 }), (it) => Equal.equals(it, new Point({ x: 1 })), true],
  row: [() => new Row(), (it) => structuredClone(it), { id: 1 }],
  query: [() => new URLSearchParams("b=1&1=2&b=3"), String, "b=1&1=2&b=3"],
  headers: [() => new Headers({ a: "1" }), (it) => it.get("a"), "1"],
  form: [() => form({ a: "1" }), (it) => it.get("a"), "1"],
  match: [() => ({ match: /(?<n>\d)/.exec("a1") }), ({ match }) => [match.index, match.groups.n], [1, "1"]],
  rows: [
    () => Object.defineProperty(Rows.of("a"), "count", { value: 7 }),
    (it) => [it.count, Object.keys(it)],
    [7, ["0"]]
  ]
}

for (const [name, [make, use, expected]] of Object.entries(results)) {
  test(`a result is the same outside a run, recording and replaying: ${name}`, async () => {
    const api = Seam.wrap("api", { now: make, later: async () => make() }, { classes: name === "point" ? [Point] : [] })
    const effect = Effect.promise(async () => [use(api.now()), use(await api.later())])
    await threeWays(effect, [expected, expected], {})
  })
}

test("data and native objects are handed over as they are, and a replay that needs their code is refused", async () => {
  const live = { point: new Point({ x: 1 }), signal: new AbortController().signal, response: new Response("hi") }
  const api = Seam.wrap("api", { get: (name) => live[name] })
  for (const name in live) assert.equal(api.get(name), live[name])

  class Id {
    #text = "a1"
    toString() {
      return this.#text
    }
    *[Symbol.iterator]() {}
  }
  const get = () => new Response("hi")
  const other = Seam.wrap("api", { get, open: get, id: async () => new Id() }, { members: { open: { handle: true } } })
  for (const use of [() => other.get().text(), () => other.id().then(String), async () => [...(await other.id())]]) {
    const app = program(Effect.promise(async () => use()))
    assertVerdict(await replay(app, (await record(app)).cassette), "refused")
  }
  await threeWays(
    Effect.promise(() => other.open().text()),
    "hi",
    {}
  )
})

test("a result can be passed back as an argument, and a handle can be frozen", async () => {
  const db = Seam.wrap("db", { find: () => new Row(), save: async (row) => row.id, table: () => ({ size: () => 2 }) })
  const effect = Effect.promise(async () => {
    const table = Object.freeze(db.table())
    return [await db.save(db.find()), table.size(), Object.keys(table)]
  })
  await threeWays(effect, [1, 2, ["size"]], {})
})

test("a live finalizer runs when its caller's scope closes, and is not recorded", async () => {
  const Lock = Context.Service("app/Lock")
  const log = []
  const unlock = Effect.promise(() => sdk.send("unlock")).pipe(Effect.map(() => log.push("unlock")))
  const live = Layer.succeed(Lock, { hold: () => Effect.acquireRelease(Effect.succeed(1), () => unlock) })
  const effect = Lock.use((lock) => lock.hold()).pipe(
    Effect.tap(() => Effect.sync(() => log.push("work"))),
    Effect.scoped,
    Effect.tap(() => Effect.promise(() => sdk.send(log.push("after") && "after")))
  )
  const { cassette } = await threeWays(effect, 1, { seams: Seams.make(Seam.service(Lock)), live })
  assert.equal(log.join(), "work,unlock,after,work,unlock,after,work,after")
  assert.deepEqual(
    callsOf(cassette, "sdk").map(({ args }) => args),
    [["after"]]
  )
})

test("an argument that cannot be read in full leaves a warning", async () => {
  class Sealed {
    #cents = 1
    currency = "EUR"
    pay() {
      return this.#cents
    }
  }
  const warningsOf = async (make) => (await roundTrip(sending(make))).replayed.report.warnings.join("\n")
  assert.match(await warningsOf(() => new Sealed()), /sdk\.send \(Sealed\)/)
  assert.match(await warningsOf(() => form({ file: new File(["a"], "a.txt") })), /\(Blob\)/)
  assert.match(await warningsOf(() => ({ where: { test: () => true } })), /\(function\)/)
  assert.equal(await warningsOf(() => [new Money(1), new Row(), { signal: AbortSignal.abort() }]), "")
})

test("a seam made by hand does not record a live finalizer either", async () => {
  const Lock = Context.Service("app/Lock")
  const unlock = () => Effect.promise(() => sdk.send("unlock"))
  const live = Layer.succeed(Lock, { hold: Effect.acquireRelease(Effect.succeed(1), unlock) })
  const seam = Seam.make("lock", Lock, (live) => ({
    hold: Seam.effect({ seam: "lock", name: "hold" }, undefined, () => live.hold)
  }))
  await threeWays(Effect.scoped(Lock.use((lock) => lock.hold)), 1, { seams: Seams.make(seam), live })
})
