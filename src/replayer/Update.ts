/** Accepts a fix: replays, mends the first thing that differs, and repeats until the cassette reproduces. */
import * as Context from "effect/Context"
import * as SecureRandom from "effect/crypto/SecureRandom"
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import type { Cassette, Entry } from "../cassette/Cassette.ts"
import * as Document from "../cassette/Document.ts"
import * as Json from "../cassette/Json.ts"
import * as Summary from "../cassette/Summary.ts"
import * as Run from "../kernel/Run.ts"
import type * as Seam from "../kernel/Seam.ts"
import * as Stock from "../kernel/Stock.ts"
import type { Made, Miss, Tape } from "../kernel/Tape.ts"
import * as Recorder from "../recorder/Recorder.ts"
import * as Redaction from "../redaction/Redaction.ts"
import * as Answers from "./Answers.ts"
import * as Bug from "./Bug.ts"
import * as CallDifferences from "./CallDifferences.ts"
import * as Engine from "./Engine.ts"
import * as Format from "./Format.ts"
import * as Replay from "./Replay.ts"
import type { Report } from "./Report.ts"
import * as Verdict from "./Verdict.ts"

/** A new call that needs data. */
export interface Question {
  readonly call: Made
  /** The recorded call that it seems to replace. */
  readonly similar: Entry | undefined
  /** The question in words. */
  readonly message: string
}

/** A value as a cassette stores it, or `same` for the answer that `similar` got. */
export type Answer = { readonly value: Json.Json } | "same"

export interface Options extends Answers.Sources {
  /** Without an answer, the update is refused. */
  readonly answer?: ((question: Question) => Answer | undefined | Promise<Answer | undefined>) | undefined
  /** Values for the settings that production never read. Any other is taken to be unset. */
  readonly env?: Readonly<Record<string, string>> | undefined
  /** The real services. They answer new calls that only read. */
  readonly live?: Layer.Layer<never, unknown> | undefined
  /** Let `live` answer writes too, and pin a status that says it failed. */
  readonly force?: boolean | undefined
  readonly redact?: Redaction.Rules | undefined
}

export interface Updated {
  /** It reproduces. */
  readonly cassette: Cassette
  /** The replay from before the update. */
  readonly before: Report
  readonly added: ReadonlyArray<Entry>
  readonly dropped: ReadonlyArray<Entry>
}

const maxPasses = 200
const maxAddedInPass = 2000

type Part = "boot" | "ledger"

/** A new call that has no answer yet. */
interface Open {
  readonly part: Part
  readonly tape: Tape
  readonly miss: Miss
}

const keyOf = ({ call }: Miss) => Json.canonical([call.seam, call.op, call.args ?? null])
const refuse = (message: string) => new Document.Refused({ message })

/** One replay, in which new calls get what answers there are, up to the first that has none. */
const pass = async (setup: Engine.Setup, cassette: Cassette, options: Options, bootNeeds: Set<string>) => {
  const supplied: Array<readonly [Part, Answers.Supplied]> = []
  let open: Open | undefined
  const fallback: Engine.Setup["fallback"] = (part, tape, miss) => {
    // What follows a call without an answer, such as a rollback, is not what the fixed code does.
    if (open || tape.misses.some(({ felt }) => felt) || miss.operation.role === "timer") return undefined
    // At boot it may be a background worker's call, until a boot has been seen to wait for it.
    if (part === "boot" && !Answers.isLocal(miss.call) && !bootNeeds.delete(keyOf(miss))) return undefined
    if (supplied.length >= maxAddedInPass) return undefined
    const answer = Answers.supply(tape, miss, options)
    if (answer) supplied.push([part, answer])
    else open = { part, tape, miss }
    return answer?.call
  }
  const played = await Engine.play({ ...setup, fallback }, cassette)
  if (supplied.length >= maxAddedInPass) throw refuse(`The code makes more than ${maxAddedInPass} new calls.`)
  return { played, open, added: supplied.map(([part, answer]) => [part, answer.entry()] as const) }
}

const ask = async ({ part, tape, miss }: Open, cassette: Cassette, options: Options) => {
  const { call } = miss
  const entries = cassette[part]
  const unplayed = new Set(tape.unplayed())
  const similar = CallDifferences.nearest(tape, miss, (entry) => unplayed.has(entry))?.entry
  const lines = [
    `A new call needs data: ${Format.call(call)}`,
    similar && `It seems to replace: ${Format.call(similar)}`,
    options.live && "It may write, so the live layer is asked only with --force."
  ]
  const message = Redaction.concealText(cassette, lines.filter(Boolean).join("\n"))
  const answer = await options.answer?.({ call, similar, message })
  if (answer === "same" && similar) {
    return entries.map((entry): Entry => (entry === similar ? { ...similar, ...call, source: "user" } : entry))
  }
  if (typeof answer === "object") return [...entries, Answers.fromUser(miss, answer.value)]
  const same = similar ? ", keep the recorded answer with --answer same" : ""
  throw refuse(
    `${message}\nGive it with --answer '${Answers.shapeOf(call)}'${same}, or ask the real service with --live.`
  )
}

/** A timer that production never waited for. It takes its turn between two recorded answers. */
const timer = ({ call, after, at }: Miss): Entry => {
  const duration = call.args as number
  const order = after + 1 / 1024
  return { ...call, value: { $: "undefined" }, start: at - duration, duration, order, source: "acknowledged" }
}

