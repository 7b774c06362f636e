/** The entries of a test's cassette: which are its traffic, how old they are, and how a new recording joins them. */
import * as Body from "../cassette/Body.ts"
import type { Answer, Cassette, Entry, Headers } from "../cassette/Cassette.ts"
import * as Codings from "../cassette/Codings.ts"
import * as Json from "../cassette/Json.ts"

/** These never leave the process, so a replay may ask them for whatever its cassette lacks. */
export const isLocal = (seam: string): boolean => ["clock", "random", "crypto", "env"].includes(seam)

export const isTraffic = (entry: Entry): boolean => !isLocal(entry.seam) && !entry.ambient

export const urlOf = ({ seam, args }: Pick<Entry, "seam" | "args">): URL | null =>
  seam === "http" && Json.isObject(args) ? URL.parse(args["url"] as string) : null

/** An entry has a date of its own only when it is not the cassette's. */
export const recordedAt = (cassette: Cassette, entry: Entry): string => entry.recordedAt ?? cassette.recordedAt

export const stale = (cassette: Cassette, maxAge: number, now: number): Array<Entry> =>
  cassette.ledger.filter((entry) => isTraffic(entry) && now - Date.parse(recordedAt(cassette, entry)) > maxAge)

/** Applies `f` to the entry, to each chunk of its stream, and to the stream's end. */
const mapTurns = (entry: Entry, f: <A extends Answer>(turn: A) => A): Entry => {
  const { data, chunks, end } = entry.stream ?? {}
  const stream = data && { data, ...(chunks && { chunks: chunks.map(f) }), ...(end && { end: f(end) }) }
  return { ...f(entry), ...(stream && { stream }) }
}

export const reordered = (entry: Entry, order: (old: number) => number): Entry =>
  mapTurns(entry, (turn) => (turn.order === undefined ? turn : { ...turn, order: order(turn.order) }))

/** Timings differ in every recording, and a test is replayed by order alone. */
export const untimed = ({ duration: _duration, ...entry }: Entry): Entry =>
  mapTurns({ ...entry, start: 0 }, (turn) => ("at" in turn ? { ...turn, at: 0 } : turn))

type Head = { readonly headers: Headers; readonly compressed?: boolean }

const recoded = (
  entry: Entry,
  compressed: boolean,
  code: (bytes: Uint8Array, coding: Codings.Coding) => Uint8Array
) => {
  const head = entry.value as Head | undefined
  const end = entry.stream?.end
  if (entry.seam !== "http" || head?.compressed !== !compressed || !end || !("value" in end)) return entry
  // Only the standard coding of a name, because the name is all that is left to compress it by.
  const [coding] = Codings.named(head.headers["content-encoding"])
  const given = Body.decode(entry.stream!.data as Body.Body)
  const bytes = coding ? code(given, coding) : given
  if (bytes === given) return entry
  const headers = { ...head.headers, ...("content-length" in head.headers && { "content-length": `${bytes.length}` }) }
  return { ...entry, value: { ...head, headers, compressed }, stream: { data: Body.encode(bytes), end } }
}

const decode = (bytes: Uint8Array, coding: Codings.Coding) => {
  try {
    return Codings.open(bytes, [coding], false)?.plain ?? bytes
  } catch {
    // It is too large to store decoded.
    return bytes
  }
}

/** `fetch` decodes a body by itself. What another client handed over compressed is stored decoded, and played compressed. */
export const decompressed = (entry: Entry): Entry => recoded(entry, false, decode)

export const recompressed = (entry: Entry): Entry => recoded(entry, true, (bytes, coding) => coding.encode(bytes))

/** What an entry says, apart from when it was said and where its chunks end. */
export const gist = ({ seam, op, args, value, error, defect, interrupted, stream, repeat, locked }: Entry): string => {
  if (isLocal(seam) && seam !== "env") return Json.canonical([seam, op, args ?? null])
  const head = seam === "http" ? (value as Head | undefined) : undefined
  const answer = head?.headers ? { ...head, headers: { ...head.headers, date: null } } : value
  const { at: _at, order: _order, step: _step, ...end } = stream?.end ?? {}
  return Json.canonical({
    seam,
    op,
    args,
    answer,
    error,
    defect,
    interrupted,
    data: stream?.data,
    isChunked: stream?.chunks !== undefined,
    end,
    repeat,
    locked
  } as Json.Json)
}

/** Traffic comes first, for the reader. */
export const arranged = (entries: ReadonlyArray<Entry>): Array<Entry> =>
  entries.toSorted((a, b) => Number(isLocal(a.seam)) - Number(isLocal(b.seam)))
