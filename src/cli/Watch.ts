/** Runs this command again on every save. Each run is a new process, because a module cannot be loaded twice. */
import { type ChildProcess, spawn } from "node:child_process"
import * as Fs from "node:fs"
import { join } from "node:path"
import type { Result } from "./Command.ts"
import * as Output from "./Output.ts"

const settleMs = 50
const isIgnored = (name: string) => name.startsWith(".") || name === "node_modules"

export const watch = (): Promise<Result> => {
  const runtimeFlags = process.versions["deno"] ? ["run", "-A"] : process.execArgv
  const args = [...runtimeFlags, ...process.argv.slice(1).filter((word) => word !== "--watch")]
  const watchers = new Map<string, Fs.FSWatcher>()
  let child: ChildProcess | undefined
  let timer: NodeJS.Timeout | undefined

  // Folder by folder, because a recursive watcher would also take in node_modules.
  const follow = (folder: string) => {
    watchers.get(folder)?.close()
    const watcher = Fs.watch(folder, (_event, name) => {
      if (!name || isIgnored(name)) return
      if (Fs.statSync(join(folder, name), { throwIfNoEntry: false })?.isDirectory()) follow(join(folder, name))
      // A log that the app or the shell writes must not start the next run.
      else if (!/\.([cm]?[jt]sx?|json|sql|html)$/.test(name)) return
      clearTimeout(timer)
      timer = setTimeout(run, settleMs)
    })
    watchers.set(
      folder,
      watcher.on("error", () => watcher.close())
    )
    for (const item of Fs.readdirSync(folder, { withFileTypes: true })) {
      if (item.isDirectory() && !isIgnored(item.name)) follow(join(folder, item.name))
    }
  }
  const run = () => {
    child?.removeAllListeners("exit").kill()
    child = spawn(process.execPath, args, { stdio: "inherit" }).on("exit", () =>
      Output.warn("\nWaiting for a change…\n")
    )
  }
  follow(".")
  run()
  return new Promise((resolve) => {
    const stop = () => {
      child?.kill()
      resolve({ json: undefined, text: "" })
    }
    process.once("SIGINT", stop).once("SIGTERM", stop)
  })
}
