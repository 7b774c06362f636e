// What every benchmark shares. Variants take turns within one run, and a row is the median of their ratios.
import { current } from "../test/support/runtimes.ts"

export const quick = process.argv.includes("--quick")

export interface Row {
  name: string
  runtime: string
  /** At or under `target` is good. */
  ratio: number
  target: number
  /** The first and third quartile of the ratio. */
  spread?: [number, number]
  detail?: string
}

export const quantile = (values: Array<number>, q: number) => {
  const sorted = values.toSorted((a, b) => a - b)
  const at = (sorted.length - 1) * q
  return sorted[Math.floor(at)] + (sorted[Math.ceil(at)] - sorted[Math.floor(at)]) * (at % 1)
}
export const median = (values: Array<number>) => quantile(values, 0.5)

export const row = (
  name: string,
  target: number,
  ratios: Array<number>,
  detail?: string,
  runtime: string = current
): Row => ({
  name,
  runtime,
  ratio: median(ratios),
  target,
  spread: [quantile(ratios, 0.25), quantile(ratios, 0.75)],
  detail
})

/** One sample of each variant per round, starting each round with another variant. */
export const interleave = async <Name extends string>(
  rounds: number,
  variants: Record<Name, () => number | Promise<number>>
) => {
  const names = Object.keys(variants) as Array<Name>
  const samples: Array<Record<Name, number>> = []
  for (let round = 0; round < rounds; round++) {
    const sample = {} as Record<Name, number>
    for (const turn of names.keys()) {
      const name = names[(round + turn) % names.length]
      sample[name] = await variants[name]()
    }
    samples.push(sample)
  }
  return samples
}

/** The milliseconds that `work` takes, as the mean of `times` runs. */
export const timed =
  (work: () => unknown, times = 1) =>
  async () => {
    const start = performance.now()
    for (let run = 0; run < times; run++) await work()
    return (performance.now() - start) / times
  }

/** A row for `ours` against `theirs`, after one round to warm up. */
export const compare = async (
  name: string,
  target: number,
  rounds: number,
  ours: () => Promise<number>,
  theirs: () => Promise<number>
) => {
  const samples = (await interleave(rounds + 1, { ours, theirs })).slice(1)
  const [a, b] = (["ours", "theirs"] as const).map((side) =>
    median(samples.map((sample) => sample[side])).toPrecision(3)
  )
  return row(
    name,
    target,
    samples.map((sample) => sample.ours / sample.theirs),
    `${Number(a)} ms against ${Number(b)} ms`
  )
}

export const print = (rows: Array<Row>) => void process.stdout.write(`${JSON.stringify(rows)}\n`, () => process.exit())
