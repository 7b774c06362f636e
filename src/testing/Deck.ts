/** The runs of a test: a ledger that records it, and a tape that replays it and may hand calls to that ledger. */
import * as Exit from "effect/Exit"
import * as Body from "../cassette/Body.ts"
import type { Cassette, Entry } from "../cassette/Cassette.ts"
import * as Summary from "../cassette/Summary.ts"
import { Ledger, unlimited } from "../kernel/Ledger.ts"
import type { Line } from "../kernel/Line.ts"
import * as Message from "../kernel/Message.ts"
import type { Gauge, Match, Operation } from "../kernel/Operation.ts"
import * as Run from "../kernel/Run.ts"
import * as Stock from "../kernel/Stock.ts"
import { type Miss, Tape } from "../kernel/Tape.ts"
import * as Redaction from "../redaction/Redaction.ts"
import * as Exchange from "../seams/http/Exchange.ts"
import * as Entries from "./Entries.ts"
import type { Options, StoredRequest } from "./Options.ts"
import * as Plan from "./Plan.ts"
import * as Withheld from "./Withheld.ts"

/** How far a body that the test left unread is followed. */
const unread = { maxBytes: 8 * 1024 * 1024, millis: 500 }

const readAhead = async (response: Response, call: Run.Call<any, any>) => {
  if (Number(response.headers.get("content-length")) > unread.maxBytes) return
  const reader = Message.peek(response)?.getReader()
  if (!reader) return
  let isWhole = true
  const giveUp = () => {
    isWhole = false
    reader.cancel().catch(() => {})
  }
  const cancel = Stock.after(unread.millis, giveUp)
  void reader.closed.then(cancel, cancel)
  const chunks: Array<Uint8Array> = []
  for (let size = 0, read = await reader.read(); !read.done; read = await reader.read()) {
    chunks.push(read.value)
    if ((size += read.value.length) > unread.maxBytes) giveUp()
  }
  if (isWhole)
    call.rest(
      (done) => done(Exit.succeed(Body.concat(chunks))),
      () => {}
    )
}

export class Recording extends Ledger {
  /** How many calls have left the process. */
  count = 0
  readonly responses: Array<readonly [Response, Run.Call<any, any>]> = []
  /** Rejects when a call had to be stopped, even if the test swallows that call's error. */
  readonly stopped: Promise<never>
  #stop!: (error: unknown) => void
  readonly #plan: Plan.Plan

