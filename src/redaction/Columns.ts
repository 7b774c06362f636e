/** Names the values of an SQL statement by their columns. It reads no more of the grammar than that takes. */
import * as Json from "../cassette/Json.ts"
import { toBinary } from "./Encodings.ts"
import * as Names from "./Names.ts"

/** The column of each position, where it is known. */
export type Row = ReadonlyArray<string | undefined>

export interface Columns {
  readonly params: Row
  readonly literals: ReadonlyArray<{
    readonly start: number
    readonly text: string
    readonly column: string | undefined
  }>
  readonly identifiers: ReadonlyArray<string>
}

const token = /--[^\n]*|'[^']*'?|"[^"]*"?|`[^`]*`?|[$?@]\d+|::\w+|[A-Za-z_]\w*|[<>!]?=|<>|[?(),*]/g
const comparison = /^(?:[<>!]?=|<>|i?like|in|is)$/
const boundary = /^(?:and|or|where|set|from|on|limit|offset|order|group|having|select|returning|when|conflict)$/
const filler = /^(?:not|as|distinct|values|null|default|[(),*]|::.*|--.*)$/s

const secretTable = /\b(?:from|into|update|join)\s+[\w."`]{0,128}?(session|token|api_?key|secret)s?\b/i

/** Names a column with its table, as in `sessions.id`, where only the two together say that it is secret. */
export const qualifier = (sql: string): ((column: string) => string) => {
  const table = secretTable.exec(sql)?.[1]!.toLowerCase()
  return (column) => (table && Names.isSecretColumn(`${table}s_${column}`) ? `${table}s.${column}` : column)
}

const unquoted = (name: string) => name.replace(/["`]/g, "")

/** Follows an `INSERT`, whose values are named by their position in its list of columns. */
class Insert {
  readonly #depth: number
  readonly #columns: Array<string> = []
  /** How many brackets are open around a value, once the list of columns is over. */
  #valueDepth: number | undefined
  #position = 0

  constructor(depth: number) {
    this.#depth = depth
  }

  get column(): string | undefined {
    return this.#columns[this.#position]
  }

  /** Takes the next token. False when that ends the values. */
  advance(word: string, depth: number): boolean {
    if (this.#valueDepth === undefined) {
      if (word === "values") this.#valueDepth = this.#depth + 1
      if (word === "select") this.#valueDepth = this.#depth
      return true
    }
    if (word === "," && depth <= this.#valueDepth) this.#position = depth === this.#valueDepth ? this.#position + 1 : 0
    return depth > this.#depth || !boundary.test(word)
  }

  identifier(name: string, depth: number): void {
    if (this.#valueDepth === undefined && depth > this.#depth) this.#columns.push(name)
  }
}

const maxParam = 65_535

const parse = (sql: string): Columns => {
  const qualified = qualifier(sql)
  const tokens = Array.from(sql.matchAll(token))
  const params: Array<string | undefined> = []
  const literals: Array<Columns["literals"][number]> = []
  const identifiers: Array<string> = []
  let depth = 0
  let questionMarks = 0
  /** The left side of the comparison or assignment that is going on. */
  let compared: { readonly column: string | undefined; readonly depth: number } | undefined
  let insert: Insert | undefined

  tokens.forEach(({ 0: text, index }, at) => {
    const word = text.toLowerCase()
    if (text === "(") depth++
    if (text === ")") depth--
    if (compared && (depth < compared.depth || (text === "," && depth === compared.depth) || boundary.test(word)))
      compared = undefined
    if (word === "into") insert = new Insert(depth)
    else if (insert && !insert.advance(word, depth)) insert = undefined

    const isValue = /^[$?@']/.test(text)
    if (isValue) {
      const rightSide = tokens[at + 1]?.[0] === "=" ? tokens[at + 2]?.[0] : undefined
      const bare = insert?.column ?? compared?.column ?? (rightSide && unquoted(rightSide))
      const column = bare && qualified(bare)
      if (text.startsWith("'")) literals.push({ start: index + 1, text: text.replace(/^'|'$/g, ""), column })
      else params[Math.min(text === "?" ? questionMarks++ : Number(text.slice(1)) - 1, maxParam)] ??= column
    } else if (comparison.test(word)) {
      compared = { column: identifiers.at(-1), depth }
    } else if (!filler.test(word) && !boundary.test(word)) {
      identifiers.push(unquoted(text))
      insert?.identifier(unquoted(text), depth)
    }
  })
  return { params, literals, identifiers }
}

/** The statement in an object that has `params`, and the key of its text. */
export const statementIn = (json: Json.JsonObject): (Columns & { readonly key: string }) | undefined => {
  const key = Json.isArray(json["params"]) && ["sql", "query"].find((key) => typeof json[key] === "string")
  return key ? { ...parse(toBinary(json[key] as string)), key } : undefined
}

/** The names of a result's row. The selected columns after a `*` count from its end. */
export const ofRow = (row: ReadonlyArray<unknown>, selected: ReadonlyArray<string>): Row => {
  const star = selected.indexOf("*")
  const afterStar = selected.slice(star)
  return row.map((_, index) => (star === -1 || index < star ? selected[index] : afterStar.at(index - row.length)))
}
