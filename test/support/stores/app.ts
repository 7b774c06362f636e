import { Effect, Random } from "effect"
import { program } from "../harness.ts"

/** Its answer is large enough for a write to take several steps. */
export const app = program(Effect.map(Random.next, (number) => `${number} `.repeat(2000)))
