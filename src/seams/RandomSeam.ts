/** Effect's `Random` and `SecureRandom`. */
import * as Context from "effect/Context"
import { SecureRandom } from "effect/crypto/SecureRandom"
import * as Effect from "effect/Effect"
import * as Random from "effect/Random"
import * as Value from "../cassette/Value.ts"
import type { Codec, Operation } from "../kernel/Operation.ts"
import * as Perform from "../kernel/Perform.ts"
import * as Seam from "../kernel/Seam.ts"

/** A secure draw may be a token or a code, so redaction gets to see where it came from. */
export const secureDraw: Codec<any, any> = {
  store: (value) => new Value.Secret(value, "random"),
  revive: (value) => value
}

const operation = (name: string, value?: Codec<any, any>): Operation => ({ seam: "random", name, value })

const NextInt = operation("nextInt")
const NextDouble = operation("nextDouble")
const Bytes = operation("randomBytes", secureDraw)
const IntBetween = operation("intBetween", secureDraw)
const Shuffle = operation("shuffle")
const UuidV4 = operation("uuidV4", secureDraw)
const UuidV7 = operation("uuidV7")
const Ulid = operation("ulid")

const wrapRandom = (live: Random.Random): Random.Random => ({
  nextIntUnsafe: () => Perform.sync(NextInt, undefined, () => live.nextIntUnsafe()),
  nextDoubleUnsafe: () => Perform.sync(NextDouble, undefined, () => live.nextDoubleUnsafe())
})

// Results are recorded, not the bytes behind them: time-ordered ids keep state across requests.
const wrapSecure = (live: SecureRandom["Service"]): SecureRandom["Service"] => {
  const uuid = (op: Operation, method: "uuidV4" | "uuidV7") => (options?: any) =>
    Perform.effect(op, options?.format, () => live[method](options))
  return {
    randomBytes: (size) => Perform.effect(Bytes, size, () => live.randomBytes(size)),
    intBetween: (min, max, options) =>
      Perform.effect(IntBetween, { min, max, ...options }, () => live.intBetween(min, max, options)),
    shuffle: (elements) =>
      Effect.suspend(() => {
        const items = Array.from(elements)
        const places = Perform.effect(Shuffle, items.length, () => live.shuffle(items.keys()))
        return Effect.map(places, (indexes) => indexes.map((index) => items[index]!))
      }),
    uuidV4: uuid(UuidV4, "uuidV4"),
    uuidV7: uuid(UuidV7, "uuidV7"),
    ulid: Perform.effect(Ulid, undefined, () => live.ulid)
  }
}

export const seam: Seam.Seam<SecureRandom> = {
  name: "random",
  build: (live) =>
    Effect.sync(() =>
      Context.make(SecureRandom, wrapSecure(live ? Context.get(live, SecureRandom) : Seam.absent("random"))).pipe(
        Context.add(Random.Random, wrapRandom(Context.get(live ?? Context.empty(), Random.Random)))
      )
    )
}
