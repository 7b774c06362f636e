/** Keeps a folder within its limits. Between scans it counts its own writes, so a write costs the same in any folder. */
import * as Fs from "node:fs/promises"
import * as Path from "node:path"
import { removalLog, removalsKept } from "./Backend.ts"
import * as Files from "./Files.ts"
import * as Key from "./Key.ts"

export interface Limits {
  readonly count: number
  readonly bytes: number
  readonly age: number
}

const minute = 60_000

/** Its methods must be called one at a time. */
export class Retention {
  readonly #dir: string
  readonly #limits: Limits
  /** Oldest first. */
  #sizes = new Map<string, number>()
  #bytes = 0
  #writesSinceScan = 0
  #scannedAt = 0
  #last: string | undefined

  constructor(dir: string, limits: Limits) {
    this.#dir = dir
    this.#limits = limits
  }

  async add(name: string, size: number): Promise<void> {
    this.#last = name
    this.#bytes += size - (this.#sizes.get(name) ?? 0)
    this.#sizes.set(name, size)
    const isStale = ++this.#writesSinceScan > 10 + this.#sizes.size / 10 || Date.now() - this.#scannedAt > minute
    if (isStale) await this.#scan()
    await this.#trim()
  }

  /** Catches up with other writers. A process that only read deletes nothing. */
  async close(): Promise<void> {
    if (this.#last === undefined) return
    await this.#scan()
    await this.#trim()
  }

  #stat(name: string) {
    return Fs.stat(Path.join(this.#dir, name)).catch(Files.ifMissing)
  }

  async #scan() {
    const entries = (await Fs.readdir(this.#dir, { withFileTypes: true }).catch(Files.ifMissing)) ?? []
    const names = entries.filter((entry) => entry.isFile()).map((entry) => entry.name)
    const known = this.#sizes
    this.#sizes = new Map()
    this.#bytes = this.#writesSinceScan = 0
    this.#scannedAt = Date.now()
    for (const name of Key.newestFirst(names.filter(Key.is)).reverse()) {
      const size = known.get(name) ?? (this.#limits.bytes === Infinity ? 0 : ((await this.#stat(name))?.size ?? 0))
      this.#sizes.set(name, size)
      this.#bytes += size
    }
    for (const name of names.filter(Files.isTemporary)) {
      // A younger one may belong to a writer that is still alive.
      const isAbandoned = Date.now() - ((await this.#stat(name))?.mtimeMs ?? Infinity) > 10 * minute
      if (isAbandoned) await Fs.rm(Path.join(this.#dir, name), { force: true })
    }
    if (((await this.#stat(removalLog))?.size ?? 0) > removalsKept * 200) {
      const log = Path.join(this.#dir, removalLog)
      const kept = Key.newestFirst((await Fs.readFile(log, "utf8")).split("\n")).slice(0, removalsKept)
      await Files.writeAtomic(log, `${kept.join("\n")}\n`)
    }
  }

  async #trim() {
    const { count, bytes, age } = this.#limits
    let removed = ""
    for (const [name, size] of this.#sizes) {
      // Its pointer is about to be logged.
      if (name === this.#last) continue
      if (this.#sizes.size <= count && this.#bytes <= bytes && Date.now() - Key.time(name) <= age) break
      this.#sizes.delete(name)
      this.#bytes -= size
      await Fs.unlink(Path.join(this.#dir, name)).then(() => (removed += `${name}\n`), Files.ifMissing)
    }
    if (removed) await Fs.appendFile(Path.join(this.#dir, removalLog), removed, { mode: 0o600 })
  }
}