  constructor(plan: Plan.Plan) {
    super(undefined, unlimited)
    this.#plan = plan
    this.stopped = new Promise((_resolve, reject) => (this.#stop = reject))
  }

  override begin<Args, A, E>(op: Operation<Args, A>, args: Args): Line<Args, A, E> {
    try {
      if (op === (Exchange.Request as Operation))
        Plan.checkProviders(this.#plan, URL.parse((args as Exchange.Sent).url))
    } catch (error) {
      this.#stop(error)
      throw error
    }
    if (!Entries.isLocal(op.seam) && op.role === undefined) this.count++
    return super.begin(op, args)
  }

  /** Records the bodies that the test left unread, so that a later version of it can read them. */
  readAhead(): Promise<unknown> {
    return Promise.allSettled(this.responses.map(([response, call]) => readAhead(response, call)))
  }
}

const direct = (live: Run.Live<any, any>, deliver: Run.Deliver<any, any>): Run.Cancel => {
  let waiting = true
  const done: typeof deliver = (exit) => {
    if (!waiting) return
    waiting = false
    deliver(exit)
  }
  const stop = Run.unrecorded(live, done)
  return () => (stop ? Run.unrecorded(stop) : done(Exit.interrupt()))
}

const unrecordedCall: Run.Call<any, any> = { answer: direct, chunk: direct, rest: direct, detach() {} }

export const scopeOf = (
  { scope }: Options,
  { seam, op, args }: Pick<Entry, "seam" | "op" | "args">
): string | undefined => (seam === "http" && op === "request" ? scope?.(args as unknown as StoredRequest) : undefined)

const matchOf = (options: Options): Match => {
  const { match = {}, scope } = options
  const identify: Match["identify"] = (identity, call) => {
    const own = match.identify ? match.identify(identity, call) : identity
    const name = scopeOf(options, call)
    return name === undefined ? own : { scope: name, request: own }
  }
  return { compareHeaders: [], ...match, ...(scope && { identify }) }
}

/** A live call needs the true time, the real credentials and its own signature. */
const isAlwaysLive = ({ seam }: Entry) => Entries.isLocal(seam) && seam !== "random"

export class Playing extends Tape {
  override writesEnv = true
  /** The entry of the file behind each entry of the tape. */
  readonly originals: ReadonlyMap<Entry, Entry>
  /** For each call that was handed to the recording, the entry of the file that it replaces. */
  readonly replacing: ReadonlyArray<Entry | undefined>
  /** The place of each played answer among those of the recording. */
  readonly orders = new Map<number, number>()
  readonly #recording: Recording | undefined
  #isOver = false

  constructor({ name, options, env, replaced, wants }: Plan.Plan, old: Cassette, recording?: Recording) {
    const { repeat, beforePlayback = (entry) => entry } = options
    const originals = new Map<Entry, Entry>()
    Redaction.restore(old, env).ledger.forEach((entry, index) => {
      if (recording && isAlwaysLive(entry)) return
      const edited = Entries.isTraffic(entry) ? Entries.recompressed(beforePlayback(entry)) : entry
      const repeats = Entries.isTraffic(entry) && (typeof repeat === "function" ? repeat(entry) : repeat)
      originals.set(repeats ? { ...edited, repeat: true } : edited, old.ledger[index]!)
    })
    const replacing: Array<Entry | undefined> = []
    const isReplaced = (entry: Entry) => replaced.has(originals.get(entry)!)
    const maySend = ({ call, bypassed }: Miss) => {
      if (!bypassed && (!wants(call) || Withheld.isLocked(this, call, isReplaced))) return false
      if (!Withheld.holdsStandIn(this, call, old, options.redact)) return true
      const told = Redaction.concealText(old, Summary.call(call))
      this.refusal ??=
        `${told} was not sent. It holds a stand-in for a secret, from a call that was replayed, and the real service ` +
        "would not know it. Record the whole test again with CASSETTE_MODE=record, and unlock that call if it is locked."
      return false
    }
    super([...originals.keys()], {
      id: name,
      recordedAt: old.recordedAt,
      match: matchOf(options),
      withoutSecrets: Redaction.withoutSecrets(old),
      anyOrder: true,
      patience: options.patience ?? 10_000,
      bypass: isReplaced,
      fallback(op, args, miss) {
        if (!recording) return Entries.isLocal(op.seam) ? unrecordedCall : undefined
        if (!Entries.isLocal(op.seam) && !maySend(miss)) return undefined
        const call = recording.begin(op, args)
        replacing.push(miss.bypassed && originals.get(miss.bypassed))
        return call
      }
    })
    this.originals = originals
    this.replacing = replacing
    this.#recording = recording
  }

  // Work that outlives the test keeps its clock and its timers, but none of its calls is answered.
  override begin<Args, A, E>(op: Operation<Args, A>, args: Args): Run.Call<A, E> {
    return this.#isOver && Entries.isLocal(op.seam) ? unrecordedCall : super.begin(op, args)
  }

  override sample<A extends number | bigint>(gauge: Gauge<A>, live: () => A): A {
    if (this.#recording) return this.#recording.sample(gauge, live)
    return this.#isOver || this.matcher.entriesOf(gauge).length === 0 ? Run.quietly(live) : super.sample(gauge, live)
  }

  override unsample(gauge: Gauge): void {
    return this.#recording ? this.#recording.unsample(gauge) : super.unsample(gauge)
  }

  override released(order: number): void {
    if (this.#recording && !this.orders.has(order)) this.orders.set(order, ++this.#recording.gate.order)
  }

  override end(): void {
    this.#isOver = true
    this.sequencer.onQuiet = undefined
    super.end()
  }
}
