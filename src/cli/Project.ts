/** The user's configuration and store, each loaded only when a command asks for it. */
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { existsSync, statSync } from "node:fs"
import { resolve } from "node:path"
import { pathToFileURL } from "node:url"
import type { Cassette } from "../cassette/Cassette.ts"
import * as Redaction from "../redaction/Redaction.ts"
import * as Corpus from "../stores/Corpus.ts"
import * as Globals from "../seams/globals/Globals.ts"
import type { CassetteStore } from "../stores/CassetteStore.ts"
import * as FileStore from "../stores/FileStore.ts"
import * as Lookup from "../stores/Lookup.ts"
import { UsageError } from "./Command.ts"
import type { CassetteConfig } from "./Config.ts"
import * as Output from "./Output.ts"

export const configNames: ReadonlyArray<string> = ["ts", "mts", "js", "mjs"].map((end) => `cassette.config.${end}`)

export const isFile = (path: string): boolean => existsSync(path) && !statSync(path).isDirectory()

/** What a look-up found, or a file, whose `location` is its path. */
export interface Found extends Omit<Lookup.Found, "source"> {
  readonly source: Lookup.Found["source"] | "file"
}

export const inFile = (file: string, cassette: Cassette): Found => ({
  cassette,
  source: "file",
  location: file,
  notes: [],
  replace: (next) => Effect.promise(() => Corpus.write(file, next))
})

type FindOptions = Pick<Lookup.Options, "edited" | "fresh">

type Flags = Partial<Record<"config" | "key" | "date" | "hour", string>>

export class Project {
  readonly configFile: string | undefined
  readonly #flags: Flags
  readonly store: Layer.Layer<CassetteStore, unknown> = Layer.unwrap(
    Effect.promise(async () => (await this.settings()).store ?? FileStore.layer())
  )

  constructor(flags: Flags) {
    this.configFile = flags.config ?? configNames.find(isFile)
    this.#flags = flags
  }

  /** For a command that needs the app. */
  async config(): Promise<CassetteConfig> {
    const file = this.configFile
    if (file === undefined || !isFile(file)) {
      throw new UsageError(`There is no ${file ?? configNames[0]}. Run \`cassette init\`, or pass --config FILE.`)
    }
    // First, so that a `fetch` which the app saves at import is fenced too.
    Globals.fenceForGood()
    const { default: config } = await import(pathToFileURL(resolve(file)).href).catch((error) => {
      if (error?.code !== "ERR_MODULE_NOT_FOUND") throw error
      throw new UsageError(`${file} cannot be loaded. Check its imports: ${error.message.split("\n")[0]}`)
    })
    const hasReplayer = typeof config?.replayer?.replay === "function"
    const problem = hasReplayer
      ? Redaction.problem(config.redact ?? {})
      : "It needs `export default defineConfig({ replayer })`."
    if (problem) throw new UsageError(`${file}: ${problem}`)
    return config
  }

  /** For a command that also works without a configuration. */
  async settings(): Promise<Partial<CassetteConfig>> {
    return this.configFile === undefined ? {} : this.config()
  }

  async corpus(): Promise<string> {
    return (await this.settings()).corpus ?? Corpus.defaultFolder
  }

  async release(): Promise<string | undefined> {
    return (await this.settings()).release ?? (process.env["CASSETTE_RELEASE"] || undefined)
  }

  /** The live layer, if the configuration allows it. */
  async live(): Promise<Layer.Layer<never, unknown>> {
    const { live, allowLive } = await this.config()
    if (live && allowLive === true) return live
    throw new UsageError(
      `--live reaches real services. It needs \`live\` and \`allowLive: true\` in ${this.configFile}.`
    )
  }

  /** Builds the store, runs `effect`, and closes the store. */
  withStore<A, E>(effect: Effect.Effect<A, E, CassetteStore>): Promise<A> {
    return Effect.runPromise(Effect.provide(effect, this.store))
  }

  /** A file, or else an id, a prefix of one or `latest` in the store. Rejects with `Refused` if it is unreadable. */
  async find(reference: string): Promise<Cassette> {
    return (await this.locate(reference)).cassette
  }

  /** The same, and where it is. */
  locate(reference: string, extra?: FindOptions): Promise<Found> {
    return this.withFound(reference, async (found) => found, extra)
  }

  /** The store stays open for `use`, which may replace what was found. */
  async withFound<A>(reference: string, use: (found: Found) => Promise<A>, extra?: FindOptions): Promise<A> {
    if (isFile(reference)) return use(inFile(reference, await Corpus.read(reference, extra)))
    // Here, or the look-up would report a broken configuration as a store that is down.
    await this.settings()
    const { key, date, hour } = this.#flags
    const options = { store: this.store, key, date, hour: hour === undefined ? hour : Number(hour), ...extra }
    return Lookup.find(reference, options).pipe(
      Effect.catchTag("LookupError", (error) => Effect.fail(explain(reference, error))),
      Effect.tap(({ notes }) => Effect.sync(() => notes.forEach(Output.warn))),
      Effect.flatMap((found) => Effect.promise(() => use(found))),
      Effect.scoped,
      Effect.runPromise
    )
  }
}

/** An id that never existed is a slip, and gets one line. */
const explain = (reference: string, error: Lookup.LookupError) => {
  if (error.reason === "invalid" || error.reason === "ambiguous") return error
  const [verdict, ...steps] = error.message.split(/\n */)
  if (/[/\\]|\.(json|gz)$/.test(reference)) steps.unshift("file: there is none at that path")
  return new UsageError(
    error.reason === "missing"
      ? `${verdict} See \`cassette list\`. (${steps.join("; ")})`
      : [verdict, ...steps].join("\n  ")
  )
}
