import { test } from "bun:test"
import { assertReplays } from "effect-cassette/testing"
import config from "../../cassette.config.ts"

const cassette = new URL("./login.cassette.json", import.meta.url)

test("POST /login (login)", async () => {
  // It resolves with { response, error, calls }, for assertions of your own.
  await assertReplays(config.replayer, cassette)
})
