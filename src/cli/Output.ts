/** All that the command prints. Stdout holds the result and nothing else, and no text can send an escape code. */
import { Console } from "node:console"
import { Writable } from "node:stream"
import { stripVTControlCharacters, styleText } from "node:util"
import { printable } from "../replayer/Printable.ts"
import type { Result } from "./Command.ts"

const { stdout, stderr, env } = process
const writers = new Map([stdout, stderr].map((stream) => [stream, stream.write.bind(stream)]))
let written: Promise<unknown> = Promise.resolve()
let muted = false

const write = (stream: typeof stdout | typeof stderr, text: string) => {
  const done = new Promise((resolve) => writers.get(stream)!(text, resolve))
  written = written.then(() => done)
}

const styles = [
  ["green", /^(reproduced|updated)\b|^ +(\+ |replayed:).*/gm],
  ["red", /^(mismatch|diverged|refused)\b|^ +(- |recorded:).*/gm],
  ["dim", /^ *Note: .*/gm]
] as const

// Colour goes on last, by the look of a line, so that nothing before it has to tell our codes from recorded ones.
const say = (stream: typeof stdout | typeof stderr, text: string) => {
  const paint = (plain: string, [style, pattern]: (typeof styles)[number]) =>
    plain.replace(pattern, (found) => styleText(style, found, { validateStream: false }))
  const hasColour = stream.isTTY && !env["NO_COLOR"] && env["TERM"] !== "dumb"
  if (text) write(stream, `${hasColour ? styles.reduce(paint, printable(text)) : printable(text)}\n`)
}

/** A line for people that is not the result. */
export const warn = (text: string): void => say(stderr, text)

/** Rewrites the last line of a terminal. Without one, it does nothing. */
export const status = (text: string): void => {
  if (stderr.isTTY) write(stderr, `\r\u001b[K${text}`)
}

export const print = ({ json, text }: Result, asJson: boolean): void => {
  say(asJson ? stderr : stdout, text)
  if (asJson && json !== undefined) write(stdout, `${printable(JSON.stringify(json, undefined, 2))}\n`)
}

/** Sends what the app logs to stderr, as plain text: on a replay it may quote the cassette. */
export const divertApp = (): void => {
  const sink = new Writable({
    write(chunk, _encoding, done) {
      if (!muted) write(stderr, printable(stripVTControlCharacters(String(chunk))))
      done()
    }
  })
  Object.assign(console, { ...new Console(sink) })
  for (const stream of writers.keys()) {
    stream.write = sink.write.bind(sink)
    // A reader such as `head` may leave early.
    stream.on("error", () => {})
  }
}

/** Drops what the app logs, for commands that replay many times. */
export const withAppMuted = <A>(work: () => Promise<A>): Promise<A> => {
  muted = true
  return work().finally(() => (muted = false))
}

export const flushed = (): Promise<unknown> => written
