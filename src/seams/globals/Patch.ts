/** Replaces a property of the runtime for as long as someone holds it. */
import { syncBuiltinESMExports } from "node:module"
import * as Run from "../../kernel/Run.ts"

export type Fn = (this: any, ...args: Array<any>) => any

/** `Bun` and `Deno`, where they exist. */
export const host: { readonly Bun?: any; readonly Deno?: any } = globalThis as {}

export class Patch {
  readonly #target: any
  readonly #key: PropertyKey
  readonly #describe: (stock: any) => PropertyDescriptor
  #users = 0
  #stock: unknown
  #before: PropertyDescriptor | undefined
  #ours: PropertyDescriptor | undefined

  constructor(target: object, key: PropertyKey, describe: (stock: any) => PropertyDescriptor) {
    this.#target = target
    this.#key = key
    this.#describe = describe
  }

  /** Returns whether the property changed, as does `release`. */
  hold(): boolean {
    if (this.#users++ > 0) return false
    const stock = this.#target[this.#key]
    this.#before = Object.getOwnPropertyDescriptor(this.#target, this.#key)
    // Prepared once, unless someone else has replaced the property since.
    if (stock !== this.#stock) this.#ours = this.#describe((this.#stock = stock))
    const writable = "value" in this.#ours! && { writable: true }
    return Reflect.defineProperty(this.#target, this.#key, { ...writable, ...this.#ours })
  }

  release(): boolean {
    if (--this.#users > 0) return false
    const now = Object.getOwnPropertyDescriptor(this.#target, this.#key)
    // Whoever patched over ours keeps theirs.
    if (now?.value !== this.#ours!.value || now?.get !== this.#ours!.get) return false
    return Reflect.defineProperty(this.#target, this.#key, this.#before!)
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

/** Returns how to release them. */
export const hold = (patches: ReadonlyArray<Patch>): (() => void) => {
  const apply = (step: "hold" | "release") =>
    Run.quietly(() => {
      let changed = false
      for (const patch of patches) changed = patch[step]() || changed
      // For `import { randomUUID } from "node:crypto"`.
      if (changed) syncBuiltinESMExports()
    })
  apply("hold")
  return () => apply("release")
}
