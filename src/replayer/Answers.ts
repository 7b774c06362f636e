/** Where an update gets the answer to a call that production never made. None of them is made up. */
import * as Exit from "effect/Exit"
import * as Body from "../cassette/Body.ts"
import type { Entry } from "../cassette/Cassette.ts"
import { Refused } from "../cassette/Document.ts"
import * as Json from "../cassette/Json.ts"
import * as Value from "../cassette/Value.ts"
import { Ledger, unlimited } from "../kernel/Ledger.ts"
import { Playback } from "../kernel/Playback.ts"
import type * as Run from "../kernel/Run.ts"
import type { Made, Miss, Tape } from "../kernel/Tape.ts"
import * as EnvSeam from "../seams/EnvSeam.ts"

/** An answer that is being given. Its entry is whole once the replay has ended. */
export interface Supplied {
  readonly call: Run.Call<any, any>
  entry(): Entry | undefined
}

export interface Sources {
  readonly env?: Readonly<Record<string, string>> | undefined
  readonly live?: unknown
  readonly force?: boolean | undefined
}

export const isSafeMethod = (method: string): boolean => ["GET", "HEAD", "OPTIONS", "TRACE"].includes(method)

/** A call counts as a write unless it is known not to be one. */
const isRead = ({ call, operation }: Miss): boolean => {
  const { sql, method } = Json.isObject(call.args) ? call.args : ({} as Json.JsonObject)
  if (isRequest(call) && typeof method === "string") return isSafeMethod(method)
  if (typeof sql !== "string")
    return (
      operation.role === "lookup" ||
      (/^(cache|persistence)$/.test(call.seam) && /^(get|has|size|keys|isEmpty)/.test(call.op))
    )
  return (
    /^[\s(]*(select|with|values)\b/i.test(sql) &&
    !/;\s*\S|\b(insert|update|delete|merge|into|nextval|setval)\b/i.test(sql)
  )
}

const isRequest = ({ seam, op }: Made) => seam === "http" && op === "request"
const givesRows = ({ seam, op }: Made) => seam === "sql" && ["execute", "values", "stream"].includes(op)

const returnsNoRows = (call: Made) => {
  const sql = call.op === "execute" && givesRows(call) ? ((call.args as Json.JsonObject)["sql"] as string) : ""
  return /^\s*(insert|update|delete)\b/i.test(sql) && !/\b(returning|output)\b|;\s*\S/i.test(sql)
}

// An entry without an `order` is answered at once, so every recorded answer and clock reading keeps its place.
const atOnce = <A extends object>({ order: _order, step: _step, ...rest }: A & Pick<Entry, "order" | "step">) =>
  rest as A

const ask = (miss: Miss, source: NonNullable<Entry["source"]>) => {
  const ledger = new Ledger(undefined, unlimited)
  const call = ledger.begin(miss.operation, miss.args)
  const entry = (): Entry | undefined => {
    const { duration: _duration, stream, ...made } = ledger.contents().entries[0] ?? {}
    if (!("seam" in made)) return undefined
    const at = <A extends object>(turn: A) => ({ ...atOnce(turn), at: miss.at })
    const feed = stream && {
      ...stream,
      chunks: (stream.chunks ?? []).map(at),
      ...(stream.end && { end: at(stream.end) })
    }
    return { ...atOnce(made as Entry), ...(feed && { stream: feed }), start: miss.at, source }
  }
  return { call, entry }
}

const played = (tape: Tape, miss: Miss, entry: Entry): Supplied => ({
  call: new Playback(tape, miss.operation, miss.args, entry),
  entry: () => entry
})

/** Settings, random draws and cryptography reach nothing outside this process. */
export const isLocal = ({ seam }: Made): boolean => seam === "env" || seam === "random" || seam === "crypto"

/** The answer that needs no question to the user, if there is one. */
export const supply = (tape: Tape, miss: Miss, { env = {}, live, force }: Sources): Supplied | undefined => {
  const { call, operation } = miss
  if (call.seam === "env" && typeof call.args === "string") {
    const given = Object.hasOwn(env, call.args) ? env[call.args] : undefined
    if (given === undefined && live) return ask(miss, "live")
    const value = Value.encode(EnvSeam.variable(call.args, given))
    return played(tape, miss, {
      ...call,
      value,
      start: miss.at,
      ambient: true,
      source: given === undefined ? "acknowledged" : "user"
    })
  }
  const acknowledge = operation.acknowledge?.bind(operation) ?? (returnsNoRows(call) ? () => [] : undefined)
  if (acknowledge) {
    const line = ask(miss, "acknowledged")
    line.call.write(Exit.succeed(acknowledge(miss.args)))
    const entry = line.entry()
    return entry && played(tape, miss, entry)
  }
  return isLocal(call) || (live && (force || isRead(miss))) ? ask(miss, "live") : undefined
}

/** The status that an HTTP call was answered with. */
export const statusOf = (entry: Entry): number | undefined =>
  isRequest(entry) && Json.isObject(entry.value) ? (entry.value["status"] as number) : undefined

/** What the user's answer to `call` looks like. */
export const shapeOf = (call: Made): string =>
  givesRows(call) ? '[{ "column": "value" }]' : isRequest(call) ? '{ "status": 200, "body": {} }' : "null"

export const fromUser = ({ call, at }: Miss, value: Json.Json): Entry => {
  const entry: Entry = { ...call, value, start: at, source: "user" }
  const { status, headers = {}, body = "" } = Json.isObject(value) ? value : ({} as Json.JsonObject)
  const isResponse = typeof status === "number" && status >= 200 && status < 600 && Json.isObject(headers)
  if (isRequest(call) ? !isResponse : givesRows(call) && !Json.isArray(value)) {
    throw new Refused({ message: `The answer to this ${call.seam}.${call.op} must look like ${shapeOf(call)}` })
  }
  const end = { at, value: null }
  if (call.op === "stream" && Json.isArray(value)) return { ...entry, value: null, stream: { data: value, end } }
  if (!isRequest(call)) return entry
  const isText = typeof body === "string"
  const head = new Headers(headers as Record<string, string>)
  if (!isText && !head.has("content-type")) head.set("content-type", "application/json")
  const data: Body.Body = { $: "bytes", text: isText ? body : JSON.stringify(body) }
  return {
    ...entry,
    value: { status: status!, headers: Object.fromEntries(head) },
    stream: { data, end }
  }
}
