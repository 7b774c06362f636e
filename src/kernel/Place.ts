/** Where a view is behind its seam, and the views that the app hands back as arguments. */
import * as Record from "effect/Record"
import * as Value from "../cassette/Value.ts"
import * as Arguments from "./Arguments.ts"
import * as Kind from "./Kind.ts"

/** Something that the app can reach from the root. `live` and `owner` are never asked for in a replay. */
export interface Place {
  readonly path: string
  readonly live: () => any
  readonly owner: () => unknown
  /** The stored arguments and the handle of each call that led here, as in `db.collection("users")`. */
  readonly on: ReadonlyArray<unknown>
}

const places = new WeakMap<object, Place>()

export const register = (view: object, place: Place): void => {
  Arguments.aliases.set(view, { path: place.path, on: place.on })
  places.set(view, place)
}

const isHolder = (arg: any): arg is Record<string, unknown> =>
  Object(arg) === arg && !places.has(arg) && (Array.isArray(arg) || Value.isPlain(arg))

/** The arguments with each view replaced, also one level down: `batch([first, second])`, `find(id, { session })`. */
const replaceViews = (args: Array<any>, replace: (place: Place) => unknown): Array<unknown> => {
  const one = (arg: any) => (places.has(arg) ? replace(places.get(arg)!) : arg)
  return args.map((arg) => {
    if (!isHolder(arg) || !Object.values(arg).some((item: any) => places.has(item))) return one(arg)
    return Array.isArray(arg) ? arg.map(one) : { ...arg, ...Record.map(arg, one) }
  })
}

/** The arguments as the live callee must get them. */
export const liveArgs = (args: Array<unknown>): Array<unknown> => replaceViews(args, (place) => place.live())

export const takesCallback = (args: Array<unknown>): boolean =>
  replaceViews(args, () => undefined)
    .flatMap((arg) => (isHolder(arg) ? Object.values(arg) : [arg]))
    .some(Kind.isCallback)
