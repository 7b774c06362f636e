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

/** The `kind` of an error and its causes, with the app's line that threw it, and the `text` that they carry. */
const describe = (error: unknown) => {
  const kinds: Array<unknown> = []
  const texts: Array<string> = []
  try {
    for (let link: any = error, depth = 0; link !== undefined && link !== null && depth < 5; depth++) {
      kinds.push(link.name, link._tag, link.code)
      const fields = typeof link === "object" ? [link.message, ...Object.values(link).slice(0, 10)] : [link]
      texts.push(...fields.filter((field) => typeof field === "string").map(shapeOf))
      link = link.cause
    }
    kinds.push(/\n\s+at (?!.*(?:node_modules|node:|native)).*/.exec((error as Error)?.stack ?? "")?.[0])
    return { kind: kinds.join(), text: texts.join() }
  } catch {
    return { kind: "unreadable", text: texts.join() }
  }
}

export const make = (): ((route: string, status: number, error: unknown) => boolean) => {
  const byText = buckets(10)
  // Messages that quote their input all differ, so the kind of error has a wider limit of its own.
  const byKind = buckets(50)
  return (route, status, error) => {
    const { kind, text } = describe(error)
    const key = `${route} ${status} ${kind}`
    return byText(`${key} ${text}`) && byKind(key)
  }
}
