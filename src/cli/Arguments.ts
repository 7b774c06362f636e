/** From the words of a command line to a command and its input. Only the command that is asked for is loaded. */
import { parseArgs } from "node:util"
import { type Command, type Flags, type Result, UsageError } from "./Command.ts"
import { table } from "./Layout.ts"
import { version } from "./Version.ts"

const commands: Record<string, string> = {
  replay: "Run a cassette through today's code, offline",
  list: "List the stored cassettes, newest first",
  show: "Print a cassette's input, calls and outcome",
  diff: "Compare two cassettes",
  view: "Write a cassette as one HTML page",
  test: "Turn a cassette into a regression test",
  update: "Accept a fix: pin what today's code does",
  verify: "Replay every cassette in a folder",
  init: "Write the configuration file",
  fetch: "Copy a cassette from the store to a file",
  prune: "Delete old cassettes from the store",
  scan: "Look for secrets in cassettes",
  redact: "Apply today's redaction rules to cassettes",
  import: "Convert another tool's recording to a cassette",
  export: "Convert a cassette for another tool",
  stale: "Find old recordings in test cassettes",
  lock: "Protect a test cassette's entries from being recorded again",
  unlock: "Let locked entries be recorded again"
}

const common: Flags = {
  config: { value: "FILE", help: "The configuration (default: cassette.config.ts)" },
  json: { help: "Print one JSON value on stdout, and all else on stderr" },
  help: { help: "Print this help" }
}

const lookup: Flags = {
  key: { value: "KEY", help: "Find the cassette by the key in its log line" },
  date: { value: "DAY", help: "Search this day of the store, such as 2027-01-31 (UTC)" },
  hour: { value: "HOUR", help: "With --date: search only this hour" }
}

const takesValue = (flag: Flags[string]) => flag.value !== undefined || flag.choices !== undefined

// Not strict, because each runtime words the parser's own errors differently.
const tokenize = (args: Array<string>, flags: Flags) => {
  const options = Object.entries(flags).map(([name, flag]) => [
    name,
    { type: takesValue(flag) ? "string" : "boolean", ...(name === "help" && { short: "h" }) }
  ])
  return parseArgs({ args, options: Object.fromEntries(options), strict: false, tokens: true }).tokens
}

const describe = (flags: Flags) =>
  table(
    Object.entries(flags).map(([name, flag]) => [
      `--${name} ${flag.choices?.join("|") ?? flag.value ?? ""}`,
      flag.help
    ]),
    "  "
  )

const help = (about: string, usage: string, sections: Record<string, string>) => {
  const text = [about, `Usage: cassette ${usage}`, ...Object.entries(sections).map((pair) => pair.join(":\n"))].join(
    "\n\n"
  )
  return { json: { help: text }, text }
}

export type Parsed =
  | Result
  | { readonly command: Command; readonly args: Array<string>; readonly flags: Record<string, any> }

export const parse = async (words: Array<string>): Promise<Parsed> => {
  const name = tokenize(words, common).find((token) => token.kind === "positional")?.value
  if (name === undefined) {
    const known = { ...common, version: { help: "Print the version" } }
    if (read(words, known, "cassette --help").flags["version"]) return { json: { version: version() }, text: version() }
    return help("Turn a production failure into a test.", "COMMAND [flags]", {
      Commands: table(Object.entries(commands), "  "),
      Flags: describe(known),
      Example: "  cassette replay latest"
    })
  }
  if (name === "help") return parse([...words.toSpliced(words.indexOf(name), 1), "--help"])
  if (!Object.hasOwn(commands, name)) throw new UsageError(`There is no command "${name}". See \`cassette --help\`.`)

  const file = new URL(`commands/${name}${import.meta.url.slice(import.meta.url.lastIndexOf("."))}`, import.meta.url)
  const command: Command = (await import(file.href)).default
  const known = { ...command.flags, ...(command.args?.includes("ID") && lookup), ...common }
  const { flags, positionals } = read(words, known, `cassette ${name} --help`)
  const usage = [name, command.args].filter(Boolean).join(" ")
  if (flags["help"]) {
    return help(`${commands[name]}.`, `${usage} [flags]`, { Flags: describe(known), Example: `  ${command.example}` })
  }
  const args = positionals.slice(1)
  const slots = command.args?.split(" ") ?? []
  const most = command.args?.includes("...") ? Infinity : slots.length
  if (args.length < slots.filter((slot) => !slot.startsWith("[")).length || args.length > most) {
    throw new UsageError(`Use it as \`cassette ${usage}\`, such as \`${command.example}\`.`)
  }
  return { command, args, flags }
}

const read = (words: Array<string>, known: Flags, helpCommand: string) => {
  const flags: Record<string, any> = {}
  const positionals: Array<string> = []
  for (const token of tokenize(words, known)) {
    if (token.kind === "positional") positionals.push(token.value)
    if (token.kind !== "option") continue
    const { name, rawName, value, inlineValue } = token
    const refuse = (problem: string) => new UsageError(`${rawName} ${problem}. See \`${helpCommand}\`.`)
    if (!Object.hasOwn(known, name)) throw refuse("is not a flag here")
    const flag = known[name]!
    if (!takesValue(flag) && value !== undefined) throw refuse("takes no value")
    if (takesValue(flag) && (!value || (!inlineValue && value.startsWith("--")))) throw refuse("needs a value")
    if (flag.choices && !flag.choices.includes(value!)) throw refuse(`must be one of ${flag.choices.join(", ")}`)
    flags[name] = flag.multiple ? [...(flags[name] ?? []), value] : (value ?? true)
  }
  return { flags, positionals }
}
