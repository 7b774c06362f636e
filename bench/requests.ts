// The server's CPU time per request, over real sockets, with and without each recorder.
import { spawn } from "node:child_process"
import { once } from "node:events"
import { createInterface } from "node:readline"
import { root, runtimes } from "../test/support/runtimes.ts"
import { serve } from "../test/support/serve.ts"
import { load } from "./load.ts"
import { interleave, median, quick, row, type Row } from "./measure.ts"
import { environment, postgres, provider, routes } from "./shop.ts"

const payments = await serve(provider)

const start = async (runtime: string, variant: string) => {
  const [command, ...args] = runtimes[runtime]
  const env = { ...process.env, ...(await environment(variant, payments.url)) }
  const child = spawn(command, [...args, "bench/server.ts", variant], {
    cwd: root,
    env,
    stdio: ["ignore", "pipe", "ignore"]
  })
  const exited = once(child, "exit")
  const failed = exited.then(() => Promise.reject(new Error(`${variant} did not start on ${runtime}`)))
  const [line] = await Promise.race([once(createInterface(child.stdout), "line"), failed])
  const { port, control } = JSON.parse(line)
  let mails = 0
  const cpu = async () => (await (await fetch(`${control}/cpu?mails=${mails}`)).json()).cpu
  return {
    stop: () => (child.kill("SIGKILL"), exited),
    /** Microseconds of CPU per request. A checkout includes the job that mails its receipt. */
    async cost(name: keyof typeof routes, requests: number) {
      const before = await cpu()
      await load(port, routes[name], requests)
      if (name === "checkout") mails += requests
      return ((await cpu()) - before) / requests
    }
  }
}

const all = ["plain", "recorded", "peer", "never", "lostRoll"] as const

/** The JIT takes `warmUp` requests to settle, and its own CPU would count until then. A turn has `batch` requests. */
const plans = [
  { route: "empty route", warmUp: 40_000, batch: 4000, variants: all },
  { route: "one SELECT", warmUp: 40_000, batch: 1000, variants: all },
  { route: "checkout", warmUp: 15_000, batch: 200, variants: ["plain", "recorded", "peer"] },
  { route: "failing", warmUp: 6000, batch: 200, variants: ["plain", "recorded"] }
] as const

type Samples = Record<string, Array<Record<string, number>>>

/** Processes differ by a few percent however long they run, so a full run starts them several times. */
const sample = async (runtime: string): Promise<Samples> => {
  const samples: Samples = {}
  const [generations, rounds] = quick ? [1, 3] : [2, 24]
  const scale = (quick ? 0.2 : 1) * (postgres ? 1 : 0.2)
  const wanted = (variant: string) =>
    !quick || runtime === Object.keys(runtimes)[0] || variant === "plain" || variant === "recorded"
  for (let generation = 0; generation < generations; generation++) {
    const started = all.filter(wanted).map(async (variant) => [variant, await start(runtime, variant)] as const)
    const servers = Object.fromEntries(await Promise.all(started))
    try {
      for (const { route, warmUp, batch, variants } of plans) {
        const names = variants.filter(wanted)
        const cost = (variant: string, requests: number) => servers[variant].cost(route, Math.round(requests * scale))
        // In steps, so that receipts are mailed as they would be, and not from one long queue.
        for (let done = 0; done < (quick ? 2 * batch : warmUp); done += 2 * batch) {
          await Promise.all(names.map((variant) => cost(variant, 2 * batch)))
        }
        const turns = Object.fromEntries(names.map((variant) => [variant, () => cost(variant, batch)]))
        ;(samples[route] ??= []).push(...(await interleave(rounds, turns)))
      }
    } finally {
      await Promise.all(Object.values(servers).map((server) => server.stop()))
    }
  }
  return samples
}

export const requests = async (only: Array<string>): Promise<Array<Row>> => {
  const rows: Array<Row> = []
  const addedOnNode: Record<string, number> = {}
  for (const runtime of only) {
    const samples = await sample(runtime)
    const add = (name: string, target: number, ratios: Array<number>, detail: string) =>
      rows.push(row(name, target, ratios, detail, runtime))
    const added = (route: string, variant: string) => samples[route].map((costs) => costs[variant] - costs.plain)
    const plain = (route: string) => median(samples[route].map((costs) => costs.plain))
    const micros = (route: string, variant: string) => `${median(added(route, variant)).toFixed(1)} µs`
    const share = (name: string, target: number, route: string, variant: string) =>
      add(
        name,
        target,
        added(route, variant).map((cost) => cost / plain(route)),
        `${micros(route, variant)} on ${plain(route).toFixed(0)} µs`
      )

    for (const [route, target] of [
      ["empty route", 0.05],
      ["one SELECT", 0.02],
      ["checkout", 0.02]
    ] as const) {
      const ours = added(route, "recorded")
      if ("peer" in samples[route][0]) {
        const peer = median(added(route, "peer"))
        add(
          `CPU added, against flight-recorder: ${route}`,
          0.25,
          ours.map((cost) => cost / peer),
          `${micros(route, "recorded")} against ${micros(route, "peer")}`
        )
      }
      if (runtime === "node") {
        // In a noisy run it can come out below zero.
        addedOnNode[route] = Math.max(0.1, median(ours))
        share(`CPU added, as a share of the app: ${route}`, target, route, "recorded")
      } else if (route in addedOnNode) {
        add(
          `CPU added, against Node's: ${route}`,
          1,
          ours.map((cost) => cost / addedOnNode[route]),
          `${micros(route, "recorded")} on ${plain(route).toFixed(0)} µs`
        )
      }
    }
    for (const route of "never" in samples["empty route"][0] ? ["empty route", "one SELECT"] : []) {
      share(`CPU added by policy never: ${route}`, 0.02, route, "never")
      share(`CPU added by a lost rate roll: ${route}`, 0.02, route, "lostRoll")
    }
    const storm = samples.failing.map((costs) => costs.recorded / costs.plain)
    add(
      "CPU per request while every request fails, against the app",
      1 / 0.9,
      storm,
      `${micros("failing", "recorded")} on ${plain("failing").toFixed(0)} µs`
    )
  }
  await payments.close()
  return rows
}
