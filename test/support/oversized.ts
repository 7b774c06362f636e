// Run under a cap on the heap: each file is past one of the limits for reading a cassette.
import { Cassette } from "effect-cassette"
import assert from "node:assert/strict"
import { gzipSync } from "node:zlib"

const MiB = 1024 * 1024
const refuses = (file, reason) => assert.match(Cassette.parse(file).failure.message, reason)
const withNotes = (notes) => gzipSync(`{ "format": 1, "notes": ${notes} }`)

refuses(Buffer.alloc(33 * MiB), /32 MiB/)
// The members of a gzip file are joined, so this one inflates to 8 GiB.
refuses(Buffer.concat(Array(1024).fill(gzipSync(Buffer.alloc(8 * MiB)))), /32 MiB/)
refuses(withNotes("[".repeat(15 * MiB) + "]".repeat(15 * MiB)), /nests deeper than 400/)
refuses(withNotes(`[${"{},".repeat(10 * MiB)}{}]`), /objects/)
