// One variant of the shop on a real socket. `/cpu?mails=N` gives the CPU time so far, once N receipts are out.
import { Effect, Layer } from "effect"
import { App, FileStore, Mailer, Recorder } from "effect-cassette"
import { Shop } from "../examples/shop/app.ts"
import { Live } from "../examples/shop/live.ts"
import { seams } from "../examples/shop/seams.ts"
import { serve } from "../test/support/serve.ts"

let mails = 0
let onMail = () => {}
const send = () => Effect.sync(() => (mails++, onMail(), { messageId: `${mails}`, accepted: [], rejected: [] }))
const live = Layer.merge(Live, Layer.succeed(Mailer.Mailer, { send }))

const recorded = (options?: Recorder.Options) =>
  App.start(Shop.pipe(Layer.provide(Recorder.layer(seams, live, options)), Layer.provide(FileStore.layer())))

const variants = {
  plain: () => App.start(Layer.provide(Shop, live)),
  recorded: () => recorded(),
  never: () => recorded({ record: "never" }),
  lostRoll: () => recorded({ record: "rate", rate: 0 }),
  peer: async () => (await import("./peer.ts")).record(live, process.env.CASSETTE_DIR!)
}

const app = await serve((await variants[process.argv[2]]()).fetch)
const control = await serve(async (request) => {
  const wanted = Number(new URL(request.url).searchParams.get("mails"))
  if (mails < wanted) await new Promise<void>((wake) => (onMail = () => (mails < wanted ? undefined : wake())))
  const { user, system } = process.cpuUsage()
  return Response.json({ cpu: user + system })
})
console.log(JSON.stringify({ port: app.port, control: control.url }))
