/** The parts of a cassette, for a terminal. */
import * as Body from "../cassette/Body.ts"
import type { Cassette, Entry, Headers } from "../cassette/Cassette.ts"
import * as Json from "../cassette/Json.ts"
import * as Summary from "../cassette/Summary.ts"
import * as Head from "../kernel/Head.ts"
import * as Format from "../replayer/Format.ts"
import { table } from "./Layout.ts"

/** Shortens a body, a row or a log line. */
type Cut = (text: string) => string

const millis = (value: number) => `${value.toFixed(1)} ms`
const lines = (...parts: ReadonlyArray<string | false | undefined>) => parts.filter(Boolean).join("\n")
const headers = (all: Headers) => Head.toHeaders(all).map((pair) => pair.join(": "))
const data = (json: Json.Json) => (Body.is(json) && "text" in json ? json.text : Summary.value(json))

const answer = (entry: Entry, cut: Cut) => {
  const { value, stream, source } = entry
  const failure = "error" in entry ? entry.error : entry.defect
  const result =
    failure !== undefined
      ? `failed: ${Summary.error(failure)}`
      : value !== undefined
        ? Summary.value(value)
        : "no answer"
  const text = [result, stream && data(stream.data)].flatMap((part) =>
    part && part !== "undefined" ? `→ ${cut(part)}` : []
  )
  return lines(...text, source && `not from production: ${source}`)
}

// Clock readings and timers that never fired would drown the calls.
const timeline = (entries: ReadonlyArray<Entry>, cut: Cut) =>
  entries
    .filter(({ seam, ambient }) => seam !== "clock" || !ambient)
    .map((entry) => {
      const times = `${millis(entry.start).padStart(10)} ${`+${millis(entry.duration ?? 0)}`.padStart(11)}  `
      const body = Json.isObject(entry.args) ? entry.args["body"] : undefined
      const details = lines(body !== undefined && `← ${cut(data(body))}`, answer(entry, cut))
      return lines(times + Format.call(entry, cut), details && Format.indent(details, " ".repeat(26)))
    })
    .join("\n")

interface Section {
  /** Its fields of the cassette. */
  readonly fields: ReadonlyArray<keyof Cassette>
  text(cassette: Cassette, cut: Cut): string
}

export const sections = {
  request: {
    fields: ["input"],
    text: ({ input }, cut) =>
      input.kind === "request"
        ? lines(`${input.method} ${input.url}`, ...headers(input.headers), input.body && cut(data(input.body.data)))
        : lines(`${input.kind} ${input.name}`, "value" in input && cut(Summary.value(input.value)))
  },
  boot: { fields: ["boot"], text: ({ boot }, cut) => timeline(boot, cut) },
  calls: { fields: ["ledger"], text: ({ ledger }, cut) => timeline(ledger, cut) },
  logs: {
    fields: ["notes"],
    text: ({ notes }, cut) =>
      table(notes.map(({ at, kind, name, value }) => [millis(at), kind, name, cut(Summary.value(value))]))
  },
  response: {
    fields: ["outcome"],
    text: ({ outcome: { response, value } }, cut) => {
      if (!response) return value === undefined ? "" : cut(Summary.value(value))
      const body = Body.encode(Body.decompress(Body.decode(response.body), response.headers["content-encoding"]))
      return lines(`${response.status}`, ...headers(response.headers), cut(data(body)))
    }
  },
  error: { fields: ["outcome"], text: ({ outcome }) => Format.stack(outcome.error) },
  redactions: {
    fields: ["redactions", "omitted"],
    text: ({ redactions, omitted }) =>
      lines(table(redactions.map(({ at, by, rule }) => [at, `by ${by}`, rule])), ...omitted.map(Summary.omission))
  }
} satisfies Record<string, Section>
