/**
 * Cryptography as an effect, so that a masked token still verifies. No input is stored, nor anything computed from
 * its content: a call is known by its algorithm, the size of its data and its turn.
 */
import { Buffer } from "node:buffer"
import nodeCrypto from "node:crypto"
import * as Json from "../../cassette/Json.ts"
import * as Value from "../../cassette/Value.ts"
import * as Operation from "../../kernel/Operation.ts"
import * as Perform from "../../kernel/Perform.ts"
import * as Run from "../../kernel/Run.ts"
import type { Tape } from "../../kernel/Tape.ts"
import * as Calls from "./Calls.ts"
import * as Results from "./CryptoResults.ts"
import * as Patch from "./Patch.ts"

const sizeOf = (data: any): number | undefined =>
  typeof data === "string" ? Buffer.byteLength(data) : data?.byteLength

const nameOf = (algorithm: any): string | undefined => {
  const name = typeof algorithm === "string" ? algorithm : algorithm?.name
  if (typeof name !== "string") return undefined
  return name + word(nameOf(algorithm.hash)) + word(algorithm.namedCurve) + word(algorithm.iterations)
}

const word = (part: string | number | undefined) => (part ? ` ${part}` : "")

const operation = (name: string, describe: (args: Array<any>) => Record<string, unknown>): Calls.Described => ({
  seam: "crypto",
  name,
  value: name === "decrypt" || name === "decipher.update" ? Results.plaintext : Results.result,
  describe,
  present: Operation.withoutUndefined
})

const record = (target: unknown, key: string, handler: Patch.Handler) => Patch.intercept(target, key, handler, "crypto")

type Table = Record<string, (args: Array<any>) => Record<string, unknown>>

const recordAll = (target: unknown, prefix: string, style: typeof Calls.promised, table: Table) =>
  Object.entries(table).flatMap(([key, describe]) => record(target, key, style(operation(prefix + key, describe))))

const overData =
  (place: number): Table[string] =>
  (args) => ({ algorithm: nameOf(args[0]), size: sizeOf(args[place]) })

const subtle: Table = {
  digest: overData(1),
  sign: overData(2),
  verify: overData(3),
  encrypt: overData(2),
  decrypt: overData(2),
  deriveBits: ([algorithm, , length]) => ({ algorithm: nameOf(algorithm), length }),
  deriveKey: ([algorithm, , derived]) => ({ algorithm: nameOf(algorithm), derived: nameOf(derived) }),
  generateKey: ([algorithm]) => ({ algorithm: nameOf(algorithm) }),
  getPublicKey: ([key]) => ({ algorithm: nameOf(key?.algorithm) }),
  exportKey: ([format, key]) => ({ format, algorithm: nameOf(key?.algorithm) }),
  wrapKey: ([format, , , algorithm]) => ({ format, algorithm: nameOf(algorithm) }),
  unwrapKey: ([format, , , algorithm]) => ({ format, algorithm: nameOf(algorithm) })
}

const describeImport: Table[string] = ([format, , algorithm, , usages]) => ({
  format,
  algorithm: nameOf(algorithm),
  usages: String(usages)
})
const ImportKey: Calls.Described = { ...operation("importKey", describeImport), role: "lookup" }

/** Libraries cache their keys, so a replay may import one that the recorded run found ready. */
const importKey: Patch.Handler = (run, args, live) => {
  if (!run.offline) return Perform.promise(ImportKey, args, live)
  const real: Promise<CryptoKey> = Run.unrecorded(live)
  const wanted = Value.encode(Operation.describe(ImportKey, args))
  const isRecorded = (run as Tape).matcher.entriesOf(ImportKey).some((entry) => Json.equals(entry.args, wanted))
  if (!isRecorded) return real.catch(() => guessKey(args))
  // A real key is better where the material allows one, because a cache may keep it beyond this replay.
  let key: CryptoKey | undefined
  real.then(
    (imported) => (key = imported),
    () => {}
  )
  const value: typeof Results.result = {
    ...Results.result,
    revive: (stored) => key ?? Results.result.revive(stored, args)
  }
  return Perform.promise({ ...ImportKey, value }, args, () => real)
}

