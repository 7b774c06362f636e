// A replayed HTTP call in a test, against nock and Polly, and the cost of a call as its cassette grows.
import { spawn } from "node:child_process"
import { once } from "node:events"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { createInterface } from "node:readline"
import { current, root, runtimes } from "../test/support/runtimes.ts"
import { serve } from "../test/support/serve.ts"
import { interleave, median, print, quick, row } from "./measure.ts"

const dir = mkdtempSync(join(tmpdir(), "cassette-bench-"))
const served: Record<string, number> = {}
const server = await serve((request) => {
  const { pathname, searchParams } = new URL(request.url)
  const [tool, id] = [pathname.slice(1), Number(searchParams.get("id"))]
  served[tool] = (served[tool] ?? 0) + 1
  return Response.json({ id, items: Array.from({ length: 10 }, (_, n) => ({ sku: `item-${n}`, price: 100 * n })) })
})

/** Each tool patches `fetch`, so each has a process of its own. */
const start = (tool: string) => {
  // Polly assigns to `__proto__`, which Deno allows only by this flag.
  const [command, ...args] = [...runtimes[current]!, ...(current === "deno" ? ["--unsafe-proto"] : [])]
  const env = { ...process.env, CI: "", CASSETTE_MODE: "" }
  const child = spawn(command, [...args, `${root}bench/tests-tool.ts`, tool, server.url, dir], { env, stdio: "pipe" })
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]()
  const exited = once(child, "close")
  let errors = ""
  child.stderr.on("data", (text) => (errors += text))
  return {
    stop: () => (child.kill(), exited),
    /** The milliseconds for each call, over `tests` tests that make `calls` calls each. */
    async measure(mode: "record" | "replay", calls: number, tests = 1) {
      const before = served[tool]
      child.stdin.write(`${JSON.stringify({ mode, calls, tests })}\n`)
      const { value } = await lines.next()
      if (value === undefined) throw await exited.then(() => new Error(`${tool} failed on ${current}:\n${errors}`))
      if (mode === "replay" && served[tool] !== before) throw new Error(`${tool} went live on ${current}.`)
      return Number(value)
    }
  }
}

const micros = (values: Array<number>) => `${Math.round(median(values) * 1000)} µs`
const tools = { ours: start("ours"), nock: start("nock"), Polly: start("Polly") }
const calls = quick ? 30 : 100
const rows = []
try {
  const replays = {}
  await Promise.all(
    Object.entries(tools).map(async ([name, tool]) => {
      try {
        await tool.measure("record", calls)
        await tool.measure("replay", calls, quick ? 1 : 10)
        replays[name] = () => tool.measure("replay", calls, quick ? 1 : 5)
      } catch (error) {
        // A peer that does not work on this runtime is left out.
        if (name === "ours") throw error
        console.error(error.message)
      }
    })
  )
  const samples = await interleave(quick ? 3 : 11, replays)
  const costs = (name: string) => samples.map((sample) => sample[name])
  const peers = Object.keys(replays).filter((name) => name !== "ours")
  const [faster] = peers.toSorted((a, b) => median(costs(a)) - median(costs(b)))
  if (faster) {
    const detail = `${micros(costs("ours"))} against ${peers.map((name) => `${micros(costs(name))} for ${name}`).join(" and ")}`
    const ratios = samples.map((sample) => sample.ours / sample[faster])
    rows.push(row(`a replayed HTTP call in a test, against ${faster}`, 0.2, ratios, detail))
  }

  const many = quick ? 500 : 10_000
  for (const mode of ["record", "replay"] as const) {
    const sizes = await interleave(quick ? 1 : 3, {
      small: () => tools.ours.measure(mode, 100, quick ? 2 : 20),
      large: () => tools.ours.measure(mode, many)
    })
    const detail = `${micros(sizes.map(({ large }) => large))} against ${micros(sizes.map(({ small }) => small))}`
    const ratios = sizes.map(({ small, large }) => large / small)
    rows.push(row(`a ${mode}ed call among ${many} in a test, against one among 100`, 1.2, ratios, detail))
  }
} finally {
  await Promise.all(Object.values(tools).map((tool) => tool.stop()))
  server.close()
  rmSync(dir, { recursive: true })
}
print(rows)
