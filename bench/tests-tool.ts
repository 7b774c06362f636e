// One tool for tests.ts. A test opens its recording, makes its calls, checks each answer and closes the recording.
import assert from "node:assert/strict"
import { createInterface } from "node:readline"
import { timed } from "./measure.ts"

const [tool, url, dir] = process.argv.slice(2)

type Test = (name: string, mode: "record" | "replay", body: () => Promise<void>) => Promise<unknown>

const tools: Record<string, () => Promise<Test>> = {
  async ours() {
    const { TestCassette } = await import("effect-cassette/testing")
    return (name, mode, body) => TestCassette.run(name, body, { dir, mode })
  },
  async nock() {
    const { default: nock } = await import("nock")
    nock.back.fixtures = dir
    return async (name, mode, body) => {
      nock.back.setMode(mode === "record" ? "update" : "lockdown")
      const { nockDone } = await nock.back(`${name}.json`)
      await body()
      nockDone()
    }
  },
  async Polly() {
    const { Polly } = await import("@pollyjs/core")
    Polly.register((await import("@pollyjs/adapter-fetch")).default)
    Polly.register((await import("@pollyjs/persister-fs")).default)
    const options = { adapters: ["fetch"], persister: "fs", persisterOptions: { fs: { recordingsDir: dir } } }
    return async (name, mode, body) => {
      const polly = new Polly(name, { ...options, mode, recordIfMissing: false, logLevel: "silent" })
      await body()
      await polly.stop()
    }
  }
}

const call = async (id: number) => {
  const headers = { "content-type": "application/json" }
  const init = id % 2 ? { method: "POST", headers, body: JSON.stringify({ sku: "tea", quantity: id }) } : {}
  assert.equal((await (await fetch(`${url}/${tool}?id=${id}`, init)).json()).id, id)
}

const test = await tools[tool]()
for await (const line of createInterface(process.stdin)) {
  const { mode, calls, tests } = JSON.parse(line)
  const body = async () => {
    for (let id = 0; id < calls; id++) await call(id)
  }
  console.log(String((await timed(() => test(`${tool}-${calls}`.toLowerCase(), mode, body), tests)()) / calls))
}
