/** Text for a terminal. */

export const count = (amount: number, noun: string): string => `${amount} ${noun}${amount === 1 ? "" : "s"}`

/** Rows as columns that line up. */
export const table = (rows: ReadonlyArray<ReadonlyArray<string>>, indent = ""): string => {
  const cells = rows.map((row) => row.map((cell) => cell.replace(/[\n\t]+/g, " ")))
  const widths: Array<number> = []
  for (const row of cells) row.forEach((cell, at) => (widths[at] = Math.max(widths[at] ?? 0, cell.length)))
  return cells.map((row) => (indent + row.map((cell, at) => cell.padEnd(widths[at]!)).join("  ")).trimEnd()).join("\n")
}
