/** Lets a failure that repeats through in a burst and then a few times a minute, so that it cannot crowd out a rare one. */
import * as Stock from "../kernel/Stock.ts"

const perMinute = 3
const maxKeys = 5000

const buckets = (burst: number) => {
  const levels = new Map<string, { tokens: number; at: number }>()
  return (key: string): boolean => {
    const now = Stock.now()
    let bucket = levels.get(key)
    if (bucket === undefined) {
      if (levels.size >= maxKeys) levels.clear()
      levels.set(key, (bucket = { tokens: burst, at: now }))
    }
    bucket.tokens = Math.min(burst, bucket.tokens + ((now - bucket.at) / 60_000) * perMinute)
    bucket.at = now
    return bucket.tokens >= 1 && bucket.tokens-- > 0
  }
}

/** Ids, counts and durations differ from one occurrence of a failure to the next. */
const shapeOf = (text: string) => text.slice(0, 200).replace(/[\w-]*\d[\w-]*/g, "#")

export const make = (): ((route: string, status: number, error: unknown) => boolean) => {
  const byMessage = buckets(10)
  // Messages that quote their input all differ, so the line that threw has a wider limit of its own.
  const bySite = buckets(50)
  return (route, status, error) => {
    const { name = "", message = typeof error === "string" ? error : "" } = error instanceof Error ? error : {}
    const kind = `${route} ${status} ${name}`
    if (!byMessage(`${kind} ${shapeOf(message)}`)) return false
    return !(error instanceof Error) || bySite(`${kind} ${/\n\s+at .*/.exec(error.stack ?? "")?.[0]}`)
  }
}
