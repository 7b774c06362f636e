import { test } from "bun:test"
import { assertReplays } from "effect-cassette/testing"
import config from "../../cassette.config.ts"

const cassette = new URL("./order-without-address.cassette.json", import.meta.url)

test("POST /orders (order-without-address)", async () => {
  // It resolves with { response, error, calls }, for assertions of your own.
  await assertReplays(config.replayer, cassette)
})
