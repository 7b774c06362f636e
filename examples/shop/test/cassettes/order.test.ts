import { test } from "bun:test"
import { assertReplays } from "effect-cassette/testing"
import config from "../../cassette.config.ts"

const cassette = new URL("./order.cassette.json", import.meta.url)

test("POST /orders (order)", async () => {
  // It resolves with { response, error, calls }, for assertions of your own.
  await assertReplays(config.replayer, cassette)
})
