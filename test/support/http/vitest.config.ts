import { tmpdir } from "node:os"

export default { cacheDir: `${tmpdir()}/effect-cassette-vitest`, test: { include: ["test/support/http/vitest.ts"] } }
