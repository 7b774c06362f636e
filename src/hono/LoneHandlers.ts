/**
 * Hono 4 calls a handler that has no middleware directly, and then never sets `c.error`. The app's `fetch` is all
 * that we are given, so the routers of Hono's presets hand out such a handler with a watch on it.
 */
import type { Context, Handler } from "hono"
import { PatternRouter } from "hono/router/pattern-router"
import { SmartRouter } from "hono/router/smart-router"
import * as Run from "../kernel/Run.ts"

type Match = (this: Router, method: string, path: string) => Matched
type Matched = readonly [ReadonlyArray<readonly [[Handler, { readonly handler: Handler }], unknown]>, ...Array<unknown>]
type Router = { match: Match }

const watching =
  (handler: Handler, introduce: (context: Context) => void): Handler =>
  (context, next) => {
    if (!Run.current()) return handler(context, next)
    introduce(context)
    const note = (error: unknown): never => {
      if (error instanceof Error) context.error = error
      throw error
    }
    try {
      const result = handler(context, next)
      return result instanceof Promise ? result.catch(note) : result
    } catch (error) {
      return note(error)
    }
  }

export const watch = (introduce: (context: Context) => void): void => {
  const wrap = (stock: Match): Match =>
    function (method, path) {
      const before = this.match
      const matched = stock.call(this, method, path)
      // After its first match, the smart router gives way to the one that it chose.
      if (this.match !== before) this.match = wrap(this.match)
      const entry = matched[0].length === 1 ? matched[0][0]![0] : undefined
      if (entry?.[1]?.handler && entry[0] === entry[1].handler) entry[0] = watching(entry[0], introduce)
      return matched
    }
  for (const { prototype } of [SmartRouter, PatternRouter] as unknown as Array<{ prototype: Router }>) {
    prototype.match = wrap(prototype.match)
  }
}
