import { spawn, spawnSync } from "node:child_process"
import { fileURLToPath } from "node:url"

export const root = fileURLToPath(new URL("../..", import.meta.url))

const [major, minor] = String(spawnSync("node", ["--version"]).stdout)
  .slice(1)
  .split(".")
  .map(Number)

/** The command that runs a script on each runtime. Node is left out where it is too old for the stack. */
export const runtimes = {
  ...((major > 22 || (major === 22 && minor >= 19)) && { node: ["node", "--no-warnings"] }),
  bun: [`${root}node_modules/.bin/bun`],
  deno: [`${root}node_modules/.bin/deno`, "run", "-A"]
}

/** The runtime that is running this test. */
export const current = process.versions.bun ? "bun" : process.versions.deno ? "deno" : "node"

/** Starts a command. `output` grows as it prints, and `exited` gives `{ code, stdout, stderr }`. */
export const launch = ([command, ...args], { env, cwd = root } = {}) => {
  // A child of `node --test` would otherwise take itself for one of its workers.
  const { NODE_TEST_CONTEXT: _context, ...inherited } = process.env
  const child = spawn(command, args, { cwd, env: { ...inherited, NO_COLOR: "1", ...env } })
  const output = { stdout: "", stderr: "" }
  for (const name of ["stdout", "stderr"]) child[name].setEncoding("utf8").on("data", (text) => (output[name] += text))
  const exited = new Promise((resolve, reject) => {
    child.on("error", reject).on("close", (code) => resolve({ code, ...output }))
  })
  return { child, output, exited }
}

/** Runs a script to its end: `run("bun", ["src/cli/main.ts", "--help"])`. */
export const run = (runtime, args, options) => launch([...runtimes[runtime], ...args], options).exited
