/** `Math.random`, and the secure draws of `crypto` and `node:crypto`. */
import * as Hash from "effect/Hash"
import nodeCrypto from "node:crypto"
import type { Operation } from "../../kernel/Operation.ts"
import type * as Run from "../../kernel/Run.ts"
import * as RandomSeam from "../RandomSeam.ts"
import * as Calls from "./Calls.ts"
import * as Patch from "./Patch.ts"

const Draw: Operation<undefined, number> = { seam: "random", name: "Math.random", role: "optional" }
const Seed: Operation<undefined, Array<number>> = { seam: "random", name: "Math.random.seed", role: "optional" }

/** A run's later draws come from one recorded seed, so that a loop of them cannot fill its ledger. */
const maxDraws = 100

/** How many draws a run has made, and then its generator. */
const sources = new WeakMap<Run.Run, number | (() => number)>()

/** Marsaglia's xorshift128, at 53 bits a draw. */
const xorshift = (state: Uint32Array) => {
  const next = () => {
    const mixed = state[0]! ^ (state[0]! << 11)
    state[0] = state[1]!
    state[1] = state[2]!
    state[2] = state[3]!
    state[3] = state[3]! ^ (state[3]! >>> 19) ^ mixed ^ (mixed >>> 8)
    return state[3]
  }
  return () => ((next() >>> 5) * 2 ** 26 + (next() >>> 6)) / 2 ** 53
}

const describeSite = (_error: Error, [site]: Array<NodeJS.CallSite>) =>
  `${site?.getFileName()}:${site?.getLineNumber()}:${site?.getColumnNumber()}`

const callerOf = (callee: () => number): string => {
  const { prepareStackTrace, stackTraceLimit } = Error
  Error.prepareStackTrace = describeSite
  Error.stackTraceLimit = 1
  const trace: { stack?: string } = {}
  Error.captureStackTrace(trace, callee)
  const site = trace.stack!
  Object.assign(Error, { prepareStackTrace, stackTraceLimit })
  return site
}

/** Effect draws once to hash an object and remembers it for the process, so a replay would draw at other times. */
const findHashSite = () => {
  let site: string | undefined
  const { random } = Math
  const probe = () => ((site = callerOf(probe)), random())
  Math.random = probe
  Hash.random({})
  Math.random = random
  return site
}

const mathRandom = (stock: () => number) => {
  const hashSite = findHashSite()
  return function random() {
    const run = Patch.runOf()
    if (run === undefined) return stock()
    const source = sources.get(run) ?? 0
    if (typeof source === "function") return source()
    if (callerOf(random) === hashSite) return stock()
    const seed = () => Array.from({ length: 4 }, () => Math.floor(stock() * 2 ** 32))
    sources.set(run, source + 1 < maxDraws ? source + 1 : xorshift(Uint32Array.from(run.read(Seed, undefined, seed))))
    return run.read(Draw, undefined, stock)
  }
}

const secure = (name: string, describe: Calls.Described["describe"]): Calls.Described => ({
  seam: "random",
  name,
  describe,
  value: RandomSeam.secureDraw
})

/** The part of an array that a call fills. Its offset and size count elements. */
const filled = ([array, offset = 0, size]: Array<any>) => {
  const width = array.BYTES_PER_ELEMENT ?? 1
  const length = size === undefined ? array.byteLength - offset * width : size * width
  return new Uint8Array(array.buffer ?? array, (array.byteOffset ?? 0) + offset * width, length)
}

const fill = Calls.returned({
  ...secure("fill", ([array, offset, size]) => size ?? array?.byteLength - (offset ?? 0)),
  value: {
    store: (_array, args) => RandomSeam.secureDraw.store(filled(args), args),
    revive: (bytes, args) => (filled(args).set(bytes), args[0])
  }
})

const uuid = Calls.returned(secure("randomUUID", () => undefined))

export const patches = (): Array<Patch.Patch> =>
  [
    Patch.replace(Math, "random", mathRandom),
    Patch.intercept(crypto, "getRandomValues", fill),
    Patch.intercept(crypto, "randomUUID", uuid),
    Patch.intercept(nodeCrypto, "randomUUID", uuid),
    Patch.intercept(nodeCrypto, "randomBytes", Calls.returned(secure("bytes", ([size]) => size))),
    Patch.intercept(nodeCrypto, "randomInt", Calls.returned(secure("randomInt", (range) => range))),
    ["getRandomValues", "randomFill", "randomFillSync"].map((key) => Patch.intercept(nodeCrypto, key, fill)),
    Patch.intercept(Patch.host.Bun, "randomUUIDv7", Calls.returned({ seam: "random", name: "v7", describe() {} }))
  ].flat(2)
