/** Where an app meets the world. The recorder and the replayer take the same value. */
import type { SecureRandom } from "effect/crypto/SecureRandom"
import type * as Seam from "../kernel/Seam.ts"
import * as ClockSeam from "./ClockSeam.ts"
import * as EnvSeam from "./EnvSeam.ts"
import * as Globals from "./globals/Globals.ts"
import * as RandomSeam from "./RandomSeam.ts"

/** `Services` are those that the live layer must provide. */
export interface Seams<in out Services> {
  readonly all: ReadonlyArray<Seam.Any>
  readonly "~services"?: Services
}

/** All that an app may require. Clock, `Random` and `Config` have defaults, so they are never required. */
export type Provided<Services> = Services | SecureRandom

/**
 * Clock, random, env and the globals are always there.
 *
 * ```ts
 * export const seams = Seams.make(SqlSeam.make(), HttpSeam.make(), MailSeam.make())
 * ```
 */
export const make = <const List extends ReadonlyArray<Seam.Any>>(
  ...seams: List
): Seams<Seam.Services<List[number]>> => ({
  all: [ClockSeam.seam, RandomSeam.seam, EnvSeam.seam, Globals.make(), ...seams]
})

/**
 * Leaves all the globals unrecorded, or only cryptography. A replay is still fenced.
 *
 * ```ts
 * export const seams = Seams.without(Seams.make(SqlSeam.make()), "globals")
 * ```
 */
export const without = <Services>(seams: Seams<Services>, part: "globals" | "crypto"): Seams<Services> => ({
  all: seams.all.map((seam) => (seam.name === "globals" ? Globals.make(part) : seam))
})
