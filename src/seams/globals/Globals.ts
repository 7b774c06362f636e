/** The runtime's own clock, timers, randomness, cryptography, environment, console and `fetch`, for code outside Effect. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { once } from "../../kernel/Once.ts"
import * as Run from "../../kernel/Run.ts"
import type { Seam } from "../../kernel/Seam.ts"
import * as Fetch from "../http/Fetch.ts"
import * as Cryptography from "./Cryptography.ts"
import * as Environment from "./Environment.ts"
import * as Fence from "./Fence.ts"
import * as Patch from "./Patch.ts"
import * as Randomness from "./Randomness.ts"
import * as Time from "./Time.ts"
import * as Timers from "./Timers.ts"

const prepared = (make: () => Array<Patch.Patch>) => once(() => Run.quietly(make))

const logLines = () =>
  ["debug", "log", "info", "warn", "error"].flatMap((method) =>
    Patch.intercept(console, method, (run, args, live) => {
      Run.quietly(() => run.logged(method === "log" ? "info" : method, args))
      Run.unrecorded(live)
    })
  )

// With the globals off, `fetch` is one more way out for the fence to close.
const fetch = prepared(() =>
  Patch.replace(globalThis, "fetch", (stock) => {
    const recorded: Patch.Fn = Fetch.wrap(stock as typeof globalThis.fetch)
    return (...args) => {
      if (Patch.runOf()) return recorded(...args)
      const error = Fence.breach("fetch", args[0])
      return error ? Promise.reject(error) : stock(...args)
    }
  })
)

const undici = prepared(Fence.undiciOnBun)
const fence = prepared(() => [...Fence.patches(), ...undici(), ...fetch()])
const cryptography = prepared(Cryptography.patches)
// At once: later, `Date` and `performance` may be a test's fakes, and their methods are not the ones to patch for good.
const time = Time.patches()
const basics = prepared(() =>
  [time, Timers.patches(), Randomness.patches(), Environment.patches(), logLines(), fetch()].flat()
)

const everything = prepared(() => [...basics(), ...cryptography()])

export const installForGood = (): void => void Patch.hold(everything().concat(undici()))

/** For a process that only replays. Done before the app is imported, it also closes a `fetch` that the app saves. */
export const fenceForGood = (): void => void Patch.hold(fence())

export const make = (without?: Patch.Part): Seam<never> => ({
  name: "globals",
  build: (live) =>
    Effect.acquireRelease(
      Effect.sync(() => {
        const run = Run.enclosing()
        if (run) run.boot.without = without
        const recorded = without === "globals" ? [] : without === "crypto" ? basics() : everything()
        return Patch.hold(live === undefined || run?.offline ? recorded.concat(fence()) : recorded)
      }),
      Effect.sync
    ).pipe(Effect.as(Context.empty()))
})
