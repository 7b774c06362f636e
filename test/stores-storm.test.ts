import assert from "node:assert/strict"
import { test } from "node:test"
import { current, run } from "./support/runtimes.ts"

test("in a storm of 50,000 failures with the store stalled, memory stays flat and a rare error is kept", async () => {
  const flag = current === "deno" ? "--v8-flags=--expose-gc" : "--expose-gc"
  const { code, stdout, stderr } = await run(current, [flag, "test/support/stores/storm.ts"])
  assert.equal(code, 0, stderr)
  const { failed, heap, stored, dropped } = JSON.parse(stdout)
  assert.deepEqual([failed, stored.length + dropped], [50_000, 50_000])
  assert.equal(stored.filter((message) => message === "rare").length, 1)
  // At most 50 for each line that throws, and a few more a minute.
  assert.ok(stored.length < 120, `${stored.length} kept`)
  // Keeping as little as 100 bytes of each of the last 40,000 requests would exceed this.
  assert.ok(Math.max(...heap) - heap[0] < 4_000_000, `The heap grew: ${heap.join(", ")}`)
})
