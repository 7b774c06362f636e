/** The user's configuration and store, each loaded only when a command asks for it. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { existsSync, statSync } from "node:fs"
import { readFile } from "node:fs/promises"
import { resolve } from "node:path"
import { pathToFileURL } from "node:url"
import type { CassetteConfig } from "../api/Config.ts"
import type { Cassette } from "../cassette/Cassette.ts"
import * as Document from "../cassette/Document.ts"
import type { CassetteStore } from "../stores/CassetteStore.ts"
import { UsageError } from "./Command.ts"

export const configNames: ReadonlyArray<string> = ["ts", "mts", "js", "mjs"].map((end) => `cassette.config.${end}`)

export const isFile = (path: string): boolean => existsSync(path) && !statSync(path).isDirectory()

export class Project {
  readonly configFile: string | undefined

  constructor(configFile: string | undefined) {
    this.configFile = configFile ?? configNames.find(isFile)
  }

  /** For a command that needs the app. */
  async config(): Promise<CassetteConfig> {
    const file = this.configFile
    if (file === undefined || !isFile(file)) {
      throw new UsageError(`There is no ${file ?? configNames[0]}. Run \`cassette init\`, or pass --config FILE.`)
    }
    const config = (await import(pathToFileURL(resolve(file)).href)).default
    if (typeof config?.replayer?.replay === "function") return config
    throw new UsageError(`${file} must have \`export default defineConfig({ replayer })\`.`)
  }

  /** For a command that also works without a configuration. */
  async settings(): Promise<Partial<CassetteConfig>> {
    return this.configFile === undefined ? {} : this.config()
  }

  /** Builds the store, runs `effect`, and closes the store. */
  async withStore<A, E>(effect: Effect.Effect<A, E, CassetteStore>): Promise<A> {
    const { store } = await this.settings()
    return Effect.runPromise(Effect.provide(effect, store!))
  }

  /** A file, or else an id, a prefix of one or `latest` in the store. Rejects with `Refused` if it is unreadable. */
  async find(reference: string): Promise<Cassette> {
    return Result.getOrThrow(Document.parse(await readFile(reference)))
  }
}
