/** Reading and writing one file safely. */
import { randomBytes } from "node:crypto"
import { createReadStream, readFileSync, type Stats, statSync } from "node:fs"
import * as Fs from "node:fs/promises"
import * as Path from "node:path"
import { buffer } from "node:stream/consumers"
import { gzipSync } from "node:zlib"
import { maxBytes } from "../cassette/Document.ts"

export const isTemporary = (name: string): boolean => /^\.cassette-[0-9a-f]{16}\.tmp$/.test(name)

/** Writes a file whole or not at all, for its owner only, and makes its folder. Text for a `.gz` file is zipped. */
export const writeAtomic = async (path: string, data: string | Uint8Array): Promise<void> => {
  // A rename would put a file in the place of a pipe or a device.
  if ((await Fs.stat(path).catch(() => {}))?.isFile() === false) return Fs.writeFile(path, data)
  const target = await Fs.realpath(path).catch(() => path)
  const folder = Path.dirname(target)
  const temporary = Path.join(folder, `.cassette-${randomBytes(8).toString("hex")}.tmp`)
  await Fs.mkdir(folder, { recursive: true, mode: 0o700 })
  const file = await Fs.open(temporary, "wx", 0o600)
  try {
    await file
      .writeFile(typeof data === "string" && path.endsWith(".gz") ? gzipSync(data) : data)
      .then(() => file.sync())
      .finally(() => file.close())
    await Fs.rename(temporary, target)
  } catch (error) {
    await Fs.rm(temporary, { force: true })
    throw error
  }
}

/** For `catch`: a file that is not there gives `undefined`. */
export const ifMissing = (error: NodeJS.ErrnoException): undefined => {
  if (error.code !== "ENOENT") throw error
}

const isWithinLimit = (stats: Stats) => stats.isFile() && stats.size <= maxBytes

/** Stops one byte past the limit for a cassette, which is enough for `parse` to refuse it. */
export const read = (path: string): Promise<Uint8Array | undefined> =>
  Fs.stat(path)
    .then((stats) =>
      // A stream is several times slower, so it is kept for a pipe and for a file that is too large.
      isWithinLimit(stats) ? Fs.readFile(path) : buffer(createReadStream(path, { end: maxBytes }))
    )
    .catch(ifMissing)

/** `read` for a test or a command, which has nothing else to do meanwhile. It saves five trips to the thread pool. */
export const readBlocking = async (path: string): Promise<Uint8Array | undefined> => {
  const stats = statSync(path, { throwIfNoEntry: false })
  return stats && isWithinLimit(stats) ? readFileSync(path) : read(path)
}
