import { test } from "bun:test"
import { assertReplays } from "effect-cassette/testing"
import config from "../../cassette.config.ts"

const cassette = new URL("./receipt.cassette.json", import.meta.url)

test("job receipts (20fa6c38-23e5-41e3-9c91-e25706b44c59)", async () => {
  // It resolves with { response, error, calls }, for assertions of your own.
  await assertReplays(config.replayer, cassette)
})