/** For material that is a stand-in, which no runtime can parse. */
const guessKey = ([format, material, algorithm, extractable, usages]: Array<any>) =>
  Results.dummyKey({
    type: format === "pkcs8" || material?.d || material?.priv ? "private" : material?.k ? "secret" : "public",
    extractable,
    usages,
    algorithm: {
      ...(typeof algorithm === "string" ? { name: algorithm } : algorithm),
      ...(algorithm.hash && { hash: { name: nameOf(algorithm.hash) } }),
      ...(nameOf(algorithm)?.startsWith("RSA") && { modulusLength: 2048 })
    }
  })

const derivations: Table = {
  pbkdf2: ([, , iterations, length, digest]) => ({ algorithm: digest, iterations, length }),
  scrypt: ([, , length, options]) => ({ length, cost: options?.N ?? options?.cost }),
  hkdf: ([digest, , , , length]) => ({ algorithm: digest, length }),
  argon2: ([algorithm, parameters]) => ({ algorithm, length: parameters?.tagLength })
}

const withKey: Table[string] = ([, data]) => ({ size: sizeOf(data) })

const node: Table = {
  ...derivations,
  ...Object.fromEntries(Object.entries(derivations).map(([name, describe]) => [`${name}Sync`, describe])),
  hash: overData(1),
  sign: overData(1),
  verify: overData(1),
  publicEncrypt: withKey,
  publicDecrypt: withKey,
  privateEncrypt: withKey,
  privateDecrypt: withKey
}

/** How many bytes each hash or signature has been given in a run. */
const fed = new WeakMap<object, number>()

const feed: Patch.Handler = (_run, [data], live, self) => {
  fed.set(self, (fed.get(self) ?? 0) + (sizeOf(data) ?? 0))
  return Run.quietly(live)
}

// Prototypes are patched, which catches saved references too. They do not know their algorithm, so a digest is
// always computed, and its length stands for it.
const digests = (name: string, prototype: unknown) => {
  const op = operation(`${name}.digest`, ([size, length]) => ({ size, length }))
  return [
    record(prototype, "update", feed),
    record(prototype, "digest", (run, _args, live, self) => {
      const digest = Run.quietly(live)
      return run.read(op, [fed.get(self), digest.length], () => digest)
    })
  ]
}

const signatures = (name: string, prototype: unknown) => {
  const op = operation(`${name}.final`, ([size]) => ({ size }))
  return [
    record(prototype, "update", feed),
    record(prototype, name, (run, _args, live, self) => run.read(op, [fed.get(self)], live))
  ]
}

const cipher: Table = { update: ([data]) => ({ size: sizeOf(data) }), final: () => ({}), getAuthTag: () => ({}) }

const describeHashing: Table[string] = ([, options]) => ({ algorithm: options?.algorithm ?? options })

export const patches = (): Array<Patch.Patch> => {
  const { Hash, Hmac, Sign, Verify, Cipheriv, Decipheriv } = nodeCrypto as any
  const { password, CryptoHasher } = Patch.host.Bun ?? {}
  return [
    recordAll(crypto.subtle, "", Calls.promised, subtle),
    record(crypto.subtle, "importKey", importKey),
    recordAll(nodeCrypto, "node.", Calls.returned, node),
    // Deno hashes a long key here, with the public class.
    record(nodeCrypto, "createHmac", (_run, _args, live) => Run.quietly(live)),
    digests("hash", Hash.prototype),
    digests("hmac", Hmac.prototype),
    digests("hasher", CryptoHasher?.prototype),
    signatures("sign", Sign.prototype),
    signatures("verify", Verify.prototype),
    recordAll(Cipheriv.prototype, "cipher.", Calls.returned, cipher),
    recordAll(Decipheriv.prototype, "decipher.", Calls.returned, cipher),
    recordAll(password, "bun.", Calls.promised, { hash: describeHashing, verify: () => ({}) }),
    recordAll(password, "bun.", Calls.returned, { hashSync: describeHashing, verifySync: () => ({}) })
  ].flat(2)
}
