import bcrypt from "bcryptjs"
import { Context, Data, Effect, Layer, Logger, Option, Schema, Stream } from "effect"
import { Seam, Seams } from "effect-cassette"
import assert from "node:assert/strict"
import { test } from "node:test"
import Stripe from "stripe"
import { assertVerdict, program, record, replay, routes } from "./support/harness.ts"
import { callsOf, failure, threeWays } from "./support/services/contract.ts"

const Thing = Context.Service("app/Thing")
const through = (make, options) => ({ seams: Seams.make(Seam.service(Thing, options)), live: Layer.sync(Thing, make) })
const using = (f) => Thing.use((thing) => Effect.promise(async () => f(thing)))

class Missing extends Data.TaggedError("Missing") {}
class Money extends Schema.Class("Money")({ cents: Schema.Number, at: Schema.Date }) {
  get euros() {
    return this.cents / 100
  }
}

test("Effects, Streams, Promises, values, properties and nested objects behave alike three ways", async () => {
  const make = () => ({
    find: (id) => (id > 0 ? Effect.succeed(Option.some(10n)) : Effect.fail(new Missing({ id }))),
    count: Effect.succeed(3),
    changes: (from) => Stream.concat(Stream.make(from, from + 1), Stream.fail(new Missing({ id: 9 }))),
    ticks: Stream.make("a", "b"),
    isOn: (flag) => flag === "new",
    parse: (text) => JSON.parse(text),
    tenant: { id: 7, plans: ["gold"] },
    charges: { create: async ({ amount }) => (amount > 0 ? { at: new Date(0) } : Promise.reject(new RangeError("no"))) }
  })
  const effect = Effect.gen(function* () {
    const thing = yield* Thing
    const { isOn } = thing
    assert.throws(() => thing.parse("{"), SyntaxError)
    return [
      yield* thing.find(1),
      yield* failure(thing.find(0), Missing, "id"),
      yield* thing.count,
      yield* Stream.runCollect(Stream.catch(thing.changes(1), (error) => Stream.make(error.id))),
      yield* Stream.runCollect(thing.ticks),
      [isOn("new"), isOn.call(null, "old"), thing.tenant, thing.absent, "count" in thing, Object.keys(thing.charges)],
      yield* Effect.promise(() => thing.charges.create({ amount: 1 })),
      yield* Effect.promise(() => thing.charges.create({ amount: 0 }).catch((error) => error instanceof RangeError))
    ]
  })
  const properties = [true, false, { id: 7, plans: ["gold"] }, undefined, true, ["create"]]
  const expected = [
    Option.some(10n),
    [true, "Missing", 0],
    3,
    [1, 2, 9],
    ["a", "b"],
    properties,
    { at: new Date(0) },
    true
  ]
  await threeWays(effect, expected, through(make, { classes: [Missing] }))
})

test("a service may be a function, or a bare value", async () => {
  await threeWays(
    using((double) => double(4)),
    8,
    through(() => (n) => n * 2)
  )
  await threeWays(
    Thing.useSync((tenant) => tenant),
    "acme",
    through(() => "acme")
  )
})

