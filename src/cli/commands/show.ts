import * as Summary from "../../cassette/Summary.ts"
import * as Format from "../../replayer/Format.ts"
import * as Command from "../Command.ts"
import * as Layout from "../Layout.ts"
import { sections } from "../Sections.ts"

type Name = keyof typeof sections
const names = Object.keys(sections) as Array<Name>

/** In JSON, an excerpt is the start of each long text and of each long list of rows. */
const shorten = (key: string, value: unknown) => {
  if (typeof value === "string") return key === "sql" || key === "stack" ? value : Summary.excerpt(value)
  const isLong = (key === "value" || key === "data") && Array.isArray(value) && value.length > 5
  return isLong ? [...value.slice(0, 5), `… (${value.length} items)`] : value
}

export default Command.make({
  args: "ID-OR-FILE",
  flags: {
    section: { choices: names, help: "Only this part" },
    "include-bodies": { help: "Whole bodies and rows, instead of excerpts" }
  },
  example: "cassette show latest --section calls",
  async run({ args, flags: { section, "include-bodies": whole }, project }) {
    const cassette = await project.find(args[0]!)
    const { id, recordedAt, duration, runtime, release, traceId, parent } = cassette
    const cut = (text: string) => (whole ? text : Summary.excerpt(text))
    const part = section
      ? Object.fromEntries(sections[section].fields.map((field) => [field, cassette[field]]))
      : cassette
    const json = JSON.parse(JSON.stringify(part, whole ? undefined : shorten))
    if (section) return { json, text: sections[section].text(cassette, cut) }

    const facts = Object.entries({
      recorded: recordedAt,
      took: `${duration} ms`,
      runtime,
      release,
      trace: traceId,
      parent
    })
    const head = `${Summary.route(cassette)} (${id}) → ${Summary.status(cassette)}`
    const parts = names.flatMap((name) => {
      const text = sections[name].text(cassette, cut)
      return text ? `${name.toUpperCase()}\n${Format.indent(text, "  ")}` : []
    })
    const about = Layout.table(
      facts.filter((fact): fact is [string, string] => fact[1] !== undefined),
      "  "
    )
    return { json, text: [`${head}\n${about}`, ...parts].join("\n\n") }
  }
})
