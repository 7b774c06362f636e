/** The rule `bodies: false`. */
import * as Body from "../cassette/Body.ts"
import type * as Cassette from "../cassette/Cassette.ts"
import * as Json from "../cassette/Json.ts"

/** The cassette without its bodies. A replay can do without that of the response, and without no other. */
export const leaveOut = (cassette: Cassette.Cassette): Cassette.Cassette => {
  const omitted = new Map(cassette.omitted.map((omission) => [omission.what, omission]))
  const omit = <A>(what: string, rest: A, isNeeded = true) => {
    const fix = "Remove `bodies: false` (CASSETTE_BODIES) to record them."
    omitted.set(what, { what, why: "bodies are turned off", fix, ...(isNeeded && { fatal: true }) })
    return rest
  }
  const isFull = (data: unknown) => Body.is(data) && Body.size(data) > 0
  const call = (entry: Cassette.Entry): Cassette.Entry => {
    const { args, stream } = entry
    const sends =
      entry.seam === "http" &&
      Json.isObject(args) &&
      args["body"] !== undefined &&
      (isFull(args["body"]) || !Body.is(args["body"]))
    return {
      ...entry,
      ...(sends && omit("The body of an outgoing request", { args: { ...(args as object), body: Body.empty } })),
      ...(isFull(stream?.data) && omit("The body of an answer", { stream: { data: Body.empty } }))
    }
  }
  const { input, outcome } = cassette
  const { response } = outcome
  return {
    ...cassette,
    ...(input.kind === "request" &&
      isFull(input.body?.data) &&
      omit("The request's body", { input: { ...input, body: { data: Body.empty } } })),
    ...(response &&
      isFull(response.body) &&
      omit(
        "The response's body",
        { outcome: { ...outcome, response: { ...response, body: Body.empty, partial: response.partial ?? "cut" } } },
        false
      )),
    boot: cassette.boot.map(call),
    ledger: cassette.ledger.map(call),
    notes: cassette.notes.filter(({ kind, name }) => kind !== "validated" || (name !== "json" && name !== "form")),
    omitted: [...omitted.values()]
  }
}
