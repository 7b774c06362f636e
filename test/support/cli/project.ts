import { cpSync, mkdtempSync, readFileSync, realpathSync, symlinkSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import assert from "node:assert/strict"
import { root, run } from "../runtimes.ts"

export const main = `${root}src/cli/main.ts`

/** A user's project in a temporary folder, with the files of `from`. */
export const project = (from?: string) => {
  const cwd = realpathSync(mkdtempSync(join(tmpdir(), "cassette-cli-")))
  if (from)
    cpSync(root + from, cwd, { recursive: true, filter: (path) => !/[/\\](test|\.cassettes)$|\.test\.ts$/.test(path) })
  symlinkSync(`${root}node_modules`, join(cwd, "node_modules"))
  writeFileSync(join(cwd, "package.json"), '{ "type": "module" }')
  const env = { CASSETTE_DIR: join(cwd, ".cassettes"), CASSETTE_CACHE_DIR: join(cwd, ".cache") }
  const read = (file) => readFileSync(join(cwd, file), "utf8")
  const write = (file, text) => writeFileSync(join(cwd, file), text)
  // Bun starts soonest. What differs between runtimes is tested on the current one.
  const cli = (...args) => run("bun", [main, ...args], { cwd, env })
  return {
    cwd,
    env,
    read,
    write,
    cli,
    async json(...args) {
      const result = await cli(...args, "--json")
      return { ...result, json: JSON.parse(result.stdout) }
    },
    edit(file, before, after) {
      assert.ok(read(file).includes(before), `${file} has no ${before}`)
      write(
        file,
        read(file).replace(before, () => after)
      )
    }
  }
}

export const assertExit = ({ code, stdout, stderr }, expected, pattern = /^/) => {
  assert.equal(code, expected, stdout + stderr)
  assert.match(stdout + stderr, pattern)
}
