/** Rows that come as arrays have no keys, so redaction needs their columns' names from the statement. */

const tokens = /--.*|\/\*[^]*?(?:\*\/|$)|'[^']*'?|"[^"]*"?|`[^`]*`?|(?:::\s*)?[\p{L}_][\p{L}\d_$]*(?:\.|\()?|[(),*]/gu
const clause = /^(?:from|into|where|group|having|order|limit|offset|union|intersect|except|for|on)$/

/** Each item of the outermost SELECT or RETURNING list goes by its last name: `u."token"::text` is `token`. */
export const of = (sql: string): Array<string> => {
  let names: Array<string> = []
  let depth = 0
  let listDepth = Infinity
  let inList = false
  let previous = ""
  for (const [token] of sql.matchAll(tokens)) {
    const word = token.toLowerCase().replace(/\($/, "")
    if ((word === "select" && depth < listDepth) || (word === "returning" && depth <= listDepth)) {
      names = [""]
      listDepth = depth
      inList = true
    } else if (inList && depth === listDepth && (token === ")" || (clause.test(word) && previous !== "distinct"))) {
      inList = false
    } else if (inList && depth === listDepth && token === ",") {
      names.push("")
    } else if (inList && (/^["`]|^[\p{L}_].*(?<![.(])$/u.test(token) || (token === "*" && depth === listDepth))) {
      names[names.length - 1] = token.replace(/^["`]|["`]$/g, "")
    }
    depth += token.endsWith("(") ? 1 : token === ")" ? -1 : 0
    previous = word
  }
  return names
}
