import { Effect } from "effect"
import { Secrets } from "effect-cassette"
import * as fc from "fast-check"
import assert from "node:assert/strict"
import { createHash } from "node:crypto"
import { before, test } from "node:test"
import { program, record } from "./support/harness.ts"

let empty
before(async () => (empty = (await record(program(Effect.void))).cassette))

/** The answers as a cassette stores them. */
const redacted = (...values) => {
  const ledger = values.map((value) => ({ seam: "own", op: "get", start: 0, value }))
  return Secrets.redact({ ...empty, ledger }).ledger.map(({ value }) => value)
}

/** Bytes that look random and are the same in each run. Stand-ins are drawn afresh, so each kind is tried often. */
const bytes = (seed, size) => createHash("shake256", { outputLength: size }).update(String(seed)).digest()
const many = (make, length = 300) => Array.from({ length }, (_, seed) => make(seed))
const unpadded = (buffer) => buffer.toString("base64").replaceAll("=", "")

test("the stand-in of a password hash parses as strictly as the hash", () => {
  const hashes = many(
    (seed) => `$pbkdf2-sha256$i=600000,l=32$${unpadded(bytes(seed, 16))}$${unpadded(bytes(-seed - 1, 32))}`
  )
  for (const [index, { password_hash }] of redacted(...hashes.map((password_hash) => ({ password_hash }))).entries()) {
    const [, salt, hash] = /^\$pbkdf2-sha256\$i=600000,l=32\$(.{22})\$(.{43})$/.exec(password_hash)
    for (const field of [salt, hash]) {
      assert.equal(unpadded(Buffer.from(field, "base64")), field)
      assert.ok(!hashes[index].includes(field))
    }
  }
})

test("the stand-in of encoded bytes is in the same encoding, under any name", () => {
  for (const name of ["token", "password_salt"]) {
    for (const encoding of ["hex", "base64", "base64url"]) {
      const secrets = many((seed) => bytes(seed, [16, 20, 32, 64, 256][seed % 5]).toString(encoding))
      for (const [index, { [name]: standIn }] of redacted(...secrets.map((secret) => ({ [name]: secret }))).entries()) {
        assert.notEqual(standIn, secrets[index])
        assert.equal(standIn.length, secrets[index].length)
        assert.equal(Buffer.from(standIn, encoding).toString(encoding), standIn, secrets[index])
      }
    }
  }
})

test("the stand-in of a password passes the same strength rules", async () => {
  const rules = [/[a-z]/, /[A-Z]/, /\d/, /[^A-Za-z\d]/, /\P{ASCII}/u]
  const passwords = ["abcdefgHIJ1", "abcdefgHIJ1-", "abcdefgHIJ1-!é "].map((alphabet) =>
    fc.string({ unit: fc.constantFrom(...alphabet.split("")), minLength: 8, maxLength: 39, size: "max" })
  )
  const secrets = await fc.sample(fc.oneof(...passwords), { seed: 1, numRuns: 1000 })
  for (const secret of secrets) {
    const [{ password }] = redacted({ password: secret })
    const strength = (text) => [text.length, ...rules.map((rule) => rule.test(text))]
    assert.deepEqual(strength(password), strength(secret), `${secret} became ${password}`)
  }
})

test("a password that looks like a URL or a header is replaced whole", () => {
  for (const password of ["https://horse/battery", "Token a=b,battery"]) {
    assert.ok(!redacted({ password })[0].password.includes("battery"))
  }
})

test("a drawn code is replaced however small it is", () => {
  const ledger = [
    {
      seam: "random",
      op: "intBetween",
      start: 0,
      args: { max: 999_999 },
      value: { $: "secret", origin: "random", value: 42 }
    },
    { seam: "own", op: "put", start: 0, args: "000042" }
  ]
  const [draw, put] = Secrets.redact({ ...empty, ledger }).ledger
  assert.notEqual(put.args, "000042")
  assert.equal(put.args, String(draw.value.value).padStart(6, "0"))
})

test("any twelve characters of a long secret are replaced", () => {
  const token = bytes(1, 150).toString("base64url")
  const pieces = many((at) => token.slice(at, at + 12), token.length - 11)
  const [, ...quotes] = redacted({ token }, ...pieces.map((piece) => `(${piece})`))
  assert.deepEqual(
    pieces.filter((piece, at) => quotes[at].includes(piece)),
    []
  )
})

test("thousands of secrets each keep a stand-in of their own", () => {
  const tokens = many((seed) => `sk_live_${"a1".repeat(10)}${bytes(seed, 6).toString("hex")}`, 2000)
  const stored = redacted(...tokens.map((token) => ({ token, note: `used ${token}.` })))
  assert.equal(new Set([...tokens, ...stored.map(({ token }) => token)]).size, 4000)
  for (const { token, note } of stored) assert.equal(note, `used ${token}.`)
})

// Work that grew with the square of these would not end within the runner's time.
test("text that is made to trip a pattern is searched to its end", () => {
  const token = bytes(1, 20).toString("hex")
  for (const unit of ["a", "eyJ", "a=", "%41", "\\", '{"a":', "[", "<a ", "://a:", "$2b$", "sk-", "Bearer ", "4111 "]) {
    const [, text] = redacted({ token }, `${unit.repeat(262_144 / unit.length)} ${token}`)
    assert.ok(!text.includes(token), unit)
  }
})

test("a piece of a secret that follows an escape leaves the escape whole", () => {
  for (const rest of many((seed) => bytes(seed, 15).toString("hex"), 50)) {
    const [{ json, url }] = redacted({
      token: `Xn${rest}`,
      api_key: `X2F${rest.split("").toReversed().join("")}`,
      json: JSON.stringify({ quote: `a\n${rest}` }),
      url: `/a%2F${rest.split("").toReversed().join("")}`
    })
    assert.match(JSON.parse(json).quote, /^a\n\w{30}$/)
    assert.match(decodeURIComponent(url), /^\/a\/\w{30}$/)
    assert.ok(!json.includes(rest))
  }
})
