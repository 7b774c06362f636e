/** Replays a corpus in one process, and folds equal differences into findings. */
import * as Effect from "effect/Effect"
import * as Document from "../cassette/Document.ts"
import * as Json from "../cassette/Json.ts"
import * as Run from "../kernel/Run.ts"
import * as Corpus from "../stores/Corpus.ts"
import type * as Engine from "./Engine.ts"
import * as Format from "./Format.ts"
import * as Replay from "./Replay.ts"
import * as Report from "./Report.ts"

export interface Options {
  /** `[2, 5]` takes the second of five parts. */
  readonly shard?: readonly [index: number, of: number] | undefined
  readonly onProgress?: ((done: number, total: number) => void) | undefined
}

export interface Checked {
  readonly file: string
  /** `checked`: sound, and not replayed. A test's cassette is replayed by its test. */
  readonly verdict: Report.Verdict | "checked"
  /** Only for a cassette that failed. */
  readonly report?: Report.Report
}

export interface Verified {
  readonly results: ReadonlyArray<Checked>
  /** Each first difference, with the files that have it. The commonest comes first. */
  readonly findings: ReadonlyArray<{ readonly message: string; readonly files: ReadonlyArray<string> }>
}

/** Enough to overlap the waits of replays that diverge. More would queue for the thread pool past their patience. */
const concurrency = 16

const check = async (replayer: Engine.Setup | undefined, file: string): Promise<Checked> => {
  let report: Report.Report
  try {
    const cassette = await Corpus.read(file)
    const incomplete = Document.incompleteness(cassette)
    if (incomplete) throw incomplete
    if (!replayer || cassette.input.kind === "test") return { file, verdict: "checked" }
    report = (await Replay.run(replayer, cassette)).report
  } catch (error) {
    report = Report.refused((error as Error).message)
  }
  return { file, verdict: report.verdict, ...(report.verdict !== "reproduced" && { report }) }
}

/** Later differences mostly follow from the first. Values, and the ids in a call, vary from one cassette to the next. */
const causeOf = ({ reason, differences, route }: Report.Report) => {
  const { kind, path, call, message, expected, actual } = differences[0] ?? { message: reason }
  const where =
    call?.replace(/ [[{"].*|\?.*/s, "").replace(/(?<=\/)[^/]*\d[^/]*/g, "") ??
    [message, kind === "boot" ? "" : route].join()
  const values = path === "$.sql" || kind === "status" || kind === "error" ? [expected ?? null, actual ?? null] : []
  return Json.canonical([kind ?? null, path ?? null, where, ...values])
}

/**
 * Replays every cassette below `paths`. Without a replayer it only checks that each one is sound and complete.
 *
 * ```ts
 * const { findings } = yield* Replayer.verify(offline, ["test/cassettes"])
 * ```
 */
export const verify = Effect.fnUntraced(function* (
  replayer: Engine.Setup | undefined,
  paths: ReadonlyArray<string>,
  { shard: [index, of] = [1, 1], onProgress }: Options = {}
): Effect.fn.Return<Verified, Document.Refused> {
  const all = yield* Effect.tryPromise({
    try: () => Corpus.files(paths),
    catch: (error) => new Document.Refused({ message: (error as Error).message })
  })
  if (all.length === 0) return yield* Corpus.empty(paths)
  const files = all.filter((_file, at) => at % of === index - 1)
  let done = 0
  const checkOne = (file: string) =>
    Run.unrecorded(check, replayer, file).finally(() => onProgress?.(++done, files.length))
  const results = yield* Effect.forEach(files, (file) => Effect.promise(() => checkOne(file)), { concurrency })
  const failed = results.flatMap(({ file, report }) => (report ? { file, report } : []))
  const findings = Array.from(Map.groupBy(failed, ({ report }) => causeOf(report)).values(), (group) => {
    const { reason, differences } = group[0]!.report
    return { message: reason ?? Format.difference(differences[0]!), files: group.map(({ file }) => file) }
  })
  return { results, findings: findings.toSorted((a, b) => b.files.length - a.files.length) }
})
