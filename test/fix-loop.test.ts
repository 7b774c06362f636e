import assert from "node:assert/strict"
import { readFileSync } from "node:fs"
import { after, test } from "node:test"
import { assertExit, project } from "./support/cli/project.ts"
import { launch, root, run, runtimes } from "./support/runtimes.ts"

const shop = project("examples/shop")
after(() => shop.remove())

const side = (lines, sign) => lines.flatMap((line) => (line.startsWith(sign) ? line.slice(1) : [])).join("\n")

test("the tutorial's commands take the shop from a failure to a fix, and catch the bug's return", async () => {
  shop.write("order.ts", readFileSync(`${root}test/support/cli/order.ts`))
  assertExit(await run("bun", ["order.ts"], shop), 0, /cassette stored/)

  const page = readFileSync(`${root}docs/fix-loop.md`, "utf8")
  const ran = []
  for (const [, language, block] of page.matchAll(/^```(sh|diff)\n(.*?)\n```/gms)) {
    const lines = block.split("\n")
    if (language === "diff") {
      shop.edit("orders.ts", side(lines, "-"), side(lines, "+"))
      await shop.stop()
    }
    for (const line of language === "sh" ? lines : []) {
      const [command, failure] = line.split(" # fails: ")
      const [program, ...args] = command.match(/'.*?'|\S+/g).map((word) => word.replaceAll("'", ""))
      const { code, stdout, stderr } = await (program === "cassette"
        ? shop.cli(...args)
        : launch([...runtimes.bun, ...args], shop).exited)
      assert.equal(code !== 0, failure !== undefined, `${line}\n${stdout}${stderr}`)
      assert.ok((stdout + stderr).includes(failure ?? ""), `${line}\n${stdout}${stderr}`)
      if (program === "bun") ran.push(code)
    }
  }
  assert.deepEqual(ran, [1, 1, 0, 1])

  const { ledger, outcome } = JSON.parse(shop.read("test/cassettes/order-1.cassette.json"))
  assert.equal(outcome.response.status, 201)
  assert.deepEqual(
    ledger.flatMap(({ seam, op, source }) => (source ? `${seam}.${op} ${source}` : [])),
    [
      "sql.execute user",
      "sql.begin acknowledged",
      "sql.execute acknowledged",
      "queue.offer acknowledged",
      "sql.commit acknowledged"
    ]
  )

  // Accepting the bug does not make it a fix.
  assertExit(await shop.cli("update", "latest"), 0, /→ 500/)
  assertExit(await launch([...runtimes.bun, "test"], shop).exited, 1, /The bug still reproduces/)
})
