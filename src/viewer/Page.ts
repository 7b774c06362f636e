/** A cassette as one HTML page, with no script and nothing to load. */
import * as Cassette from "../cassette/Cassette.ts"
import * as Json from "../cassette/Json.ts"
import * as Summary from "../cassette/Summary.ts"
import * as Format from "../replayer/Format.ts"
import type { Difference, Report } from "../replayer/Report.ts"
import { type Child, fields, h, Html, record, value } from "./Html.ts"
import { css } from "./Style.ts"

const policy = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"

const millis = (time: number) => (time >= 1000 ? `${(time / 1000).toFixed(2)} s` : `${time.toFixed(1)} ms`)
const tag = (label: Child, tone = "") => h`<span class="tag ${tone}">${label}</span>`
const statusTag = (status: number) => tag(status, status >= 500 ? "bad" : status >= 400 ? "warn" : "good")

const section = (title: string, about: Child, content: Child, open = false) =>
  [content].flat().some(Boolean) &&
  h`<details${open && h` open`}><summary><h2>${title}</h2><small>${about}</small></summary>${content}</details>\n`

const difference = (found: Difference, link?: Child) =>
  h`<div class="difference"><p>${found.message} ${link}</p>${fields([
    ["recorded", value(found.expected)],
    ["replayed", value(found.actual)]
  ])}</div>`

const verdict = (report: Report) => {
  const link = report.differences[0]?.entry !== undefined && h`<a href="#first-difference">Go to the call</a>`
  const content = [
    report.reason !== undefined && h`<p>${report.reason}</p>`,
    report.verdict === "reproduced" && h`<p>Today's code makes the same calls and has the same outcome.</p>`,
    Format.telling(report).map((found, index) => difference(found, index === 0 && link)),
    report.warnings.map((warning) => h`<p><i>${warning}</i></p>`)
  ]
  return section("Replay", tag(report.verdict, report.verdict === "reproduced" ? "good" : "bad"), content, true)
}

interface Row {
  readonly start: number
  readonly duration?: number | undefined
  readonly kind: string
  readonly tone: string
  readonly title: Child
  readonly content: Child
  readonly isFirst?: boolean
}

const sources = { acknowledged: "acknowledged", user: "given by hand", live: "answered live", import: "imported" }

const call = (entry: Cassette.Entry, differences: ReadonlyArray<Difference> = [], first?: Difference): Row => {
  const { seam, args, stream, source, times } = entry
  const failure = entry.error ?? entry.defect ?? stream?.end?.error ?? stream?.end?.defect
  const status = seam === "http" && Json.isObject(entry.value) && entry.value["status"]
  const isFirst = first !== undefined && differences.includes(first)
  const marks = [
    differences.length > 0 &&
      tag(isFirst ? "first difference" : differences[0]!.kind === "unplayed" ? "not played" : "differs", "bad"),
    source && tag(`not recorded: ${sources[source]}`, "warn"),
    failure !== undefined && tag("failed", "bad"),
    entry.interrupted && tag("interrupted", entry.ambient ? "" : "warn"),
    !Cassette.isAnswered(entry) && !stream && tag("no answer", "warn"),
    typeof status === "number" && statusTag(status),
    times !== undefined && tag(`${times} times`)
  ]
  const last = stream?.end?.at ?? stream?.chunks?.at(-1)?.at ?? 0
  return {
    start: entry.start,
    duration: Math.max(entry.duration ?? 0, last - entry.start),
    kind: seam,
    tone: failure !== undefined ? "bad" : /^(sql|http|cache|queue|mail)$/.test(seam) ? seam : "",
    title: [marks, Summary.excerpt(Summary.call(entry).slice(seam.length + 1)).replace(/^(request|execute) /, "")],
    content: fields([
      ["difference", differences.length > 0 && differences.map((found) => difference(found))],
      ["call", h`<code>${seam}.${entry.op} at ${millis(entry.start)}</code>`],
      ["sent", value(args)],
      ["answer", value(entry.value)],
      [Json.isArray(stream?.data) ? "items" : "body", value(stream?.data)],
      ["error", value(failure)]
    ]),
    isFirst
  }
}

