import { Effect } from "effect"
import { TestCassette } from "effect-cassette/testing"
import { HttpClient } from "effect/http"
import assert from "node:assert/strict"

const { UPSTREAM: url, CASSETTES: dir } = process.env

/** The same two tests for any runner's `test`. */
export const define = (test) => {
  test("plain / async", (context) =>
    TestCassette.run(
      context?.name || context?.task ? context : "plain / async",
      async () => {
        assert.equal(await (await fetch(`${url}/gzip`)).text(), "unzipped once")
      },
      { dir }
    ))
  test("effect", async () => {
    const response = TestCassette.effect(
      "effect",
      Effect.flatMap(HttpClient.get(`${url}/echo`), ({ json }) => json),
      { dir }
    )
    assert.equal((await Effect.runPromise(response)).path, "/echo")
  })
}
