/** The options for one member of a service, and the operations that follow from them. */
import * as Exit from "effect/Exit"
import * as Instance from "../cassette/Instance.ts"
import * as Value from "../cassette/Value.ts"
import * as Answers from "./Answers.ts"
import * as Kind from "./Kind.ts"
import type { Operation } from "./Operation.ts"

export interface MemberOptions extends Answers.Options {
  /** A replay never runs a function or an Effect that is an argument, and is refused unless that does not matter. */
  readonly ignoreCallbacks?: boolean | undefined
  /** It gives an object whose own members are recorded, such as a connection or an async iterator. */
  readonly handle?: boolean | undefined
}

export interface Options extends Pick<Answers.Options, "classes" | "error"> {
  /** By path: `login`, `charges.create`, `collection().findOne`. */
  readonly members?: Readonly<Record<string, MemberOptions>> | undefined
}

/** Its operations take arguments that `describe` has already made ready to store. */
export interface Member extends MemberOptions {
  readonly answer: Operation
  readonly stream: Operation
  readonly property: Operation
  /** A look into an Exit that a call gave. */
  readonly exit: Operation
  /** A call that gives a handle: later, or at once. */
  readonly opened: Operation
  readonly step: Operation
  readonly describe: (args: Array<unknown>) => unknown
  readonly classify: (value: unknown) => Kind.Kind
  /** Its last call gave an Effect or a Stream, so its arguments need no copy yet. */
  wasLazy: boolean
}

const mayBeHandle = (value: unknown) =>
  typeof value === "object" &&
  value !== null &&
  !Value.isPlain(value) &&
  (Instance.isNative(value) || Kind.isStruct(value))

export const make = (seam: string, path: string, options: Options): Member => {
  const own = options.members?.[path] ?? {}
  const isDescribed = own.success || own.secret?.some((it) => it.startsWith("result"))
  if (own.handle && isDescribed) {
    throw new TypeError(`${seam}.${path} gives a handle: describe its result under "${path}()".`)
  }
  const classes = [...(own.classes ?? []), ...(options.classes ?? [])]
  const op = Answers.operation(seam, path || "call", { error: options.error, ...own, classes })
  const answer: Operation = { ...op, describe: (args) => args }
  const codec = op.value!
  const name = path.slice(path.lastIndexOf(".") + 1) || seam
  return {
    ...own,
    answer,
    stream: { ...answer, value: undefined, item: codec },
    // Under its own name, where redaction's rules can see it.
    property: {
      ...answer,
      role: "lookup",
      value: { store: (it) => ({ [name]: codec.store(it, []) }), revive: (it) => codec.revive(it[name], []) }
    },
    exit: {
      ...answer,
      name: `${answer.name}.(exit)`,
      value: {
        store: (exit) =>
          Exit.mapBoth(exit, { onSuccess: (it) => codec.store(it, []), onFailure: (it) => op.error!.store(it, []) }),
        revive: (exit) =>
          Exit.mapBoth(exit, { onSuccess: (it) => codec.revive(it, []), onFailure: (it) => op.error!.revive(it, []) })
      }
    },
    opened: { ...answer, value: undefined },
    step: { ...answer, name: `${path}()`, value: undefined },
    describe: (args) => op.describe!(args),
    classify(value) {
      const kind = Kind.of(value, classes)
      if (own.handle && kind === "data" && mayBeHandle(value)) return "object"
      return kind === "object" && isDescribed ? "data" : kind
    },
    wasLazy: false
  }
}
