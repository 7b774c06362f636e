// Prints the user's own async context as callbacks see it whose answers fall due together, unrecorded and then recorded.
import { App } from "effect-cassette"
import { AsyncLocalStorage } from "node:async_hooks"
import { routes, start } from "../harness.ts"

const storage = new AsyncLocalStorage()
let seen: Array<string> = []
const note = (what) => seen.push(`${what} ${storage.getStore()}`)
// Deno itself gives this handler no context.
process.on("uncaughtException", ({ message }) => (process.versions.deno ? seen.push(message) : note(message)))

const aborted = (signal, what) => new Promise((resolve) => signal.addEventListener("abort", () => resolve(note(what))))
const fail = (id) => () => {
  throw new Error(`throw in ${id}`)
}

const app = routes((app) =>
  app.get("/:id", (c) =>
    storage.run(c.req.param("id"), async () => {
      const id = c.req.param("id")
      const timeouts = [1, 2].map(() => aborted(AbortSignal.timeout(3), `timeout in ${id}`))
      const hangUp = aborted(c.req.raw.signal, `abort in ${id}`)
      setTimeout(fail(id), 3)
      setTimeout(() => c.env.client.abort(), 3)
      await Promise.all([...timeouts, hangUp, new Promise((wake) => setTimeout(wake, 30))])
      return c.text("ok")
    })
  )
)

for (const server of [await App.start(app), await start(app)]) {
  seen = []
  const send = (id, client = new AbortController()) =>
    server.fetch(new Request(`http://localhost/${id}`, { signal: client.signal }), { client })
  await Promise.all([send("a"), send("b")])
  console.log(JSON.stringify(seen.toSorted()))
  await server.close()
}
