/** Copies what the app could change after a call, and counts its size on the way. */
import type * as Json from "../cassette/Json.ts"
import * as Value from "../cassette/Value.ts"

export class OverBudget extends Error {}

export interface Budget {
  /** About how many bytes may still be kept. */
  left: number
}

export type Encode = (value: unknown) => Json.Json

const sizeOf = (value: unknown) => (typeof value === "string" ? value.length + 4 : 8)

/** Throws `OverBudget` as soon as the budget is spent, so a huge value is never copied whole. */
export const take = (value: unknown, budget: Budget, encode: Encode = Value.encode, depth = 0): unknown => {
  budget.left -= sizeOf(value)
  if (budget.left < 0) throw new OverBudget()
  if (typeof value !== "object" || value === null) return value
  if (depth >= Value.maxDepth) throw new RangeError(`a value is cyclic, or nests deeper than ${Value.maxDepth} levels`)

  if (Array.isArray(value)) {
    const copy = []
    for (let at = 0; at < value.length; at++) copy.push(take(value[at], budget, encode, depth + 1))
    return copy
  }
  if (Value.isPlain(value)) {
    // A spread copies a row in one step, and most of its fields need no more.
    const copy: Record<string, unknown> = { ...value }
    for (const key in copy) {
      const field = copy[key]
      budget.left -= key.length
      if (typeof field === "object") copy[key] = take(field, budget, encode, depth + 1)
      else budget.left -= sizeOf(field)
    }
    if (budget.left < 0) throw new OverBudget()
    return copy
  }
  if (value instanceof Value.Deferred) return value
  if (value instanceof Value.Secret)
    return new Value.Secret(take(value.value, budget, encode, depth), value.origin, value.name)
  if (value instanceof Value.Tagged) return new Value.Tagged(value.tag, take(value.value, budget, encode, depth + 1))
  if (value instanceof Date) return new Date(value.getTime())
  if (value instanceof Uint8Array) {
    if ((budget.left -= value.length) < 0) throw new OverBudget()
    // A Buffer's own `slice` would share its memory.
    return Uint8Array.prototype.slice.call(value)
  }
  const json = take(encode(value), budget) as Json.Json
  return new Value.Deferred(() => json)
}
