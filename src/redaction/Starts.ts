/** Rules out most positions of a text by their first four characters. It may say too much, and never too little. */

const maxBits = 19
/** Below its full size, the table has at least this many slots for each entry. */
const sparseness = 16

export class Starts {
  // Small at first, because most dictionaries hold a few secrets and search one short text.
  #bits = 7
  #table = new Uint16Array(1 << this.#bits)
  /** Each entry's characters and flags in turn, for as long as the table can grow. */
  #added: Array<number> = []

  add(quad: number, flags: number): void {
    this.#table[this.#slot(quad)]! |= flags
    if (this.#bits === maxBits) return
    this.#added.push(quad, flags)
    if ((this.#added.length / 2) * sparseness > this.#table.length) this.#grow()
  }

  /** The flags of all that may start with these characters. */
  flags(quad: number): number {
    return this.#table[this.#slot(quad)]!
  }

  #slot(quad: number) {
    return Math.imul(quad, 0x9e3779b1) >>> (32 - this.#bits)
  }

  #grow() {
    const added = this.#added
    this.#bits += 4
    this.#table = new Uint16Array(1 << this.#bits)
    this.#added = []
    for (let at = 0; at < added.length; at += 2) this.add(added[at]!, added[at + 1]!)
  }
}
