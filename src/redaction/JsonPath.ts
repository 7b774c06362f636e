/** The JSON paths of rules: `$.user.ssn`, `$.items[0]`, `$.items[*].pin`, `$.*.id`, `$..note` and `$["a b"]`. */
import type * as Json from "../cassette/Json.ts"

/** Without a `key`, a step takes any. A `deep` one may skip levels first. */
export type JsonPath = ReadonlyArray<{ readonly key: string | undefined; readonly deep: boolean }>

const step = /(\.\.)?(?:(?:(?<=\.\.)|\.)([^\s.[\]]+)|\[(?:(\d+|\*)|"([^"]*)"|'([^']*)')\])/gy

/** Throws a `SyntaxError` that says what is wrong. */
export const parse = (text: string): JsonPath => {
  const steps = Array.from(text.slice(1).matchAll(step))
  if (!text.startsWith("$") || steps.length === 0 || steps.map(([source]) => source).join("") !== text.slice(1)) {
    throw new SyntaxError(
      `${JSON.stringify(text)} is not a JSON path. Write it like $.user.ssn, $.items[*].pin, $..note or $["a b"].`
    )
  }
  return steps.map(([, deep, name, index, double, single]) => ({
    key: (name ?? index) === "*" ? undefined : (name ?? index ?? double ?? single),
    deep: deep !== undefined
  }))
}

export const matches = (steps: JsonPath, path: Json.Path): boolean => {
  let reached = [0]
  for (const key of path) {
    const next = reached.flatMap((at) => {
      const step = steps[at]
      if (step === undefined) return []
      return [...(step.deep ? [at] : []), ...(step.key === undefined || step.key === String(key) ? [at + 1] : [])]
    })
    if (next.length === 0) return false
    reached = [...new Set(next)]
  }
  return reached.includes(steps.length)
}
