/** Replaces a property of the runtime for as long as someone holds it. */
import { syncBuiltinESMExports } from "node:module"
import * as Run from "../../kernel/Run.ts"

export type Fn = (this: any, ...args: Array<any>) => any

/** `Bun` and `Deno`, where they exist. */
export const host: { readonly Bun?: any; readonly Deno?: any } = globalThis as {}

/** Our replacement for one value of a property. */
interface Cover {
  readonly stock: object
  readonly before: PropertyDescriptor
  readonly ours: PropertyDescriptor
  users: number
}

/** A spy or a fake clock of Jest, Vitest, Bun, Sinon or `node:test`, whose fake timers are bound private methods. */
const isDouble = (value: any): boolean =>
  typeof value === "function" &&
  (["mock", "isMock", "clock", "isSinonProxy"].some((mark) => value[mark]) || value.name.startsWith("bound #"))

/** A property was replaced since the builtin modules' exports were brought up to date. */
let changed = false

export class Patch {
  readonly #target: any
  readonly #key: PropertyKey
  readonly #describe: (stock: any) => PropertyDescriptor
  /** By the value that it covers, and by its own. */
  readonly #covers = new WeakMap<object, Cover>()
  #last: Cover | undefined

  constructor(target: object, key: PropertyKey, describe: (stock: any) => PropertyDescriptor) {
    this.#target = target
    this.#key = key
    this.#describe = describe
  }

  /** Covers whatever is there now, as a test's mock may have removed ours. Returns what to release. */
  hold(): Cover | undefined {
    const found = this.#target[this.#key]
    const last = this.#last
    if (last && last.users > 0 && found !== undefined && found === last.ours.value) {
      last.users++
      return last
    }
    if (Object(found) !== found) return undefined
    // A double that was put over ours stays on top, where it sees the calls of a replay too.
    const isOverOurs = last && last.users > 0 && !this.#covers.has(found) && isDouble(found) && !isDouble(last.stock)
    const cover = (this.#last = isOverOurs ? last : (this.#covers.get(found) ?? this.#cover(found)))
    if (!isOverOurs && !this.#shows(cover)) this.#define(cover.ours)
    cover.users++
    return cover
  }

  release(cover: Cover | undefined): void {
    // Whoever patched over ours keeps theirs.
    if (cover && --cover.users === 0 && this.#shows(cover)) this.#define(cover.before)
  }

  #define(property: PropertyDescriptor) {
    if (Reflect.defineProperty(this.#target, this.#key, property)) changed = true
  }

  #cover(stock: object): Cover {
    const before = Object.getOwnPropertyDescriptor(this.#target, this.#key)!
    const ours = this.#describe(stock)
    const cover = { stock, before, ours: "value" in ours ? { writable: true, ...ours } : ours, users: 0 }
    this.#covers.set(stock, cover).set(ours.value ?? stock, cover)
    return cover
  }

  #shows({ ours }: Cover): boolean {
    const now = Object.getOwnPropertyDescriptor(this.#target, this.#key)
    return now?.value === ours.value && now?.get === ours.get
  }
}

/** Replaces a function wherever `target` inherits it from. There is no patch for what this runtime lacks or has frozen. */
export const replace = (target: any, key: PropertyKey, make: (stock: Fn) => Fn): Array<Patch> => {
  if (typeof target?.[key] !== "function") return []
  if (!Object.hasOwn(target, key)) return replace(Object.getPrototypeOf(target), key, make)
  const describe = (stock: Fn) => {
    const ours = make(stock)
    if (ours === stock) return { value: stock }
    for (const [name, property] of ownProperties(stock)) {
      if (typeof name === "string" || !Object.hasOwn(ours, name)) Reflect.defineProperty(ours, name, property)
    }
    return { value: ours }
  }
  return [new Patch(target, key, describe)]
}

const ownProperties = (source: object) =>
  Reflect.ownKeys(source).map((name) => [name, Object.getOwnPropertyDescriptor(source, name)!] as const)

export type Part = "globals" | "crypto"

/** The current run, unless its app has turned `part` off. Another app or the preload may hold the patches anyway. */
export const runOf = (part: Part = "globals"): Run.Run | undefined => {
  const run = Run.current()
  const without = run?.boot.without
  return without === "globals" || without === part ? undefined : run
}

/** `live` calls the stock function: with the app's arguments, unless it is given others. */
export type Handler = (run: Run.Run, args: Array<any>, live: (args?: Array<any>) => any, self: any) => any

/** Sends the calls that are made in a run to `handler`. All others go straight to the stock function. */
export const intercept = (target: unknown, key: PropertyKey, handler: Handler, part?: Part): Array<Patch> =>
  replace(target, key, (stock) => intercepting(stock, handler, part))

export const intercepting = (stock: Fn, handler: Handler, part?: Part): Fn =>
  function (...args) {
    const run = runOf(part)
    return run ? handler(run, args, (given = args) => stock.apply(this, given), this) : stock.apply(this, args)
  }

const apply = <A>(step: () => A) =>
  Run.quietly(() => {
    const result = step()
    // For `import { randomUUID } from "node:crypto"`.
    if (changed) syncBuiltinESMExports()
    changed = false
    return result
  })

/** Returns how to release them. */
export const hold = (patches: ReadonlyArray<Patch>): (() => void) => {
  const covers = apply(() => patches.map((patch) => patch.hold()))
  return () => apply(() => patches.forEach((patch, index) => patch.release(covers[index])))
}
