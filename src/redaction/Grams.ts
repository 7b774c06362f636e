/** Where each gram is in which secret. A cassette can have a million, so this is a hash table without objects. */

/** A gram that many secrets share tells little: each is found by one of its own. */
const maxOwners = 4

/** The numbers of a row. Row 0 is none. */
const [key, owner, offset, next, width] = [0, 1, 2, 3, 4]

export class Grams {
  #heads = new Int32Array(256)
  #rows = new Int32Array(this.#heads.length * width)
  #end = width

  /** False when the gram is taken: by this owner, or by too many. */
  add(gram: number, by: number, at: number): boolean {
    let owners = 0
    for (let row = this.find(gram); row !== 0; row = this.find(gram, row)) {
      if (this.owner(row) === by || ++owners === maxOwners) return false
    }
    if (this.#end === this.#rows.length) this.#grow()
    const row = this.#end
    this.#end += width
    this.#rows[row + key] = gram
    this.#rows[row + owner] = by
    this.#rows[row + offset] = at
    this.#link(row)
    return true
  }

  /** The first row of a gram, or the one that follows `after`. */
  find(gram: number, after = 0): number {
    const rows = this.#rows
    let row = after === 0 ? this.#heads[this.#slot(gram)]! : rows[after + next]!
    while (row !== 0 && rows[row + key] !== gram) row = rows[row + next]!
    return row
  }

  owner(row: number): number {
    return this.#rows[row + owner]!
  }

  offset(row: number): number {
    return this.#rows[row + offset]!
  }

  #slot(gram: number) {
    return gram >>> (Math.clz32(this.#heads.length) + 1)
  }

  /** Last in its chain, so that owners come in the order in which they were added. */
  #link(row: number) {
    const rows = this.#rows
    const slot = this.#slot(rows[row + key]!)
    rows[row + next] = 0
    let last = this.#heads[slot]!
    while (last !== 0 && rows[last + next] !== 0) last = rows[last + next]!
    if (last === 0) this.#heads[slot] = row
    else rows[last + next] = row
  }

  #grow() {
    const rows = this.#rows
    this.#heads = new Int32Array(this.#heads.length * 4)
    this.#rows = new Int32Array(rows.length * 4)
    this.#rows.set(rows)
    for (let row = width; row < this.#end; row += width) this.#link(row)
  }
}
