import { Effect, Redacted } from "effect"
import { Mailer, MailSeam, Seams } from "effect-cassette"
import { NodeMailer } from "effect-cassette/nodemailer"
import assert from "node:assert/strict"
import { createHash } from "node:crypto"
import { text } from "node:stream/consumers"
import { test } from "node:test"
import { SMTPServer } from "smtp-server"
import { assertVerdict, program, record, replay } from "./support/harness.ts"
import { callsOf, failure, threeWays } from "./support/services/contract.ts"

const seams = Seams.make(MailSeam.make())
const invoice = { name: "invoice.pdf", type: "application/pdf", content: new TextEncoder().encode("%PDF total 12") }
const message = {
  from: "shop@example.com",
  to: "Ada <ada@example.com>",
  subject: "Your receipt",
  text: "Your code is 481516",
  attachments: [invoice]
}
const send = (changes) => Mailer.Mailer.use((mailer) => mailer.send({ ...message, ...changes }))
const recipients = (changes) => Effect.map(send(changes), ({ accepted, rejected }) => [accepted, rejected])

const withSmtp = async (use) => {
  const received = []
  const server = new SMTPServer({
    authOptional: true,
    disabledCommands: ["STARTTLS"],
    disableReverseLookup: true,
    closeTimeout: 100,
    onRcptTo: ({ address }, _session, done) =>
      done(address.startsWith("gone") ? Object.assign(new Error("No such user"), { responseCode: 550 }) : null),
    onData: (stream, _session, done) => void text(stream).then((raw) => done(void received.push(raw)), done)
  })
  await new Promise((listening) => server.listen(0, "127.0.0.1", listening))
  try {
    await use(server.server.address().port, received)
  } finally {
    await new Promise((closed) => server.close(closed))
  }
}

test("SMTP behaves alike three ways, with recipients rejected in part and in whole", () =>
  withSmtp(async (port, received) => {
    const effect = Effect.all([
      recipients({ bcc: ["gone@example.com"] }),
      failure(send({ to: "gone@example.com" }), Mailer.MailError, "status")
    ])
    const expected = [
      [["ada@example.com"], ["gone@example.com"]],
      [true, "MailError", 550]
    ]
    await threeWays(effect, expected, { seams, live: NodeMailer.layer(Redacted.make(`smtp://127.0.0.1:${port}`)) })
    assert.equal(received.length, 2, "the replay sends nothing")
    for (const part of ["Subject: Your receipt", message.text, "invoice.pdf", btoa("%PDF total 12")]) {
      assert.ok(received[1].includes(part), part)
    }
  }))

test("the live layer takes transport options, and reads no file that a message names", () =>
  withSmtp(async (port, received) => {
    const live = NodeMailer.layer({ host: "127.0.0.1", port, pool: true })
    const effect = Effect.andThen(send(), failure(send({ text: { path: import.meta.filename } }), Mailer.MailError))
    assert.deepEqual(await Effect.runPromise(Effect.provide(effect, live)), [true, "MailError"])
    assert.equal(received.length, 1)
  }))

test("memory behaves alike three ways, and shows what was sent", async () => {
  const sent = []
  const expected = [["ada@example.com", "bob@example.com"], []]
  await threeWays(recipients({ cc: "bob@example.com" }), expected, { seams, live: Mailer.layerOutbox(sent) })
  assert.equal(sent.length, 2)
  assert.deepEqual(Effect.runSync(Effect.provide(Effect.andThen(send(), Mailer.Outbox), Mailer.layerMemory)), [message])
})

test("a cassette has an attachment's name, type, size and digest, and neither its content nor the body", async () => {
  const { cassette, file } = await record(program(send()), { seams, live: Mailer.layerMemory })
  const digest = `sha256:${createHash("sha256").update(invoice.content).digest("hex")}`
  assert.deepEqual(callsOf(cassette, "mail")[0].args.attachments, [
    { name: "invoice.pdf", type: "application/pdf", size: 13, digest }
  ])
  assert.doesNotMatch(file, /%PDF|481516/)
})

test("a changed recipient, subject or attachment is a difference, and a changed body is not", async () => {
  const { cassette } = await record(program(send()), { seams, live: Mailer.layerMemory })
  const attachments = [{ ...invoice, content: "%PDF total 13" }]
  for (const changes of [{ to: "bob@example.com" }, { bcc: "bob@example.com" }, { subject: "Hi" }, { attachments }]) {
    assertVerdict(await replay(program(send(changes)), cassette, { seams }), "diverged")
  }
  assertVerdict(await replay(program(send({ text: "Thanks", cc: undefined })), cassette, { seams }), "reproduced")
})
