/** How the results of cryptography are stored: as secrets, and keys without their material. */
import { Buffer } from "node:buffer"
import * as Value from "../../cassette/Value.ts"
import type { Codec } from "../../kernel/Operation.ts"

const secret = (value: unknown) => new Value.Secret(value, "crypto")

const privateMembers = new Set(["d", "p", "q", "dp", "dq", "qi", "oth", "k", "priv"])

/** Results are bytes, text, booleans, keys, pairs of keys and JSON web keys. */
const store = (result: any): unknown => {
  if (typeof result === "string" || ArrayBuffer.isView(result)) return secret(result)
  if (result instanceof ArrayBuffer) return { buffer: secret(new Uint8Array(result)) }
  if (result instanceof CryptoKey) {
    return Value.later(() => {
      const { type, extractable, algorithm, usages } = result
      return { handle: { type, extractable, algorithm, usages } }
    })
  }
  if (result?.publicKey) return { pair: [store(result.publicKey), store(result.privateKey)] }
  if (typeof result !== "object") return result
  return Object.fromEntries(Object.entries(result).map(([k, v]) => [k, privateMembers.has(k) ? secret(v) : v]))
}

const revive = (stored: any): unknown => {
  if (typeof stored !== "object" || ArrayBuffer.isView(stored)) return stored
  if (stored.pair) return { publicKey: revive(stored.pair[0]), privateKey: revive(stored.pair[1]) }
  if (stored.handle) return dummyKey(stored.handle)
  return stored.buffer ? new Uint8Array(stored.buffer).buffer : stored
}

/** It has no material, and needs none: whatever is done with it is answered from the tape. */
export const dummyKey = (fields: object): CryptoKey =>
  Object.create(CryptoKey.prototype, Object.getOwnPropertyDescriptors(fields))

export const result: Codec<any, any> = { store, revive }

/** What a token's reader checks, and which gives nothing away. */
const publicClaims = new Set(["iss", "aud", "exp", "nbf", "iat"])

/** A text of under four characters is not looked for elsewhere, so its stand-in would disagree with its copies. */
const secretLeaves = (key: string, value: unknown) =>
  (typeof value === "string" ? value.length >= 4 : typeof value === "number") && !publicClaims.has(key)
    ? secret(value)
    : value

/** Decrypted JSON must still parse on replay, so each of its values is a secret of its own. */
export const plaintext: Codec<any, any> = {
  store(data) {
    const text = Buffer.from(data).toString()
    try {
      if (text.startsWith("{") && JSON.stringify(JSON.parse(text)) === text) {
        return { json: JSON.parse(text, secretLeaves), as: data.constructor.name }
      }
    } catch {}
    return store(data)
  },
  revive(stored) {
    if (!stored.json) return revive(stored)
    const text = JSON.stringify(stored.json)
    return stored.as === "String"
      ? text
      : stored.as === "Buffer"
        ? Buffer.from(text)
        : new TextEncoder().encode(text).buffer
  }
}
