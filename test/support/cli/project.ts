import assert from "node:assert/strict"
import { cpSync, mkdtempSync, readFileSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { until } from "../harness.ts"
import { current, launch, root, run, runtimes } from "../runtimes.ts"

export const main = `${root}src/cli/main.ts`

/** The command on the current runtime, in one process until `stop`. Its calls take turns. */
export const session = (options = {}) => {
  let running
  let queue = Promise.resolve()
  const send = async (args) => {
    const { child, output } = (running ??= launch(
      [...runtimes[current], `${root}test/support/cli/session.ts`],
      options
    ))
    child.stdin.write(`${JSON.stringify(args)}\n`)
    const isDone = () => [output.stdout, output.stderr].every((text) => text.at(-2) === "\0")
    await until(() => isDone() || child.exitCode !== null, 50_000)
    assert.ok(isDone(), output.stderr)
    const result = {
      code: Number(output.stdout.at(-1)),
      stdout: output.stdout.slice(0, -2),
      stderr: output.stderr.slice(0, -2)
    }
    output.stdout = output.stderr = ""
    return result
  }
  const cli = (...args) => (queue = queue.catch(() => {}).then(() => send(args)))
  return {
    cli,
    async json(...args) {
      const result = await cli(...args, "--json")
      return { ...result, json: JSON.parse(result.stdout) }
    },
    async stop() {
      running?.child.kill()
      await running?.exited
      running = undefined
    }
  }
}

/** A user's project in a temporary folder, with the files of `from`. Its session sees edited code only after `stop`. */
export const project = (from?: string) => {
  const cwd = realpathSync(mkdtempSync(join(tmpdir(), "cassette-cli-")))
  if (from)
    cpSync(root + from, cwd, { recursive: true, filter: (path) => !/[/\\](test|\.cassettes)$|\.test\.ts$/.test(path) })
  symlinkSync(`${root}node_modules`, join(cwd, "node_modules"))
  writeFileSync(join(cwd, "package.json"), '{ "type": "module" }')
  const env = { CASSETTE_DIR: join(cwd, ".cassettes"), CASSETTE_CACHE_DIR: join(cwd, ".cache") }
  const read = (file) => readFileSync(join(cwd, file), "utf8")
  const write = (file, text) => writeFileSync(join(cwd, file), text)
  const commands = session({ cwd, env })
  return {
    ...commands,
    cwd,
    env,
    read,
    write,
    /** The real command, in a process of its own. */
    spawn: (...args) => run(current, [main, ...args], { cwd, env }),
    edit(file, before, after) {
      assert.ok(read(file).includes(before), `${file} has no ${before}`)
      write(
        file,
        read(file).replace(before, () => after)
      )
    },
    async remove() {
      await commands.stop()
      rmSync(cwd, { recursive: true })
    }
  }
}

export const assertExit = ({ code, stdout, stderr }, expected, pattern = /^/) => {
  assert.equal(code, expected, stdout + stderr)
  assert.match(stdout + stderr, pattern)
}
