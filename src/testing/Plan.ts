/** Decides, from the options, the environment and the file, what a test replays and what it records. */
import { readFile } from "node:fs/promises"
import * as Path from "node:path"
import { fileURLToPath } from "node:url"
import type { Cassette, Entry } from "../cassette/Cassette.ts"
import * as Document from "../cassette/Document.ts"
import * as JsonPath from "../redaction/JsonPath.ts"
import * as Redaction from "../redaction/Redaction.ts"
import * as Corpus from "../stores/Corpus.ts"
import * as Entries from "./Entries.ts"
import { CassetteError, type Mode, modes, type Options } from "./Options.ts"
import * as Shelf from "./Shelf.ts"

export interface Plan {
  readonly name: string
  readonly file: string
  readonly options: Options
  readonly env: Record<string, string | undefined>
  readonly mode: Exclude<Mode, "once">
  readonly old: Cassette | undefined
  /** In `append`: the old entries that are recorded anew. */
  readonly replaced: ReadonlySet<Entry>
  /** In `append`: whether a new call is one that the user asked to record. */
  readonly wants: (call: Pick<Entry, "seam" | "args">) => boolean
  /** Why an `append` became a `replay`. */
  readonly blocked?: string
}

const oneOf = <A extends string>(source: string, value: string, choices: ReadonlyArray<A>): A => {
  if (choices.includes(value as A)) return value as A
  throw new CassetteError(`${source} is ${JSON.stringify(value)}, but must be one of ${choices.join(", ")}.`)
}

export const stalePolicy = ({ env }: Plan): "warn" | "enforce" | "ignore" =>
  oneOf("CASSETTE_STALE", env["CASSETTE_STALE"] || "warn", ["warn", "enforce", "ignore"])

const fits = (text: string, pattern: string) =>
  new RegExp(`^${pattern.replace(/[^\w*]/g, "\\$&").replace(/\*+/g, ".*")}$`, "s").test(text)

export const isAt = (url: URL | null, hosts: ReadonlyArray<string> = []): boolean =>
  url !== null && hosts.some((host) => fits(url.hostname, host) || fits(url.host, host))

/** Throws when a provider that is about to be called lacks a variable, and names all that are missing. */
export const checkProviders = ({ options, env, name }: Plan, url?: URL | null): void => {
  const lacking = Object.entries(options.providers ?? {})
    .map(([provider, { hosts, requires = [] }]) => ({ provider, hosts, missing: requires.filter((key) => !env[key]) }))
    .filter(({ missing }) => missing.length > 0)
  if (!lacking.some(({ hosts }) => (url === undefined ? !hosts : isAt(url, hosts)))) return
  const list = lacking.map(({ provider, missing }) => `${missing.join(", ")} (for ${provider})`)
  throw new CassetteError(`"${name}" cannot be recorded. These variables are not set: ${list.join("; ")}.`)
}

/** `CASSETTE_RERECORD` lists `all`, `NAME`, `@PROVIDER` or `NAME@PROVIDER`. Gives `true`, or the hosts that it selects. */
const selection = (selectors: string, names: ReadonlyArray<string>, { providers }: Options) => {
  const isNamed = (pattern: string) => pattern === "all" || names.some((name) => fits(name, pattern))
  const list = [selectors, ...selectors.split(",")].map((selector) => selector.trim()).filter(Boolean)
  if (list.some(isNamed)) return true
  return Array.from(new Set(list)).flatMap((selector) => {
    const [, pattern, provider] = /^(.*)@([^@]+)$/s.exec(selector) ?? []
    return provider && isNamed(pattern || "all") ? (providers?.[provider]?.hosts ?? [provider]) : []
  })
}

const pathOf = (path: string | URL) => (typeof path === "string" ? path : fileURLToPath(path))

export const make = async (name: string, options: Options): Promise<Plan> => {
  const env = { ...process.env }
  const given = env["CASSETTE_MODE"]
  const mode = oneOf(given ? "CASSETTE_MODE" : 'The option "mode"', given || (options.mode ?? "once"), modes)
  const problem =
    typeof name === "string" && name ? Redaction.problem(options.redact ?? {}) : "A cassette needs a name."
  if (problem) throw new CassetteError(problem)
  options.match?.ignorePaths?.forEach(JsonPath.parse)

  const file = options.file
    ? pathOf(options.file)
    : Path.join(pathOf(options.dir ?? Corpus.defaultFolder), Shelf.fileName(name))
  const base = { name, file, options, env, old: undefined, replaced: new Set<Entry>(), wants: () => true }
  if (mode === "passthrough") return { ...base, mode }

  const selected = selection(env["CASSETTE_RERECORD"] ?? "", [name, Path.basename(file, ".cassette.json")], options)
  const isWhole = mode === "record" || selected === true
  // A damaged file may be recorded over, unless that could lose a locked entry.
  const old = await Shelf.read(file).catch(async (error) => {
    const isLost = isWhole && error instanceof Document.Refused && !(await readFile(file, "utf8")).includes('"locked"')
    return isLost ? undefined : Promise.reject(error)
  })
  if (old && old.input.kind !== "test") throw new CassetteError(`${file} is not a test's cassette. Use assertReplays.`)
  if (!old && mode === "replay" && !isWhole)
    throw new CassetteError(`There is no cassette at ${file}, and the mode is "replay".`)

  const ledger = old?.ledger ?? []
  const hosts = selected === true ? [] : selected
  const isSelected: Plan["wants"] = (entry) => isWhole || (hosts.length > 0 && isAt(Entries.urlOf(entry), hosts))
  const replaced = new Set(ledger.filter((entry) => !Entries.isLocal(entry.seam) && !entry.locked && isSelected(entry)))
  const mustRecord = !old || isWhole || replaced.size > 0
  if (!mustRecord && mode !== "append") return { ...base, old, mode: "replay" }
  if (!/^(|0|false)$/i.test(env["CI"] ?? "")) {
    const blocked = `Recording is blocked, because the variable CI is set. Record ${file} where it is not, and commit it.`
    if (mustRecord) throw new CassetteError(blocked)
    return { ...base, old, mode: "replay", blocked }
  }
  const keepsNothing = !old || (isWhole && !ledger.some((entry) => entry.locked))
  return {
    ...base,
    ...(mode !== "append" && { wants: isSelected }),
    old,
    replaced,
    mode: keepsNothing ? "record" : "append"
  }
}