/** The entries in the order of today's calls, without those that were left out and the answers that came too late. */
const asPlayed = (tape: Tape, ledger: ReadonlyArray<Entry>): Array<Entry> => {
  const own = new Set(ledger)
  const made = tape.played.flatMap(({ entry }) => (own.has(entry) ? entry : []))
  const kept = new Set([...made, ...ledger.filter((entry) => entry.ambient && entry.order === undefined)])
  return Array.from(kept, (entry) => {
    const { seam, op, args, start } = entry
    const cutOff = {
      seam,
      op,
      ...(args !== undefined && { args }),
      start,
      interrupted: "caller",
      source: "acknowledged"
    }
    return tape.abandoned.has(entry) ? (cutOff as Entry) : entry
  })
}

/** Mostly the service is down or a key is out of date, and pinning that would put its failure in the test. */
const liveFailure = (entry: Entry, { force }: Options) => {
  if (entry.source !== "live" || Answers.isLocal(entry)) return undefined
  const [error, status = 200] = [entry.error ?? entry.defect, Answers.statusOf(entry)]
  if (error) return Format.stack(error)
  const isRefusal = status >= 500 || [401, 403, 429].includes(status)
  return isRefusal && !force ? `Its status was ${status}. To pin that all the same, pass --force.` : undefined
}

const mend = async (setup: Engine.Setup, original: Cassette, options: Options): Promise<Cassette> => {
  const bootNeeds = new Set<string>()
  let cassette = original
  const append = (part: Part, entry: Entry | undefined) => {
    if (entry) cassette = { ...cassette, [part]: [...cassette[part], entry] }
  }

  for (let passes = 0; passes < maxPasses; passes++) {
    const { played, open, added } = await pass(setup, cassette, options, bootNeeds)
    const { tape, bootMisses, outcome } = played
    for (const [part, entry] of added) {
      const failure = entry && liveFailure(entry, options)
      if (failure)
        throw refuse(
          Redaction.concealText(cassette, `The live service failed to answer ${Format.call(entry)}\n${failure}`)
        )
      append(part, entry)
    }
    if (added.length > 0) continue
    const [part, miss] =
      bootMisses.length > 0 ? (["boot", bootMisses[0]] as const) : (["ledger", tape?.misses[0]] as const)
    if (miss?.operation.role === "timer") append(part, timer(miss))
    else if (open) cassette = { ...cassette, [open.part]: await ask(open, cassette, options) }
    else if (miss && part === "boot" && !bootNeeds.has(keyOf(miss))) bootNeeds.add(keyOf(miss))
    else if (miss || !tape || played.stuck) break
    else if (tape.unplayed().length > 0) cassette = { ...cassette, ledger: asPlayed(tape, cassette.ledger) }
    else {
      const pinned = Verdict.judge(cassette, played).verdict === "mismatch" && { outcome, runtime: Stock.runtime }
      return { ...cassette, ...pinned, ledger: asPlayed(tape, cassette.ledger), notes: Bug.remember(original) }
    }
  }
  return cassette
}

const run = async (offline: Engine.Setup, setup: Engine.Setup, original: Cassette, options: Options) => {
  const { report: before } = await Replay.run(offline, original)
  if (before.reason) throw refuse(before.reason)
  const mended = before.verdict === "reproduced" ? original : await mend(setup, original, options)
  const file = Document.parse(Document.stringify(Redaction.redact(mended, options.redact ?? {}, process.env)))
  if (file._tag === "Failure") throw file.failure
  const cassette = file.success
  const { report } = await Replay.run(offline, cassette)

  const entries = ({ boot, ledger }: Cassette) => [...boot, ...ledger]
  const [was, is] = [new Set(entries(original)), new Set(entries(mended))]
  const redacted = entries(cassette)
  const added = entries(mended).flatMap((entry, index) => (was.has(entry) ? [] : redacted[index]!))
  const unset = added
    .filter(({ seam, value }) => seam === "env" && value === null)
    .map(({ args }) => Summary.value(args))
  const lacksSetting = unset.length > 0 && Json.canonical(report.actual?.error).includes('"ConfigError"')
  if (report.verdict !== "reproduced" || lacksSetting) {
    const hint = unset.length > 0 ? ` Unless --env NAME=VALUE gives them, these are unset: ${unset.join(", ")}.` : ""
    throw refuse(`The cassette cannot be updated.${hint}\n\n${Format.report(report)}`)
  }
  return { cassette, before, added, dropped: entries(original).filter((entry) => !is.has(entry) && !entry.ambient) }
}

/**
 * The cassette that today's code reproduces. Calls that are no longer made are dropped, the new outcome is pinned,
 * and each answer that production did not give has a `source`.
 *
 * ```ts
 * const { cassette } = yield* Replayer.update(offline, recorded, { answer: () => ({ value: [{ country: "DE" }] }) })
 * ```
 */
export const update = Effect.fnUntraced(function* (replayer: Engine.Setup, cassette: Cassette, options: Options = {}) {
  const live: Context.Context<any> = yield* Effect.orDie(
    Recorder.buildLive(options.live ?? SecureRandom.layerWebCrypto)
  )
  const withLive = (seam: Seam.Any) => ({ ...seam, build: () => (seam as Seam.Seam<any>).build(live) })
  const seams = replayer.seams.map((seam) => (options.live || seam.name === "random" ? withLive(seam) : seam))
  return yield* Effect.tryPromise({
    try: (): Promise<Updated> => Run.unrecorded(run, replayer, { ...replayer, seams }, cassette, options),
    catch: (error) => {
      if (error instanceof Document.Refused) return error
      throw error
    }
  })
}, Effect.scoped)
