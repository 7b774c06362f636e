// Each command on a usual input and on ten times as much. A ratio is the cost of a unit in the large over that in the small.
import { Cassette } from "effect-cassette"
import assert from "node:assert/strict"
import { mkdirSync } from "node:fs"
import * as Yaml from "yaml"
import * as Key from "../src/stores/Key.ts"
import { project } from "../test/support/cli/project.ts"
import { record } from "../test/support/harness.ts"
import { root } from "../test/support/runtimes.ts"
import { inventory, live, seams } from "./commands-app.ts"
import { interleave, median, print, quick, row, timed } from "./measure.ts"

const usual = quick ? 30 : 200
const config = ["--config", `${root}bench/commands-app.ts`]
const recording = (calls: number, method: string) =>
  record(inventory(false), { seams, live, path: `/${calls}`, init: { method }, maxEffects: 100_000 })

const exchange = (n: number) => ({
  url: `https://api.example/items/${n}?page=1`,
  text: JSON.stringify({ id: n, name: "Green tea", tags: ["loose", "organic"] })
})
const harEntry = ({ url, text }) => ({
  request: { method: "GET", url, headers: [{ name: "Accept", value: "application/json" }] },
  response: { status: 200, headers: [{ name: "Content-Type", value: "application/json" }], content: { text } }
})
const interaction = ({ url, text }) => ({
  request: { method: "get", uri: url, headers: { Accept: ["application/json"] } },
  response: { status: { code: 200 }, headers: { "Content-Type": ["application/json"] }, body: { string: text } }
})

/** A project with `size` stored cassettes, and with a cassette and two recordings of `size` calls. */
const prepare = async (size: number) => {
  const place = project()
  const { cassette } = await recording(5, "GET")
  mkdirSync(place.env.CASSETTE_DIR)
  for (let n = 0; n < size; n++) {
    const copy = { ...cassette, id: `request-${n}` }
    place.write(`.cassettes/${Key.make(copy)}`, Cassette.stringify(copy))
  }
  place.write("calls.json", (await recording(size, "POST")).file)
  const exchanges = Array.from({ length: size }, (_, n) => exchange(n))
  place.write("calls.har", JSON.stringify({ log: { entries: exchanges.map(harEntry) } }))
  place.write("calls.yml", Yaml.stringify({ http_interactions: exchanges.map(interaction) }))
  return place
}

const commands = {
  "list, a cassette": ["list"],
  "show, a call": ["show", "calls.json"],
  "view, a call": ["view", "calls.json", "--out", "page.html", "--force"],
  "update, a call": ["update", "calls.json", "--dry-run", ...config],
  "import of HAR, a call": ["import", "calls.har", "--out", "out.json", "--force"],
  "import of YAML, a call": ["import", "calls.yml", "--out", "out.json", "--force"],
  "verify, a cassette": ["verify", ".cassettes", ...config]
}

const [small, large] = [await prepare(usual), await prepare(10 * usual)]

const growth = async (name: string, factor: number, run: (place: typeof small) => Promise<any>) => {
  const once = (place: typeof small) =>
    timed(async () => {
      const { code, stderr } = await run(place)
      assert.equal(code, 0, stderr)
    })
  const samples = (await interleave(quick ? 3 : 8, { small: once(small), large: once(large) })).slice(1)
  const [few, many] = [median(samples.map(({ small }) => small)), median(samples.map(({ large }) => large))]
  const ratios = samples.map((sample) => sample.large / sample.small / factor)
  return row(
    `${name} among ${10 * usual}, against ${usual}`,
    1.2,
    ratios,
    `${many.toFixed(0)} ms against ${few.toFixed(0)} ms`
  )
}

const rows = []
try {
  // In a process that has started, as its start would hide the growth.
  for (const [name, args] of Object.entries(commands)) rows.push(await growth(name, 10, (place) => place.cli(...args)))
  rows.push(await growth("--help, with the start of its process,", 1, (place) => place.spawn("--help")))
} finally {
  await Promise.all([small.remove(), large.remove()])
}
print(rows)
