import assert from "node:assert/strict"
import { test } from "node:test"
import { assertVerdict, replay, until } from "./support/harness.ts"
import { launch, runtimes } from "./support/runtimes.ts"
import { app } from "./support/stores/app.ts"
import { place, stores } from "./support/stores/layers.ts"
import { using } from "./support/stores/using.ts"

const commands = Object.values(runtimes)

for (const [kind, { open, skip, alone }] of Object.entries(stores)) {
  if (alone) continue
  test(`three instances share the ${kind} store, and one is killed mid-write`, { skip }, async (t) => {
    const shared = place()
    const layer = await open(shared)
    const instances = ["a", "b", "c"].map((name, n) =>
      launch([...commands[n % commands.length], "test/support/stores/instance.ts", kind, JSON.stringify(shared), name])
    )
    t.after(() => instances.forEach(({ child }) => child.kill("SIGKILL")))
    const stored = ({ output }) => output.stdout.split("\n").slice(0, -1)
    const complaints = () => instances.map(({ output }) => output.stderr).join("")
    await until(() => complaints() || instances.every((instance) => stored(instance).length >= 8), 50_000)

    const [victim, ...survivors] = instances
    victim.child.kill("SIGKILL")
    assert.equal(complaints(), "")
    const before = survivors.map((instance) => stored(instance).length)
    await until(() => survivors.every((instance, n) => stored(instance).length >= before[n] + 8))
    for (const { child } of survivors) child.stdin.end()
    assert.deepEqual(
      (await Promise.all(instances.map(({ exited }) => exited))).map(({ code }) => code),
      [null, 0, 0]
    )

    await using(layer, async ({ list, get, warnings }) => {
      const listed = await list()
      const ids = new Set(listed.map(({ id }) => id))
      assert.deepEqual(
        instances.flatMap(stored).filter((id) => !ids.has(id)),
        [],
        "every pointer leads to a cassette"
      )
      for (const { key } of listed) assertVerdict(await replay(app, await get(key)), "reproduced")
      assert.deepEqual([warnings, complaints()], [[], ""])
    })
  })
}
