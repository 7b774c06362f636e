/** A kept run, as one Schema. `docs/format.md` describes it for readers of the file. */
import * as Schema from "effect/Schema"
import { Body } from "./Body.ts"
import type { Json } from "./Json.ts"

export const format = 1

const optional = Schema.optionalKey
const Text = Schema.String
const Flag = optional(Schema.Literal(true))

/** Milliseconds, counted from the start of the run where they name a moment. */
const Millis = Schema.Finite
const Timestamp = Text.check(
  Schema.isPattern(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$/u, {
    expected: "a time in UTC, such as 2027-01-31T12:00:00Z"
  })
)

/** Written by `Value.encode`. It came out of `JSON.parse`, and `Tags` checks the rest. */
const Value = Schema.Unknown as Schema.Codec<Json>

/** Names are lower case. `set-cookie` is a list, because its lines cannot be joined. The name `$` is `[$]`. */
export const Headers = Schema.Record(Text, Schema.Union([Text, Schema.Array(Text)]))
export type Headers = typeof Headers.Type

const turn = {
  /** The place in completion order. Without it, the answer came synchronously. */
  order: optional(Schema.Finite),
  /** How many scheduler tasks had run, when the answer had to be handed to a busy run. */
  step: optional(Schema.Int)
}

/** With none of these, no answer had come when the run was closed. */
const answer = {
  value: optional(Value),
  error: optional(Value),
  defect: optional(Value),
  interrupted: optional(Schema.Literals(["caller", "callee"])),
  ...turn
}

export const Answer = Schema.Struct(answer)
export type Answer = typeof Answer.Type

/** What a stream delivered, joined, and the boundaries at which it arrived. */
export const Feed = Schema.Struct({
  data: Schema.Union([Body, Schema.Array(Value)]),
  /** Data past the last chunk arrived with the end. */
  chunks: optional(Schema.Array(Schema.Struct({ size: Schema.Natural, at: Millis, ...turn }))),
  /** Absent when the app stopped reading before the end. */
  end: optional(Schema.Struct({ at: Millis, ...answer }))
}).annotate({ identifier: "Feed" })
export type Feed = typeof Feed.Type

/** One call and its answer: the one shape of every side effect. */
export const Entry = Schema.Struct({
  seam: Text,
  op: Text,
  args: optional(Value),
  start: Millis,
  duration: optional(Millis),
  ...answer,
  stream: optional(Feed),
  /** How often in a row the call was made and gave this answer. */
  times: optional(Schema.Natural),
  /** The app may leave this call out without diverging. */
  ambient: Flag,
  /** Set on an answer that was not recorded with the rest of the run. */
  source: optional(Schema.Literals(["acknowledged", "user", "live", "import"])),
  /** Test cassettes: when this entry was recorded, whether it may be played again, and whether it may be replaced. */
  recordedAt: optional(Timestamp),
  repeat: Flag,
  locked: Flag
}).annotate({ identifier: "Entry" })
export type Entry = typeof Entry.Type

export const RequestInput = Schema.Struct({
  kind: Schema.Literal("request"),
  method: Text,
  url: Text,
  headers: Headers,
  route: optional(Text),
  params: optional(Schema.Record(Text, Text)),
  /** As much as the handler read. */
  body: optional(Feed),
  /** Its `body` was `null`, although its method allows one. */
  bodiless: Flag,
  /** The server passed an execution context. */
  waitUntil: Flag
})
export type RequestInput = typeof RequestInput.Type

export const TaskInput = Schema.Struct({
  kind: Schema.Literals(["job", "run", "test"]),
  name: Text,
  value: optional(Value)
})
export type TaskInput = typeof TaskInput.Type

export const Response = Schema.Struct({
  status: Schema.Int,
  headers: Headers,
  body: Body,
  /** The body is only a prefix, because the client hung up or the recording stopped. */
  partial: optional(Schema.Literals(["aborted", "cut"]))
})
export type Response = typeof Response.Type

export const Outcome = Schema.Struct({ response: optional(Response), value: optional(Value), error: optional(Value) })
export type Outcome = typeof Outcome.Type

/** Context for the reader: shown, never compared. `name` is a log's level, or the note's key. */
export const Note = Schema.Struct({
  kind: Schema.Literals(["log", "validated", "variable", "annotation"]),
  at: Millis,
  name: Text,
  value: Value
})
export type Note = typeof Note.Type

/** Something that was left out. A `fatal` omission makes a replay impossible. */
export const Omission = Schema.Struct({ what: Text, why: Text, fix: optional(Text), fatal: Flag })
export type Omission = typeof Omission.Type

/** A place where a secret was replaced: never the secret. */
export const Redaction = Schema.Struct({
  at: Text,
  by: Schema.Literals(["name", "path", "shape", "origin"]),
  /** The name, path, shape or origin that gave the secret away. */
  rule: Text,
  /** A short digest of the stand-in, never of the secret. By it a later pass knows what is already replaced. */
  mark: optional(Text),
  /** How it was replaced, when not by a stand-in. */
  as: optional(Schema.Literals(["drop", "mask", "hash"]))
})
export type Redaction = typeof Redaction.Type

export const Cassette = Schema.Struct({
  format: Schema.Literal(format),
  id: Text,
  recordedAt: Timestamp,
  duration: Millis,
  /** Such as `bun 1.5.0`. */
  runtime: Text,
  release: optional(Text),
  traceId: optional(Text),
  /** The id of the run that queued this job. */
  parent: optional(Text),
  input: Schema.Union([RequestInput, TaskInput]),
  outcome: Outcome,
  ledger: Schema.Array(Entry),
  boot: Schema.Array(Entry),
  notes: Schema.Array(Note),
  omitted: Schema.Array(Omission),
  redactions: Schema.Array(Redaction)
})
export type Cassette = typeof Cassette.Type

export const isAnswered = (entry: Answer): boolean =>
  "value" in entry || "error" in entry || "defect" in entry || "interrupted" in entry
