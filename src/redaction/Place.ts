/** Where a value is in a cassette, and what the names above it say. */
import * as Json from "../cassette/Json.ts"
import * as Names from "./Names.ts"
import type { Policy, Reason, Ruling } from "./Rules.ts"

/** Deeper places are counted as this deep, so that a path stays short. Their names count all the same. */
const maxDepth = 150

export class Place {
  readonly policy: Policy
  readonly parent: Place | undefined
  readonly key: string | number | undefined
  readonly ruling: Ruling
  readonly depth: number

  /** A place without a key is the root of a document, from which JSON paths start. */
  constructor(policy: Policy, parent?: Place, key?: string | number, ruling?: Ruling) {
    this.policy = policy
    this.parent = parent?.depth === maxDepth ? parent.parent : parent
    this.key = key
    this.depth = this.parent ? this.parent.depth + 1 : 0
    this.ruling = (key === undefined ? undefined : policy.path(this)) ?? ruling
  }

  get reason(): Reason | undefined {
    return this.ruling === "allowed" ? undefined : this.ruling
  }

  /** A field or an item. `name` is for a value that is named elsewhere, as a parameter is by its column. */
  child(key: string | number, name: string | number | undefined = key): Place {
    const { ruling, reason } = this
    if (typeof name !== "string" || reason?.as) return new Place(this.policy, this, key, ruling)
    // All that `credentials` holds is secret but for its `type`. What `session` holds need not be.
    const goesOn = reason?.isDeep || name === "value"
    const ends = reason?.only && !goesOn && (!reason.only.test("a") || Names.isTrait(Names.normalize(name)))
    return new Place(this.policy, this, key, this.policy.name(name) ?? (ends ? undefined : ruling))
  }

  /** The value that is kept under `key`, such as `otp:ada`. So are counts and states, so the value decides. */
  keyed(key: Json.Json | undefined): Place {
    if (this.ruling || typeof key !== "string" || !/^\S{1,256}$/.test(key)) return this
    const rulings = key.split(/[:/|]/).map((part) => this.policy.name(part))
    const reason = rulings.find((ruling) => typeof ruling === "object")
    if (reason === undefined || rulings.includes("allowed")) return this
    return this.ruled(reason.only?.test("a") ? { ...reason, only: Names.codeLike } : reason)
  }

  /** A document of its own, under keys that name no data. */
  part(...keys: Json.Path): Place {
    const parent = keys.reduce<Place>((above, key) => new Place(this.policy, above, key), this)
    return new Place(this.policy, parent, undefined, this.ruling)
  }

  ruled(ruling: Ruling): Place {
    return new Place(this.policy, this.parent, this.key, ruling)
  }

  path(withinDocument = false): Array<string | number> {
    if (this.parent === undefined || (withinDocument && this.key === undefined)) return []
    const path = this.parent.path(withinDocument)
    if (this.key !== undefined) path.push(String(this.key).length > 128 ? "*" : this.key)
    return path
  }

  toString(): string {
    return Json.formatPath(this.path(), "").replace(/^\./, "")
  }
}
