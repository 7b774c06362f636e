/** Another tool's recording as a test cassette. */
import { Buffer } from "node:buffer"
import { createHash } from "node:crypto"
import * as Cassette from "../cassette/Cassette.ts"
import { maxBytes, Refused, stringify } from "../cassette/Document.ts"
import * as Json from "../cassette/Json.ts"
import * as Summary from "../cassette/Summary.ts"
import * as Stock from "../kernel/Stock.ts"
import * as Redaction from "../redaction/Redaction.ts"
import * as Uploads from "../seams/http/Uploads.ts"
import * as Exchange from "./Exchange.ts"
import * as Har from "./Har.ts"
import * as Source from "./Source.ts"
import * as Vcr from "./Vcr.ts"

const tooLarge = "The entries hold more than 32 MiB, the limit for a cassette."
const maxUnusable = 10_000

const why = (cause: unknown) => Summary.excerpt((cause as Error).message.replace(/\s+/g, " "))

const at = (data: unknown, ...path: Array<string>) =>
  path.reduce((parent, key) => (Json.isObject(parent) ? parent[key] : undefined), data)

/** Without its query and credentials, which may be secret. */
const nameOf = (item: unknown, index: number) => {
  const [method, url, uri] = ["method", "url", "uri"].map((key) => at(item, "request", key))
  const address = URL.parse([url, uri].find((text) => typeof text === "string") ?? "")
  if (typeof method !== "string" || !address) return `entry ${index + 1}`
  const place = address.host ? address.origin + address.pathname : address.protocol
  return `entry ${index + 1} (${Summary.excerpt(`${method.toUpperCase()} ${place}`)})`
}

/** `fetch` takes no credentials in a URL. They go last, as redaction must see them to find their echoes. */
const withoutUserinfo = (entry: Cassette.Entry): Cassette.Entry => {
  const args = entry.args as Json.JsonObject
  const url = args["url"]
  return typeof url === "string" ? { ...entry, args: { ...args, url: url.replace(/^(\w+:\/\/)[^/]*@/, "$1") } } : entry
}

/** The cassette is redacted, and its `omitted` names each entry that was skipped or is incomplete. Throws `Refused`. */
export const read = (file: Uint8Array, name: string, rules: Redaction.Rules = {}): Cassette.Cassette => {
  const data = Source.parse(file)
  const har = at(data, "log", "entries")
  const items = har ?? at(data, "http_interactions") ?? at(data, "interactions") ?? data
  if (!Json.isArray(items)) return Source.refuse("The file is neither HAR nor a cassette of VCR, vcrpy or php-vcr.")
  const entries: Array<Cassette.Entry> = []
  const omitted: Array<Cassette.Omission> = []
  let size = 0
  for (const [index, item] of items.entries()) {
    try {
      const exchange = (har ? Har : Vcr).read(item)
      const entry = Exchange.toEntry(exchange)
      size += JSON.stringify(entry).length
      entries.push(entry)
      if (exchange.lacks) {
        omitted.push({ what: `The ${exchange.lacks} of ${nameOf(item, index)}`, why: "the other tool did not save it" })
      }
    } catch (cause) {
      if (cause instanceof Refused) throw cause
      omitted.push({ what: nameOf(item, index).replace("entry", "Entry"), why: why(cause) })
    }
    if (size > maxBytes) Source.refuse(tooLarge)
    if (index - entries.length >= maxUnusable) Source.refuse(`More than ${maxUnusable} entries cannot be imported.`)
  }
  const [first] = omitted
  if (first && entries.length === 0)
    Source.refuse(`No entry can be imported. ${first.what} fails, because ${first.why}.`)
  // HAR leaves it to the reader to sort the entries.
  const isDated = entries.every((entry) => entry.recordedAt)
  if (har && isDated) entries.sort((a, b) => Date.parse(a.recordedAt!) - Date.parse(b.recordedAt!))
  const cassette: Cassette.Cassette = {
    format: Cassette.format,
    id: createHash("sha256").update(file).digest("hex").slice(0, 16),
    recordedAt: entries[0]?.recordedAt ?? new Date().toISOString(),
    duration: 0,
    runtime: Stock.runtime,
    input: { kind: "test", name },
    outcome: {},
    ledger: Uploads.withhold(entries).entries.map((entry, index) => ({ ...entry, order: index + 1 })),
    boot: [],
    notes: [],
    omitted,
    redactions: []
  }
  const redacted = Redaction.redact(cassette, rules, process.env)
  const safe = { ...redacted, ledger: redacted.ledger.map(withoutUserinfo) }
  return Buffer.byteLength(stringify(safe)) > maxBytes ? Source.refuse(tooLarge) : safe
}
