/** The types of Effect and of the web that are stored by their content, and that come back as themselves. */
import * as BigDecimal from "effect/BigDecimal"
import * as Cause from "effect/Cause"
import * as Chunk from "effect/Chunk"
import * as Exit from "effect/Exit"
import * as HashMap from "effect/HashMap"
import * as HashSet from "effect/HashSet"
import * as Result from "effect/Result"

export interface Builtin {
  readonly name: string
  readonly is: (value: any) => boolean
  readonly open: (value: any) => unknown
  readonly close: (content: any) => unknown
  /** Its content is a list of records, and a field of any of them counts as a field of the value. */
  readonly inParts?: true
}

/** Names may repeat and their order counts, so each is a record of its own, where redaction can see it. */
const named = (name: string, make: () => { append(name: string, value: string): void }): Builtin => ({
  name,
  inParts: true,
  is: (value) => value[Symbol.toStringTag] === name,
  open: (value: Iterable<[string, unknown]>) => Array.from(value, ([key, item]) => ({ [key]: item })),
  close(parts: Array<object>) {
    const made = make()
    for (const [key, item] of parts.flatMap(Object.entries)) {
      if (typeof item === "object") throw new TypeError(`its ${name} held a file`)
      made.append(key, item)
    }
    return made
  }
})

const openReason = (reason: Cause.Reason<unknown>) =>
  Cause.isFailReason(reason) ? { error: reason.error } : Cause.isDieReason(reason) ? { defect: reason.defect } : {}

const closeReason = (reason: object) => {
  if ("error" in reason) return Cause.makeFailReason(reason.error)
  return "defect" in reason ? Cause.makeDieReason(reason.defect) : Cause.makeInterruptReason()
}

/** An array with fields, such as a driver's rows with their `count`. Its own names are indexes, `length`, the rest. */
const arrayWithFields: Builtin = {
  name: "Array",
  inParts: true,
  is: (value) => Array.isArray(value) && Object.getOwnPropertyNames(value).at(-1) !== "length",
  open(array) {
    const names = Object.getOwnPropertyNames(array)
    const fields = (enumerable: boolean) =>
      names
        .slice(names.indexOf("length") + 1)
        .filter((name) => Object.prototype.propertyIsEnumerable.call(array, name) === enumerable)
        .map((name) => [name, array[name]])
    return [Array.from(array), Object.fromEntries(fields(true)), Object.fromEntries(fields(false))]
  },
  close([items, fields, hidden]) {
    for (const [name, value] of Object.entries(hidden)) Object.defineProperty(items, name, { value, writable: true })
    return Object.defineProperties(items, Object.getOwnPropertyDescriptors(fields))
  }
}

export const all: ReadonlyArray<Builtin> = [
  arrayWithFields,
  named("URLSearchParams", () => new URLSearchParams()),
  named("Headers", () => new Headers()),
  named("FormData", () => new FormData()),
  { name: "Chunk", is: Chunk.isChunk, open: (chunk) => [...chunk], close: Chunk.fromIterable },
  { name: "HashSet", is: HashSet.isHashSet, open: (set) => [...set], close: HashSet.fromIterable },
  { name: "HashMap", is: HashMap.isHashMap, open: (map) => new Map(map), close: HashMap.fromIterable },
  {
    name: "BigDecimal",
    is: BigDecimal.isBigDecimal,
    open: ({ value, scale }) => ({ value, scale }),
    close: ({ value, scale }) => BigDecimal.make(value, scale)
  },
  {
    name: "Result",
    is: Result.isResult,
    open: Result.match({ onSuccess: (success) => ({ success }), onFailure: (failure) => ({ failure }) }),
    close: (content) => ("success" in content ? Result.succeed(content.success) : Result.fail(content.failure))
  },
  {
    name: "Exit",
    is: Exit.isExit,
    open: Exit.match({ onSuccess: (value) => ({ value }), onFailure: (cause) => ({ cause }) }),
    close: (content) => ("value" in content ? Exit.succeed(content.value) : Exit.failCause(content.cause))
  },
  {
    name: "Cause",
    is: Cause.isCause,
    open: (cause) => ({ reasons: cause.reasons.map(openReason) }),
    close: ({ reasons }) => Cause.fromReasons(reasons.map(closeReason))
  }
]

export const of = (value: object): Builtin | undefined => all.find(({ is }) => is(value))

export const byName = (name: unknown): Builtin | undefined => all.find((builtin) => builtin.name === name)
