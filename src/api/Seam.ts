export type { Codec, Match, Operation } from "../kernel/Operation.ts"
export { effect, promise, stream, sync } from "../kernel/Perform.ts"
export { make, type Seam } from "../kernel/Seam.ts"
export { Unrecorded } from "../kernel/Tape.ts"
