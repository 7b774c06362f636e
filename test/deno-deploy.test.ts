import { PgClient } from "@effect/sql-pg"
import { Effect } from "effect"
import assert from "node:assert/strict"
import { mkdirSync, readdirSync } from "node:fs"
import { test } from "node:test"
import { until } from "./support/harness.ts"
import { current, launch, root, run, runtimes } from "./support/runtimes.ts"
import { freshPath, postgres, stores, unique } from "./support/stores/layers.ts"

const example = `${root}examples/deno-deploy`

const folder = () => {
  const path = freshPath()
  mkdirSync(path)
  return path
}

/** An instance as Deno Deploy runs one: a disk of its own, no flag but `-A`, and SIGINT five seconds before SIGKILL. */
const instance = async (t, env) => {
  const cwd = folder()
  const { child, output, exited } = launch([...runtimes.deno, `${example}/main.ts`], {
    cwd,
    env: { ...env, PORT: "0" }
  })
  t.after(() => child.kill("SIGKILL"))
  const address = () => /http:\/\/127\.0\.0\.1:\d+/.exec(output.stdout + output.stderr)?.[0]
  await until(() => address() || child.exitCode !== null, 50_000)
  assert.ok(address(), output.stderr)
  return {
    cwd,
    request: async (method, path, id = unique()) => {
      const response = await fetch(address() + path, { method, headers: { "x-request-id": id } })
      return { status: response.status, text: await response.text() }
    },
    stop: async () => {
      // Under Deno, `child.kill` would hide the exit code.
      process.kill(child.pid, "SIGINT")
      const deadline = setTimeout(() => child.kill("SIGKILL"), 5000)
      const { code, stderr } = await exited
      clearTimeout(deadline)
      assert.equal(code, 0, stderr)
    }
  }
}

const cassette = async (args, options) => {
  const command = [`${root}src/cli/main.ts`, ...args, "--json", "--config", `${example}/cassette.config.ts`]
  const { code, stdout, stderr } = await run(current, command, options)
  assert.equal(code, 0, stdout + stderr)
  return JSON.parse(stdout)
}

test("locally, the example runs on embedded layers and leaves files", async (t) => {
  const env = { DATABASE_URL: "" }
  const { cwd, request, stop } = await instance(t, env)
  assert.equal((await request("GET", "/winner", "early")).status, 500)
  await request("POST", "/votes/tea")
  await until(async () => (await request("GET", "/standings")).text.includes("tea"))
  await stop()
  assert.equal((await cassette(["replay", "early"], { cwd, env })).verdict, "reproduced")
})

test(
  "deployed, isolated instances share everything through the database",
  { skip: stores.postgres.skip },
  async (t) => {
    const name = unique()
    const admin = await postgres()
    const send = (statement) =>
      Effect.runPromise(
        Effect.provide(
          PgClient.PgClient.use((sql) => sql.unsafe(statement)),
          admin
        )
      )
    await send(`CREATE DATABASE ${name}`)
    t.after(() => send(`DROP DATABASE ${name} WITH (FORCE)`))
    const env = { DATABASE_URL: new URL(name, process.env.TEST_DATABASE_URL).href }

    const [first, second, third] = await Promise.all([1, 2, 3].map(() => instance(t, env)))
    const failThenStop = async ({ request, stop }, prefix) => {
      const answers = await Promise.all([1, 2, 3, 4, 5].map((n) => request("GET", "/winner", `${prefix}-${n}`)))
      await stop()
      assert.ok(answers.every(({ status }) => status === 500))
    }
    await failThenStop(first, "last-breath")
    await second.request("POST", "/votes/tea")
    await until(async () => (await third.request("GET", "/standings")).text.includes("tea"))
    await Promise.all([second.stop(), third.stop()])
    for (const { cwd } of [first, second, third]) assert.deepEqual(readdirSync(cwd), [])

    const laptop = { cwd: folder(), env }
    assert.equal((await cassette(["list"], laptop)).length, 5)
    assert.equal((await cassette(["replay", "last-breath-5"], laptop)).verdict, "reproduced")
  }
)
