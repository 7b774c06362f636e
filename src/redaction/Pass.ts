/** What a walk does with the texts that it meets. */
import * as Encodings from "./Encodings.ts"
import type { Edit, Scan } from "./Encodings.ts"
import type { Place } from "./Place.ts"
import type { Reason } from "./Rules.ts"

/** One pass over a cassette. The first collects secrets, and the second replaces them. */
export interface Pass {
  /** What takes the place of a value that is secret where it stands. Without it, text is left unread. */
  claim?(value: string, reason: Reason): string | undefined
  /** The same, for a whole value that may be secret elsewhere. */
  echo?(value: string): Edit | undefined
  /** The secrets from elsewhere that a text holds, in any spelling. */
  search?: Scan
  /** Sees the words of the app's own code, such as keys and column names. */
  word?(word: string): void
  edited?(edit: Edit, place: Place): void
}

/** Settles the edits of one text, and tells the pass of each. */
export const commit = (found: ReadonlyArray<Edit>, place: Place, pass: Pass): ReadonlyArray<Edit> => {
  const edits = Encodings.settle(found)
  for (const edit of edits) pass.edited?.(edit, edit.place ?? place)
  return edits
}
