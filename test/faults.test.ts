import assert from "node:assert/strict"
import { chmodSync, mkdtempSync, readdirSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { after, test } from "node:test"
import { assertVerdict, replay, routes, start, until } from "./support/harness.ts"
import { answering, ask } from "./support/probe.ts"
import { current, launch, runtimes } from "./support/runtimes.ts"
import { dial, serve } from "./support/serve.ts"
import * as Corpus from "../src/stores/Corpus.ts"

const parent = mkdtempSync(join(tmpdir(), "cassette-faults-"))
after(() => rmSync(parent, { recursive: true }))

/** Sends a small, a large and a small failure to an app with a file store, in a process that `wrapper` restricts. */
const failThrice = async (wrapper, dir) => {
  const command = [...wrapper, ...runtimes[current], "test/support/fail-thrice.ts"]
  const { code, stdout, stderr } = await launch(command, { env: { CASSETTE_DIR: dir } }).exited
  assert.equal(code, 0, stdout + stderr)
  const kept = await Promise.all(readdirSync(dir).map((file) => Corpus.read(join(dir, file))))
  return { warnings: stdout.match(/cassette not stored.*/g), kept: kept.map(({ id }) => id).toSorted() }
}

test("on a full disk the app answers as ever, and what is kept is whole", async () => {
  const limited = ["sh", "-c", `trap '' XFSZ; ulimit -f 16384; exec "$@"`, "sh"]
  const { warnings, kept } = await failThrice(limited, mkdtempSync(join(parent, "full-")))
  assert.deepEqual(kept, ["first", "last"])
  assert.match(warnings.join(), /EFBIG|too large/)
})

test("with a read-only folder the app starts and answers as ever", async () => {
  const dir = mkdtempSync(join(parent, "read-only-"))
  chmodSync(dir, 0o500)
  // Root writes anywhere, unless it gives that right up.
  const ordinary = process.getuid() === 0 ? ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] : []
  const { warnings, kept } = await failThrice(ordinary, dir)
  assert.deepEqual(kept, [])
  assert.equal(warnings.filter((warning) => warning.includes("EACCES")).length, 3)
})

test("a client that hangs up while a call is out leaves a whole cassette", async () => {
  const [asked, answer] = [Promise.withResolvers(), Promise.withResolvers()]
  const signals = []
  const app = routes((app, run) =>
    app.get("/", async (c) => {
      signals.push(c.req.raw.signal)
      await run(ask("slow"))
      throw new Error(`aborted: ${c.req.raw.signal.aborted}`)
    })
  )
  const probe = answering(() => (asked.resolve(), answer.promise))
  const recorded = await start(app, probe)
  const server = await serve(recorded.fetch)
  try {
    const { socket } = await dial(server.port)
    socket.write("GET / HTTP/1.1\r\nhost: localhost\r\n\r\n")
    await asked.promise
    socket.destroy()
    await until(() => signals[0].aborted)
    answer.resolve("late")
    await recorded.stored()
  } finally {
    server.close()
  }
  const [cassette] = await recorded.close()
  assert.equal(cassette.outcome.error.message, "aborted: true")
  assertVerdict(await replay(app, cassette, probe), "reproduced")
})
