/** A `multipart/form-data` body as its parts, so that its boundary does not count and its files can be left out. */
import { Buffer } from "node:buffer"
import { createHash } from "node:crypto"
import * as Body from "../../cassette/Body.ts"
import type { Json } from "../../cassette/Json.ts"

export interface Section {
  readonly name: string
  readonly filename: string | undefined
  readonly type: string | undefined
  /** A view into the body. */
  readonly content: Buffer
}

const parameter = (header: string, name: string) =>
  new RegExp(`;\\s*${name}=(?:"([^"]*)"|([^;\\s]+))`, "i").exec(header)?.slice(1).join("")

/** Nothing for any other kind of body. A body that was cut gives the parts that had begun. */
export const sections = (bytes: Uint8Array, contentType: unknown): Array<Section> => {
  const type = String(contentType)
  const boundary = /^multipart\/form-data/i.test(type) && parameter(type, "boundary")
  if (!boundary) return []
  const body = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)
  const found: Array<Section> = []
  for (let at = body.indexOf(`--${boundary}`); at >= 0;) {
    const blank = body.indexOf("\r\n\r\n", at)
    if (blank < 0) break
    const head = body.toString("utf8", at, blank)
    if (head.trimStart().startsWith(`--${boundary}--`)) break
    const disposition = /^content-disposition:(.*)/im.exec(head)?.[1] ?? ""
    at = body.indexOf(`\r\n--${boundary}`, blank + 4)
    found.push({
      name: parameter(disposition, "name") ?? "",
      filename: parameter(disposition, "filename\\*?"),
      type: /^content-type:(.*)/im.exec(head)?.[1]!.trim(),
      content: body.subarray(blank + 4, at < 0 ? undefined : at)
    })
  }
  return found
}

export const digest = (bytes: Uint8Array | string): string =>
  `sha256:${createHash("sha256").update(bytes).digest("hex")}`

export const anyType = "application/octet-stream"

/** The `body` of a call's stored arguments. */
export const describe = (bytes: Uint8Array, contentType: unknown): Json => {
  const parts = sections(bytes, contentType).map(({ name, filename, type = anyType, content }): Json => {
    const body = Body.encode(content)
    if (filename === undefined) return { name, value: "text" in body ? body.text : body }
    return { name, filename, type, size: content.length, digest: digest(content), content: body }
  })
  return parts.length > 0 ? { parts } : Body.encode(bytes)
}