const log = ({ at, name, value: logged }: Cassette.Note): Row => ({
  start: at,
  kind: name,
  tone: /error|fatal/i.test(name) ? "log bad" : /warn/i.test(name) ? "log warn" : "log",
  title: Summary.excerpt(
    [logged]
      .flat()
      .map((part) => (typeof part === "string" ? part : Summary.value(part)))
      .join(" ")
  ),
  content: fields([["logged", value(logged)]])
})

const waterfall = (rows: ReadonlyArray<Row>, duration: number) => {
  const total = rows.reduce((end, row) => Math.max(end, row.start + (row.duration ?? 0)), duration) || 1
  const share = (time = 0) => ((100 * Math.max(time, 0)) / total).toFixed(2)
  return rows
    .toSorted((a, b) => a.start - b.start)
    .map(
      (row) => h`<details class="row ${row.tone}"${row.isFirst && h` id="first-difference" open`}><summary>
${tag(row.kind)}<code>${row.title}</code>
<span class="track"><b style="margin-left:${share(row.start)}%;width:${share(row.duration)}%"></b></span>
<small>${row.duration !== undefined && millis(row.duration)}</small></summary>${row.content}</details>\n`
    )
}

const inputOf = ({ input }: Cassette.Cassette) => {
  if (input.kind !== "request") return section("Input", input.name, value(input.value))
  const { method, url, params, headers, body } = input
  return section(
    "Request",
    `${method} ${Summary.excerpt(url)}`,
    record({ url, params, headers, body: body?.data } as {})
  )
}

const noteTitles = { validated: "Validated values", variable: "Variables", annotation: "Annotations" }

/** With a `report`, the page also shows how a replay of the cassette went. */
export const render = (cassette: Cassette.Cassette, report?: Report): string => {
  const { ledger, boot, notes, omitted, redactions, outcome, release, traceId, parent } = cassette
  const byEntry = Map.groupBy(report?.differences ?? [], ({ entry }) => entry)
  const calls = ledger.map((entry, index) => call(entry, byEntry.get(index), report?.differences[0]))
  const logs = notes.filter(({ kind }) => kind === "log").map(log)
  const facts = [cassette.id, cassette.recordedAt, millis(cassette.duration), cassette.runtime]
  const links = Object.entries({ release, trace: traceId, "queued by": parent }).filter(([, id]) => id)
  const sections = [
    report && verdict(report),
    section("Error", "", value(outcome.error), true),
    inputOf(cassette),
    section(
      "Timeline",
      `calls: ${calls.length}, logs: ${logs.length}`,
      waterfall([...calls, ...logs], cassette.duration),
      true
    ),
    section("Response", outcome.response?.status, outcome.response && record(outcome.response)),
    section("Result", "", value(outcome.value)),
    Object.entries(noteTitles).map(([kind, title]) => {
      const found = notes.filter((note) => note.kind === kind)
      const names = Summary.excerpt(found.map(({ name }) => name).join(", "))
      return section(title, names, fields(found.map((note) => [note.name, value(note.value)])))
    }),
    section(
      "Left out",
      omitted.some(({ fatal }) => fatal) && tag("cannot be replayed", "bad"),
      omitted.map((omission) => h`<p>${Summary.omission(omission)} ${omission.fix}</p>`),
      true
    ),
    section(
      "Redacted",
      `places: ${redactions.length}`,
      fields(redactions.map(({ at, by, rule, as }) => [at, `${as ?? "stand-in"}, by ${by}: ${rule}`]))
    ),
    section(
      "Boot",
      `calls: ${boot.length}`,
      waterfall(
        boot.map((entry) => call(entry)),
        0
      )
    )
  ]
  const route = Summary.excerpt(Summary.route(cassette))
  const badge = outcome.response ? statusTag(outcome.response.status) : "error" in outcome && tag("failed", "bad")
  return h`<!doctype html>
<html lang="en"><meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width"><title>${route} · ${cassette.id}</title><style>${new Html(css)}</style>
<header><h1>${route} ${badge}</h1>${[...facts, ...links.map((link) => link.join(" "))].map((fact) => h`<small>${fact}</small>`)}</header>
<main>${sections}</main></html>
`.markup
}
