/** Markup in which whatever is interpolated stays text, and stored values as markup. */
import * as Body from "../cassette/Body.ts"
import * as Json from "../cassette/Json.ts"
import * as Summary from "../cassette/Summary.ts"
import { printable } from "../replayer/Printable.ts"

export class Html {
  readonly markup: string
  constructor(markup: string) {
    this.markup = markup
  }
}

export type Child = Html | string | number | false | undefined | ReadonlyArray<Child>

const render = (child: Child): string => {
  if (child instanceof Html) return child.markup
  if (Array.isArray(child)) return child.map(render).join("")
  if (child === false || child === undefined) return ""
  return printable(String(child as string).replaceAll("\r\n", "\n")).replace(/[&<>"']/g, (c) => `&#${c.charCodeAt(0)};`)
}

/** Not named `html`, because the formatter would lay such templates out, and their spaces would reach the page. */
export const h = (strings: TemplateStringsArray, ...children: Array<Child>): Html =>
  new Html(strings.reduce((markup, text, index) => markup + render(children[index - 1]) + text))

/** In pieces, so that the browser lays out only what is on screen. */
const text = (content: string): Html => {
  const pieces = content.match(/[^]{1,16000}(?:\n|$)|[^]{1,16000}/gu) ?? []
  return h`<pre tabindex="0">${pieces.map((piece) => h`<span>${piece}</span>`)}</pre>`
}

export const fields = (pairs: ReadonlyArray<readonly [string, Child]>): Child => {
  const shown = pairs.filter(([, child]) => child !== undefined && child !== false)
  return shown.length > 0 && h`<dl>${shown.map(([name, child]) => h`<dt>${name}</dt><dd>${child}</dd>`)}</dl>`
}

const body = (stored: Body.Body) => {
  if ("base64" in stored) return h`${Body.size(stored)} bytes, as base64${text(stored.base64)}`
  // Indented only where that loses nothing, such as the last digits of a large number.
  const json = Json.tryParse(stored.text)
  const isExact = json !== undefined && JSON.stringify(json) === stored.text.trim()
  return stored.text === "" ? h`<i>empty</i>` : text(isExact ? JSON.stringify(json, undefined, 2) : stored.text)
}

const isRecord = (json: unknown): json is Json.JsonObject => Json.isObject(json) && !("$" in json)

const table = (rows: ReadonlyArray<Json.Json>) => {
  const columns = (row: Json.Json | undefined) => (isRecord(row) ? Object.keys(row) : [])
  const names = columns(rows[0])
  const shape = JSON.stringify(names)
  if (names.length === 0 || !rows.every((row) => JSON.stringify(columns(row)) === shape)) return undefined
  const cells = (row: Json.Json) => Object.values(row!).map((cell) => h`<td>${Summary.value(cell)}</td>`)
  if (rows.length > 500) return text(rows.map(Summary.value).join("\n"))
  return h`<div class="rows" tabindex="0"><table><tr>${names.map((name) => h`<th>${name}</th>`)}</tr>
${rows.map((row) => h`<tr>${cells(row)}</tr>`)}</table></div>`
}

/** An error, with its stack and properties on a click, and then its causes. */
const error = (json: Json.JsonObject): Html => {
  const { cause, errors, ...own } = isRecord(json["value"]) ? json["value"] : ({} as Json.JsonObject)
  const stack = typeof json["stack"] === "string" && text(json["stack"])
  const causes = [cause, errors].flat().filter((found) => found !== undefined)
  return h`<details class="error"><summary>${Summary.error(json)}</summary>${stack}${record(own)}</details>
${fields(causes.map((found) => ["caused by", value(found)]))}`
}

export const record = (json: Json.JsonObject): Child =>
  fields(Object.entries(json).map(([name, field]) => [name, value(field)]))

export const value = (json: Json.Json | undefined): Child => {
  if (json === undefined) return undefined
  if (Body.is(json) && typeof ("text" in json ? json.text : json.base64) === "string") return body(json)
  if (Json.isObject(json) && json["$"] === "error") return error(json)
  if (isRecord(json) && Object.keys(json).length > 0) {
    // Lists within lists soon run out of width.
    return Json.nestsDeeperThan(json, 6) ? text(JSON.stringify(json, undefined, 2)) : record(json)
  }
  const line = typeof json === "string" && json !== "" ? json : Summary.value(json)
  return (Json.isArray(json) && table(json)) || (line.length > 400 ? text(line) : h`<code>${line}</code>`)
}
