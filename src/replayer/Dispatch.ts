/** Sends a cassette's input through a booted app, and collects the outcome. */
import * as Effect from "effect/Effect"
import * as Body from "../cassette/Body.ts"
import type * as Cassette from "../cassette/Cassette.ts"
import * as Value from "../cassette/Value.ts"
import type { Fetch } from "../kernel/App.ts"
import * as Played from "../kernel/Played.ts"
import { lost } from "../kernel/Operation.ts"
import * as Run from "../kernel/Run.ts"
import type { Tape } from "../kernel/Tape.ts"
import * as Assemble from "../recorder/Assemble.ts"
import * as Inbound from "../recorder/Inbound.ts"
import * as Outbound from "../recorder/Outbound.ts"
import * as Tasks from "../recorder/Tasks.ts"
import * as Uploads from "../seams/http/Uploads.ts"

export interface Dispatched {
  /** Settles when the run has given all of its result. It never rejects. */
  readonly done: Promise<unknown>
  outcome(): Cassette.Outcome
}

/** A replayed body may be this much longer than the recorded one before reading stops. */
const maxGrowth = 8 * 1024 * 1024

export const toRequest = (input: Cassette.RequestInput, run: Tape): Request => {
  const request = Played.request(input, run, Inbound.openBody(run))
  Inbound.watch(request, run)
  return Uploads.guard(request, run)
}

export const request = (
  fetch: Fetch,
  request: Request,
  run: Run.Run,
  { input, outcome: { response: recorded } }: Pick<Cassette.Cassette, "input" | "outcome">
): Dispatched => {
  const size = recorded ? Body.size(recorded.body) : 0
  const context =
    "waitUntil" in input
      ? Inbound.holding({ waitUntil() {}, passThroughOnException() {} } as Inbound.ExecutionContext, run)
      : undefined
  let copy: Outbound.Copy | undefined

  const serve = async () => {
    let response: Response
    try {
      response = await fetch(request, {}, context)
    } catch (error) {
      return run.fail(error)
    }
    run.responded = true
    copy = new Outbound.Copy(response, size + maxGrowth)
    const body = Outbound.source(response, run, copy)
    // A client that stopped reading is played too: past its last byte, the body's producer waits.
    const wanted = recorded?.partial && recorded.status === response.status ? size : Infinity
    while (copy.isOpen && copy.size < wanted) await body!.read()
    if (recorded?.partial === "aborted") {
      void body?.read().catch(() => {})
      await copy.ended
    }
  }
  return {
    done: Run.within(run, serve).catch((error) => run.fail(error)),
    outcome: () => ({ ...(copy && { response: copy.toResponse() }), ...Assemble.errorOutcome(run) })
  }
}

export type Handler = (input: any) => Effect.Effect<unknown, unknown>

export const task = (handler: Handler, input: Cassette.TaskInput, run: Run.Run): Dispatched => {
  let result: Cassette.Outcome = {}
  const exit = Run.within(run, () =>
    Effect.runPromiseExit(Effect.suspend(() => handler(Value.decode(input.value, { lost }))))
  )
  return {
    done: exit.then((ended) => {
      Tasks.settle(run, ended)
      result = Tasks.valueOutcome(ended)
    }),
    outcome: () => ({ ...result, ...Assemble.errorOutcome(run) })
  }
}
