const units: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 }

/** `30m`, `2h` or `7d` in milliseconds. Anything else is `NaN`. */
export const parse = (text: string): number => {
  const [, amount, unit] = /^(\d+(?:\.\d+)?)([smhdw])$/.exec(text) ?? []
  return Number(amount) * units[unit!]!
}
