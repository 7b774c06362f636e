/**
 * `fetch` decodes a body and leaves its `Content-Encoding`. When that response is served again, Bun and Deno drop the
 * header, and Bun does so for its stream in a new response too. They cannot tell once the body goes through us.
 */
import * as Message from "../kernel/Message.ts"
import type * as Run from "../kernel/Run.ts"
import * as Stock from "../kernel/Stock.ts"

const knowsResponses = !Stock.runtime.startsWith("node")
const knowsStreams = Stock.runtime.startsWith("bun")

/** Whether the runtime would have served `response` without its coding. */
export const isStale = (response: Response, run: Run.Run): boolean =>
  Message.isTapped(response)
    ? knowsResponses && response.headers.has("content-encoding")
    : knowsStreams && run.decoded !== undefined && run.decoded === response.body

export const drop = (response: Response): Response => {
  // One that is still as it was fetched is the runtime's own business.
  if (!Message.isTapped(response))
    for (const name of ["content-encoding", "content-length"]) response.headers.delete(name)
  return response
}