test("this, private fields and getters keep working, and a getter runs once a read", async () => {
  class Counter {
    #count = 0
    get next() {
      return ++this.#count
    }
    async add(n) {
      return (this.#count += n * this.step)
    }
    step = 1
  }
  const effect = using(async (counter) => [counter.next, (counter.step = 10), await counter.add(2), counter.next])
  await threeWays(
    effect,
    [1, 10, 21, 22],
    through(() => new Counter())
  )
})

test("builders, lazy thenables, promises with methods and async iterators", async () => {
  class Query {
    #parts
    constructor(...parts) {
      this.#parts = parts
    }
    where(part) {
      return new Query(...this.#parts, part)
    }
    // oxlint-disable-next-line unicorn/no-thenable
    then(resolve, reject) {
      return Promise.resolve(this.#parts.join(" ")).then(resolve, reject)
    }
    static isQuery = (value) => #parts in value
  }
  const make = () => ({
    from: (table) => new Query(table),
    batch: async (queries) => queries.every(Query.isQuery),
    list: () => Object.assign(Promise.resolve([1]), { all: async () => [1, 2] }),
    async *pages() {
      yield* ["a", "b"]
    }
  })
  const effect = using(async (db) => [
    await db.from("users").where("old"),
    await db.batch([db.from("a"), db.from("b")]),
    await db.list(),
    await db.list().all(),
    await Array.fromAsync(db.pages())
  ])
  await threeWays(effect, ["users old", true, [1], [1, 2], ["a", "b"]], through(make))
})

test("a handle that a Promise or an Effect gives is recorded member by member", async () => {
  class Connection {
    #queries = 0
    async query() {
      return ++this.#queries
    }
  }
  const make = () => ({
    connect: async (host) => (host ? new Connection() : null),
    lease: () => Effect.sync(() => new Connection())
  })
  const effect = using(async (pool) => {
    const [first, second] = [await pool.connect("a"), await Effect.runPromise(pool.lease())]
    return [await first.query(), await first.query(), await second.query(), await pool.connect()]
  })
  const members = { connect: { handle: true }, lease: { handle: true } }
  await threeWays(effect, [1, 2, 1, null], through(make, { members }))
})

test("calls that swap their handles diverge", async () => {
  const setup = through(() => ({ table: () => ({ remove: async () => 1 }) }))
  const app = (a, b) => program(using(async (db) => [await db.table("x").remove(a), await db.table("y").remove(b)]))
  const { cassette } = await record(app(1, 2), setup)
  assertVerdict(await replay(app(1, 2), cassette, setup), "reproduced")
  assertVerdict(await replay(app(2, 1), cassette, setup), "diverged")

  const twins = (index) => program(using((db) => [db.table("x"), db.table("x")][index].remove()))
  assertVerdict(await replay(twins(1), (await record(twins(0), setup)).cassette, setup), "diverged")
})

test("a changed argument, another method and a call that is left out diverge", async () => {
  const setup = through(() => ({ isOn: () => Effect.succeed(true), isOff: () => Effect.succeed(true) }))
  const { cassette } = await record(program(Thing.use((flags) => flags.isOn("a"))), setup)
  for (const changed of [(flags) => flags.isOn("b"), (flags) => flags.isOff("a"), () => Effect.succeed(true)]) {
    assertVerdict(await replay(program(Thing.use(changed)), cassette, setup), "diverged")
  }
})

test("arguments are stored as they were before the callee changed them", async () => {
  const make = () => ({ insert: async (row) => (row.id = 1) })
  const { cassette } = await threeWays(
    using((db) => db.insert({ name: "a" })),
    1,
    through(make)
  )
  assert.deepEqual(callsOf(cassette, "Thing")[0].args, [{ name: "a" }])
})

test("Schemas bring back classes in results, items and errors, and let other errors through", async () => {
  class Declined extends Schema.TaggedError()("Declined", { left: Money }) {}
  const money = new Money({ cents: 250, at: new Date(5) })
  const make = () => ({
    balance: () => money,
    history: () => Stream.make(money),
    pay: async (ok) => Promise.reject(ok ? new Declined({ left: money }) : new TypeError("broken"))
  })
  const effect = using(async (bank) => [
    bank.balance().euros,
    await bank.pay(true).catch((error) => [error instanceof Declined, error.left.euros]),
    await bank.pay(false).catch((error) => error instanceof TypeError)
  ]).pipe(Effect.zip(Thing.use((bank) => Stream.runCollect(bank.history()))))
  const members = { balance: { success: Money }, history: { success: Money } }
  await threeWays(effect, [[2.5, [true, 2.5], true], [money]], through(make, { error: Declined, members }))
})

test("a callback that a replay cannot run refuses it, unless it is declared not to matter", async () => {
  const make = () => ({ transaction: async (work) => work(), each: ({ onRow }) => onRow() })
  const app = program(using((db) => db.transaction(() => 1)))
  const { cassette } = await record(app, through(make))
  assertVerdict(await replay(app, cassette, through(make)), "refused")
  const nested = program(using((db) => db.each({ onRow() {} })))
  assertVerdict(await replay(nested, (await record(nested, through(make))).cassette, through(make)), "refused")
  const members = { transaction: { ignoreCallbacks: true } }
  assertVerdict(await replay(app, cassette, through(make, { members })), "reproduced")
})

test("wrap records plain code with no entry in the seams, and a replay never calls it", async () => {
  let calls = 0
  const passwords = Seam.wrap("bcrypt", bcrypt)
  const db = Seam.wrap("db", { table: (name) => ({ insert: async () => `${name} ${++calls}` }) })
  const users = db.table("users")
  assert.equal(await users.insert(), "users 1")

  const app = routes((app) =>
    app.get("/", async (c) => c.json([await users.insert(), passwords.getRounds(await passwords.hash("x", 4))]))
  )
  const { cassette, text } = await record(app)
  assert.equal(text, '["users 2",4]')
  assertVerdict(await replay(app, cassette), "reproduced")
  assert.equal(calls, 2)
})

test("options that would mark nothing are refused at once", () => {
  assert.throws(() => Seam.wrap("db", { login() {} }, { members: { login: { secret: ["pin"] } } }), /args or result/)
  assert.throws(() => Seam.wrap("db", { login() {} }, { members: { logIn: { secret: ["args"] } } }), /"logIn"/)
})

test("constructors, instanceof, delete, promise properties and handles inside options", async () => {
  class Session {
    #id = "s1"
    static idOf = (session) => session.#id
    end() {}
  }
  const make = () => ({
    Session,
    ready: Promise.resolve("up"),
    stale: 1,
    maybe: () => Option.some(1),
    find: async (_id, { session }) => Session.idOf(session)
  })
  const effect = using(async (db) => {
    const session = new db.Session()
    const found = await db.find(1, { session })
    return [found, session instanceof db.Session, await db.ready, delete db.stale, db.stale, db.maybe()]
  })
  await threeWays(effect, ["s1", true, "up", true, undefined, Option.some(1)], through(make))
})

test("logging a service does not make its replay diverge", async () => {
  const effect = Thing.use((tenant) => Effect.as(Effect.log(tenant), { ...tenant }))
  await threeWays(effect, { id: 7 }, { ...through(() => ({ id: 7 })), above: Logger.layer([]) })
})

test("an SDK with nested resources and its own errors", async () => {
  const fetch = async (_url, { body }) =>
    body.includes("amount=0")
      ? Response.json({ error: { type: "card_error", code: "declined" } }, { status: 402 })
      : Response.json({ id: "ch_1" })
  const sdk = new Stripe("none", {
    host: "127.0.0.1",
    httpClient: Stripe.createFetchHttpClient(fetch),
    telemetry: false
  })
  const { StripeCardError } = Stripe.errors
  const stripe = Seam.wrap("stripe", sdk, { classes: [StripeCardError] })
  const effect = Effect.promise(async () => [
    (await stripe.charges.create({ amount: 1 })).id,
    await stripe.charges.create({ amount: 0 }).catch((error) => [error instanceof StripeCardError, error.code])
  ])
  const { cassette } = await threeWays(effect, ["ch_1", [true, "declined"]], {})
  assert.deepEqual(
    callsOf(cassette, "stripe").map(({ op }) => op),
    ["charges.create", "charges.create"]
  )
})

test("secret arguments, results and fields reach no cassette, and a secret argument is not compared", async () => {
  const make = () => ({
    login: async () => ({ users: [{ name: "ada", mother: "Byron-Milbanke" }] }),
    recall: () => Effect.succeed(Option.some("first pet Puff")),
    apiKey: "plain-looking-words"
  })
  const members = {
    login: { secret: ["args.1", "args.2.card", "result.users.*.mother"] },
    recall: { secret: ["result"] }
  }
  const setup = through(make, { members })
  const app = (name, word) =>
    program(
      using(async (accounts) => {
        const { users } = await accounts.login(name, word, { card: 4111, kept: "visible" })
        const hint = Option.getOrThrow(await Effect.runPromise(accounts.recall()))
        return [users[0].name, typeof users[0].mother, typeof hint, typeof accounts.apiKey]
      })
    )
  const { cassette, file } = await record(app("ada", "opensesame"), setup)
  assert.doesNotMatch(file, /opensesame|\b4111\b|Byron|Puff|plain-looking/)
  assert.match(file, /visible/)
  assertVerdict(await replay(app("ada", "another"), cassette, setup), "reproduced")
  assertVerdict(await replay(app("bob", "opensesame"), cassette, setup), "diverged")
})

test("a result's data replays without a Schema, and using what cannot come back refuses the replay", async () => {
  class Result {
    rows = [1]
    first() {
      return this.rows[0]
    }
  }
  const make = () => ({ query: async () => new Result(), subscribe: async () => () => "stopped" })
  const verdict = async (use, options) => {
    const app = program(
      using((db) =>
        use(db).then(
          () => "done",
          () => "done"
        )
      )
    )
    const { cassette } = await record(app, through(make, options))
    return (await replay(app, cassette, through(make, options))).report.verdict
  }
  assert.equal(await verdict(async (db) => (await db.query()).rows), "reproduced")
  assert.equal(await verdict(async (db) => (await db.query()).first()), "refused")
  assert.equal(await verdict(async (db) => (await db.subscribe())()), "refused")
  assert.equal(await verdict(async (db) => (await db.query()).first(), { classes: [Result] }), "reproduced")
})

test("a secret that is used as a key reaches no cassette", async () => {
  const token = "Zk81mQp4Lx93VbTt20HhYc7w"
  const sessions = Seam.wrap("sessions", { [token]: { user: "ada" } })
  const app = routes((app) => app.get("/", (c) => c.json(sessions[c.req.header("x-api-key")])))
  const { file, cassette } = await record(app, { init: { headers: { "x-api-key": token } } })
  assert.ok(!file.includes(token), file)
  assertVerdict(await replay(app, cassette), "reproduced")
})
