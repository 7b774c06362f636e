/** Another tool's file as plain data, within limits. */
import { Buffer } from "node:buffer"
import * as Yaml from "yaml"
import { Refused } from "../cassette/Document.ts"

const maxBytes = 64 * 1024 * 1024
const maxTokens = 3_000_000
const maxDepth = 100
const tooDeep = `The file nests deeper than ${maxDepth} levels.`

export const refuse = (message: string): never => {
  throw new Refused({ message })
}

/** In YAML every scalar is a string, bytes or null, so that a body such as `1.10` keeps its spelling. */
export const parse = (file: Uint8Array): unknown => {
  if (file.length > maxBytes) refuse("The file holds more than 64 MiB, the limit for an import.")
  const text = orRefuse(() => new TextDecoder("utf-8", { fatal: true }).decode(file), "UTF-8 text")
  return /^\s*(\{\s*"|\[\s*\{\s*")/.test(text) ? orRefuse(() => JSON.parse(text), "valid JSON") : parseYaml(text)
}

const orRefuse = <A>(read: () => A, expected: string): A => {
  try {
    return read()
  } catch (cause) {
    return refuse(`The file is not ${expected} (${(cause as Error).message}).`)
  }
}

const parseYaml = (text: string) => {
  let tokens = 0
  for (const _ of new Yaml.Lexer().lex(text)) {
    if (++tokens > maxTokens) refuse("The file holds more than 3 million YAML tokens, the limit for an import.")
  }
  const lineCounter = new Yaml.LineCounter()
  const options = { schema: "failsafe", resolveKnownTags: false, uniqueKeys: false } as const
  const { contents, errors } = orRefuse(
    () => Yaml.parseDocument(text, { ...options, prettyErrors: false, lineCounter }),
    "YAML"
  )
  const [error] = errors
  if (error?.code === "RESOURCE_EXHAUSTION") refuse(tooDeep)
  if (error) refuse(`The file is not valid YAML (line ${lineCounter.linePos(error.pos[0]).line}: ${error.message}).`)
  return toData(contents)
}

/** Unlike the library's `toJS`, this weighs each alias by what it stands for, and finds it in constant time. */
const toData = (root: unknown) => {
  const anchors = new Map<string, { readonly data: unknown; readonly size: number }>()
  let size = 0
  const visit = (node: unknown, depth: number): unknown => {
    if (depth > maxDepth) refuse(tooDeep)
    if (!Yaml.isNode(node)) return null
    if (Yaml.isAlias(node)) {
      const target = anchors.get(node.source) ?? refuse(`The alias *${node.source} has no anchor before it.`)
      if ((size += target.size) > maxBytes) refuse("The file's aliases expand to more than 64 MiB.")
      return target.data
    }
    const before = size
    const child = (item: unknown) => visit(item, depth + 1)
    const name = (key: unknown) => {
      const data = child(key)
      return typeof data === "string" || data === damaged || data === null || data instanceof Uint8Array
        ? data
        : refuse("One of the file's keys is a list or a map.")
    }
    size += 16 + (Yaml.isScalar(node) ? String(node.value).length : 0)
    const data = Yaml.isScalar(node)
      ? scalar(node)
      : Yaml.isMap(node)
        ? Object.fromEntries(
            node.items.map(({ key, value }) => {
              const field = name(key)
              return [String(field), field === damaged ? damaged : child(value)]
            })
          )
        : node.items.map(child)
    if (node.anchor) anchors.set(node.anchor, { data, size: size - before })
    return data
  }
  return visit(root, 0)
}

const notBase64 = /[^\w\s+/=-]/

/** Stands for bytes that cannot be read. No field accepts it, so only its own entry is lost. */
export const damaged: unique symbol = Symbol("damaged")

// Ruby writes `!binary`, and the others `!!binary`. No other tag has any effect.
const scalar = ({ tag, type, value }: Yaml.Scalar) => {
  if (tag?.endsWith("binary")) return notBase64.test(String(value)) ? damaged : fromBase64(String(value))
  return type === "PLAIN" && !tag && /^(|~|null)$/.test(String(value)) ? null : value
}

/** `Buffer.from` skips what is not base64, which would import a damaged body as a good one. */
export const fromBase64 = (text: string): Buffer => {
  if (notBase64.test(text)) throw new Error("a body that is marked as base64 is not base64")
  return Buffer.from(text, "base64")
}
