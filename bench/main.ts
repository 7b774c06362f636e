// npm run bench -- [--quick] [--json] [--runtime node|bun|deno] [PART...]
import { execSync } from "node:child_process"
import { existsSync } from "node:fs"
import { parseArgs } from "node:util"
import { root, run, runtimes } from "../test/support/runtimes.ts"
import { quick, type Row } from "./measure.ts"
import { requests } from "./requests.ts"
import { postgres } from "./shop.ts"

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { quick: { type: "boolean" }, json: { type: "boolean" }, runtime: { type: "string", multiple: true } }
})

if (!existsSync(`${root}bench/node_modules`))
  execSync("npm ci --loglevel=error", { cwd: `${root}bench`, stdio: ["ignore", 2, 2] })
if (!postgres)
  console.error("DATABASE_URL is not set, so the shop runs on PGlite, and the database's CPU counts as the server's.")
if (!("node" in runtimes)) console.error("Node is older than 22.19, so it is left out.")

if (quick) console.error("A quick run ends before the JIT has settled, so its figures are rough.")

const all = values.runtime ?? Object.keys(runtimes)

/** A script that prints its rows as its last line. */
const script = (name: string, on: Array<string>) => async () => {
  const rows: Array<Row> = []
  for (const runtime of on) {
    const { code, stdout, stderr } = await run(runtime, [`bench/${name}.ts`, ...(quick ? ["--quick"] : [])])
    if (code !== 0) throw new Error(`bench/${name}.ts failed on ${runtime}:\n${stderr}`)
    rows.push(...JSON.parse(stdout.trim().split("\n").at(-1)!))
  }
  return rows
}

const first = all.slice(0, 1)
const parts = {
  requests: () => requests(all),
  replays: script("replays", quick ? first : all),
  tests: script("tests", quick ? first : all),
  features: script("features", first),
  commands: script("commands", first),
  stores: script("stores", first),
  memory: script("memory", first)
}

const rows: Array<Row> = []
for (const name of positionals.length > 0 ? positionals : Object.keys(parts).slice(0, quick ? 3 : undefined)) {
  console.error(`Measuring ${name}…`)
  rows.push(...(await parts[name]()))
}

if (values.json) console.log(JSON.stringify(rows, null, 2))
else {
  const figure = (value: number) => value.toFixed(Math.abs(value) < 0.1 ? 3 : 2)
  const lines = [
    ["What", "Runtime", "Ratio", "Quartiles", "Target", "Met", "Measured"],
    ...rows.map(({ name, runtime, ratio, spread, target, detail = "" }) => [
      name,
      runtime,
      figure(ratio),
      spread?.map(figure).join(" to ") ?? "",
      figure(target),
      spread && spread[0] <= target && target < spread[1] ? "unclear" : ratio <= target ? "yes" : "no",
      detail
    ])
  ]
  const widths = lines[0].map((_, column) => Math.max(...lines.map((line) => line[column].length)))
  for (const line of lines)
    console.log(
      line
        .map((cell, column) => cell.padEnd(widths[column]))
        .join("  ")
        .trimEnd()
    )
}
process.exit()
