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

const parse = (sql: string): Columns => {
  const qualified = qualifier(sql)
  const tokens = Array.from(sql.matchAll(token))
  const params: Array<string | undefined> = []
  const literals: Array<Columns["literals"][number]> = []
  const identifiers: Array<string> = []
  let [depth, position, count, comparedAt] = [0, 0, 0, 0]
  let compared: string | undefined
  let insert: { columns: Array<string>; depth: number; rows?: number } | undefined

  tokens.forEach(({ 0: text, index }, at) => {
    const word = text.toLowerCase()
    if (text === "(") depth++
    if (text === ")") depth--
    if (depth < comparedAt || (text === "," && depth === comparedAt) || boundary.test(word)) compared = undefined

    if (word === "into") insert = { columns: [], depth }
    else if (insert && insert.rows === undefined) {
      if (word === "values" || word === "select")
        [insert.rows, position] = [insert.depth + Number(word === "values"), 0]
    } else if (insert && depth <= insert.depth && boundary.test(word)) insert = undefined
    else if (text === "," && insert && depth <= insert.rows!) position = depth === insert.rows ? position + 1 : 0

    if (/^[$?@']/.test(text)) {
      const mirrored = tokens[at + 1]?.[0] === "=" ? tokens[at + 2]?.[0].replace(/["`]/g, "") : undefined
      const bare = insert?.columns[position] ?? compared ?? mirrored
      const column = bare && qualified(bare)
      if (text.startsWith("'")) literals.push({ start: index + 1, text: text.replace(/^'|'$/g, ""), column })
      else params[Math.min(text === "?" ? count++ : Number(text.slice(1)) - 1, 65_535)] ??= column
    } else if (comparison.test(word)) {
      ;[compared, comparedAt] = [identifiers.at(-1), depth]
    } else if (!filler.test(word) && !boundary.test(word)) {
      const name = text.replace(/["`]/g, "")
      identifiers.push(name)
      if (insert && insert.rows === undefined && depth > insert.depth) insert.columns.push(name)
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
