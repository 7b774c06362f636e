// deno run -A examples/deno-deploy/main.ts
import { Layer } from "effect"
import { App, Recorder } from "effect-cassette"
import { Poll, seams } from "./app.ts"
import { Live, Store } from "./layers.ts"

const { DENO_DEPLOY, DENO_DEPLOY_BUILD_ID, PORT = 8000 } = process.env

const Recording = Recorder.layer(seams, Live, { release: DENO_DEPLOY_BUILD_ID })
const app = await App.start(Poll.pipe(Layer.provide(Recording), Layer.provide(Store)))

const server = Deno.serve({ hostname: DENO_DEPLOY ? "0.0.0.0" : "127.0.0.1", port: Number(PORT) }, app.fetch)

// SIGKILL follows in five seconds: one for the requests in flight, and up to three for their cassettes.
Deno.addSignalListener("SIGINT", async () => {
  await Promise.race([server.shutdown(), new Promise((resolve) => setTimeout(resolve, 1000))])
  await app.close()
  Deno.exit()
})
