import { test } from "bun:test"
import { assertReplays } from "effect-cassette/testing"
import config from "../../cassette.config.ts"

const cassette = new URL("./receipt.cassette.json", import.meta.url)

test("job receipts (e9dade03-5e02-40fd-a8d4-f09801207424)", async () => {
  // It resolves with { response, error, calls }, for assertions of your own.
  await assertReplays(config.replayer, cassette)
})
