import assert from "node:assert/strict"
import { test } from "node:test"
import * as zlib from "node:zlib"
import * as Body from "../src/cassette/Body.ts"
import { record, replay, routes } from "./support/harness.ts"

const codings = [
  ["gzip", zlib.gzipSync],
  ["deflate", zlib.deflateSync],
  ["deflate", zlib.deflateRawSync],
  ["br", zlib.brotliCompressSync],
  ["zstd", zlib.zstdCompressSync],
  ["gzip, br", (text) => zlib.brotliCompressSync(zlib.gzipSync(text))]
]

test("a compressed response is compared by what it holds", async () => {
  for (const [name, compress] of codings) {
    const answering = (total) =>
      routes((app) => app.get("/", (c) => c.body(compress(`{"total":${total}}`), 200, { "content-encoding": name })))
    const { report } = await replay(answering(2), (await record(answering(1))).cassette)
    assert.deepEqual(
      report.differences.map(({ path }) => path),
      ["$.total"],
      name
    )
  }
})

test("bytes that hold something never decode to nothing, which would compare equal", () => {
  const rows = Array.from({ length: 500 }, (_, index) => `row ${index * 7919}`).join()
  const cases = [
    [Buffer.from("3 items"), "br"],
    [zlib.zstdCompressSync(rows).subarray(0, -100), "zstd"]
  ]
  for (const [bytes, name] of cases) assert.deepEqual(Body.decompress(bytes, name), bytes, name)
})
