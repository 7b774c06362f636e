import assert from "node:assert/strict"
import { brotliDecompressSync, unzipSync } from "node:zlib"

// This shares no code with the redactor. It decodes the file in every way that it can, and looks for the bytes.
const attempt = (decode) => {
  try {
    return [decode()]
  } catch {
    return []
  }
}
const bytesOf = (text) => Buffer.from(text, "latin1")
const binary = (value) => Buffer.from(value).toString("latin1")
const character = (code) => binary(String.fromCodePoint(code))
const named = { amp: "&", lt: "<", gt: ">", quot: '"' }

const readings = (text) => [
  text.replace(/\\(?:u([\da-f]{4})|(["\\/]))/gi, (_, code, plain) => plain ?? character(parseInt(code, 16))),
  ...[text, text.replaceAll("+", " ")].map((form) =>
    form.replace(/%([\da-f]{2})/gi, (_, code) => String.fromCharCode(parseInt(code, 16)))
  ),
  text.replace(/&(?:#(\d{1,5})|(\w+));/g, (all, code, name) => named[name] ?? (code ? character(Number(code)) : all)),
  text.replaceAll("\0", ""),
  Array.from(text.matchAll(/"delta":"((?:[^"\\]|\\.)*)"/g), (match) => match[1]).join(""),
  ...(text.match(/[\w+/-]{8,}/g) ?? []).flatMap((run) =>
    [0, 1, 2, 3].map((at) => binary(Buffer.from(run.slice(at), "base64")))
  ),
  ...(text.match(/[\da-f]{12,}/gi) ?? []).flatMap((run) =>
    [0, 1].map((at) => binary(Buffer.from(run.slice(at), "hex")))
  ),
  ...(/[\0-\b\x80-\xff]/.test(text) && text.length > 12 ? [unzipSync, brotliDecompressSync] : []).flatMap((open) =>
    attempt(() => binary(open(bytesOf(text))))
  )
]

/** All that a reader could make of a cassette's file. */
export const everyReading = (file) => {
  const all = new Set()
  JSON.parse(file, (key, value) => {
    all.add(binary(key))
    if (key === "base64") all.add(binary(Buffer.from(value, "base64")))
    else if (typeof value !== "object" && !["checksum", "mark", "start", "duration", "at"].includes(key))
      all.add(binary(String(value)))
    else if (key === "at") all.add(binary(String(value)))
    return value
  })
  for (let layer = [...all], depth = 0; depth < 3; depth++) {
    layer = layer.flatMap(readings).filter((text) => text.length >= 4 && !all.has(text) && all.add(text))
  }
  return [...all].join("\n")
}

/** No secret is there, and of a long one no piece of 12 characters. */
export const assertNoLeak = (file, secrets) => {
  const text = everyReading(file)
  for (const secret of secrets) {
    const bytes = binary(secret)
    for (let at = 0; at === 0 || at + 12 <= bytes.length; at++) {
      assert.ok(!text.includes(bytes.slice(at, at + 12)), `The cassette holds ${JSON.stringify(bytes)}:\n${file}`)
    }
  }
}
