import { TestCassette } from "effect-cassette/testing"
import { expect, test, vi } from "vitest"
import { define } from "./runner.ts"

const { UPSTREAM: url, CASSETTES: dir } = process.env

test("a spy and a fake clock work in a recording and in a replay", async (context) => {
  const [spy, fired] = [vi.spyOn(globalThis, "fetch"), vi.fn()]
  vi.useFakeTimers({ now: 1e12, toFake: ["Date", "setTimeout"] })
  const body = async () => {
    setTimeout(fired, 5)
    vi.advanceTimersByTime(5)
    expect([fired.mock.calls.length, Date.now()]).toEqual([1, 1e12 + 5])
    vi.useRealTimers()
    await fetch(`${url}/echo?at=${Date.now()}`)
  }
  await TestCassette.run(context, body, { dir })
  expect(spy).toHaveBeenCalledOnce()
  spy.mockRestore()
})

define(test.concurrent)
