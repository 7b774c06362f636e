import { Hono } from "hono"
import { requestId } from "hono/request-id"
import { setTimeout } from "node:timers/promises"

interface Rates {
  readonly rates: Record<string, number>
}

const fetchRates = async (): Promise<Rates> => {
  for (let attempt = 1; ; attempt++) {
    const response = await fetch(`${process.env.RATES_URL}/latest`, { signal: AbortSignal.timeout(2000) })
    if (response.ok || attempt === 3) return response.json()
    await setTimeout(Math.random() * 50 * attempt)
  }
}

export const app = new Hono().use(requestId()).get("/quote/:currency", async (c) => {
  const { rates } = await fetchRates()
  return c.json({
    id: crypto.randomUUID(),
    // The bug: a currency that has no rate.
    rate: rates[c.req.param("currency")].toFixed(4),
    expires: new Date(Date.now() + 60_000)
  })
})
