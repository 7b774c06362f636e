// Run under a limit on file size, which fails a write halfway as a full disk does.
import { FileStore } from "effect-cassette"
import { using } from "./using.ts"

await using(FileStore.layer(), ({ put }) =>
  put("big", { release: "x".repeat(2 ** 24) }).catch((error) => console.log(`${error._tag}: ${error.message}`))
)
