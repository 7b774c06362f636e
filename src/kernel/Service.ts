/** A seam for any object, with no code of its own. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Value from "../cassette/Value.ts"
import * as Kind from "./Kind.ts"
import type { Options } from "./Member.ts"
import type { Operation } from "./Operation.ts"
import * as Perform from "./Perform.ts"
import * as Seam from "./Seam.ts"
import * as View from "./View.ts"

/** A misspelt member would leave its secrets unmarked. */
const checkMembers = (seam: string, live: unknown, { members = {} }: Options) => {
  const stray = Object.keys(members).find((path) => /^[^.(]/.test(path) && !(path.split(/[.(]/)[0]! in Object(live)))
  if (stray !== undefined) throw new TypeError(`The seam "${seam}" has options for "${stray}", which is no member.`)
}

/**
 * A seam for any service, from its key. Its methods may return Effects, Streams, Promises or plain values.
 *
 * ```ts
 * const accounts = Seam.service(Accounts, { classes: [NotFound], members: { login: { secret: ["args.1"] } } })
 * ```
 */
export const service = <I, S>(
  key: Context.Key<I, S>,
  options: Options & { readonly name?: string | undefined } = {}
): Seam.Seam<I> => {
  const { name = key.key.slice(key.key.lastIndexOf("/") + 1) } = options
  const Root: Operation<undefined, Kind.Kind> = { seam: name, name: "(root)", role: "lookup" }
  return {
    name,
    build: (live) =>
      Effect.sync(() => {
        const root: any = live ? Context.getUnsafe(live, key) : Seam.absent(name)
        if (live) checkMembers(name, root, options)
        // A record of nothing but data may change, so its fields are read where they are used.
        const isRecord = () => typeof root === "object" && root !== null && (Value.isPlain(root) || Kind.isStruct(root))
        const kind = Perform.sync(Root, undefined, () => (isRecord() ? "object" : Kind.of(root)))
        return Context.make(
          key,
          View.make(name, () => root, options, kind)
        )
      })
  }
}

/**
 * The same for plain code. It needs no Effect service and no entry in `Seams.make`.
 *
 * ```ts
 * export const db = Seam.wrap("db", new pg.Pool())
 * ```
 */
export const wrap = <S extends object>(name: string, live: S, options: Options = {}): S => {
  checkMembers(name, live, options)
  return View.make(name, () => live, options, typeof live === "function" ? "function" : "object")
}
