/** Finds the secrets in a `Cookie` or `Set-Cookie` header. */
import { Buffer } from "node:buffer"
import * as Encodings from "./Encodings.ts"
import { type Edit, type Scan, within } from "./Encodings.ts"
import * as Names from "./Names.ts"
import type { Pass } from "./Pass.ts"
import type { Place } from "./Place.ts"
import * as Text from "./Text.ts"

const signed = /^(?:s:)?(.*)\.([A-Za-z\d+/]{43}=?)$/dgs

/** The view through which a value is JSON, if there is one. */
const asJson = (value: string): Encodings.View | undefined => {
  if (Text.isDocument(value)) return (raw, scan) => scan(raw)
  const isEncoded = /^[\w+/-]+=*$/.test(value) && Text.isDocument(Buffer.from(value, "base64").toString())
  return isEncoded ? Encodings.base64 : undefined
}

/** `theme=dark` stays, and so does the value of a signed cookie, unless that looks like a token itself. */
const cookie = (value: string, name: string, header: Place, pass: Pass) => {
  const own = header.child(name)
  const { policy, reason } = own
  const as =
    (ruling: Place["ruling"]): Scan =>
    (text) =>
      Text.locate(text, own.ruled(ruling), pass)
  if (own.ruling === "allowed" || reason?.as) return as(own.ruling)(value)

  const isSecret = value.length >= 16 || (reason && (reason.only?.test(value) ?? true)) || /sess/i.test(name)
  const secret = as(
    isSecret ? (reason ? { ...reason, only: undefined } : policy.found({ by: "name", rule: name })) : undefined
  )
  const fields = as(policy.found({ by: "shape", rule: "cookie-token", only: Names.tokenLike, isDeep: true }))
  const hasSecretName = reason && (reason.only?.test("a") ?? true)
  const content = (text: string, otherwise: Scan) =>
    (hasSecretName ? undefined : asJson(text))?.(text, fields) ?? otherwise(text)

  if (/^eyJ[\w-]*\.[\w-]*\./.test(value) || value.search(signed) === -1) return content(value, secret)
  return [
    ...within(value, signed, (kept) => content(kept, Names.tokenLike.test(kept) ? secret : as(undefined)), 1),
    ...within(value, signed, secret, 2)
  ]
}

export const scan = (text: string, place: Place, pass: Pass, isSetCookie: boolean): ReadonlyArray<Edit> => {
  const pattern = isSetCookie ? /^([^=;]*)="?([^;]*[^;"])?/dg : /(?:^|; ?)([^=;]*)="?([^;]*[^;"])?/dg
  const each = (raw: string, { 1: name }: RegExpExecArray) =>
    Encodings.percent(raw, (value) => cookie(value, name!, place, pass))
  return [...within(text, pattern, each, 2), ...(pass.search?.(text) ?? [])]
}
