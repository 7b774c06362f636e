import { Effect } from "effect"
import assert from "node:assert/strict"
import { existsSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { delimiter, join } from "node:path"
import { after, test } from "node:test"
import { pathToFileURL } from "node:url"
import * as Page from "../src/viewer/Page.ts"
import { session } from "./support/cli/project.ts"
import { program, record } from "./support/harness.ts"
import { current, root } from "./support/runtimes.ts"

const folder = mkdtempSync(join(tmpdir(), "cassette-viewer-"))
const executablePath = process.env.PATH.split(delimiter)
  .map((path) => join(path, "chromium"))
  .find(existsSync)
// The page is the same whichever runtime wrote it.
const skip = !executablePath || current !== "bun"
const { cli, stop } = session()
let browser
after(async () => {
  await Promise.all([browser?.close(), stop()])
  rmSync(folder, { recursive: true })
})

const open = async (html, options) => {
  browser ??= await (await import("playwright-core")).chromium.launch({ executablePath })
  const file = join(folder, "page.html")
  writeFileSync(file, html)
  const page = await browser.newPage({ offline: true, ...options })
  const events = []
  for (const name of ["request", "dialog", "console", "pageerror"]) page.on(name, () => events.push(name))
  await page.goto(pathToFileURL(file).href)
  return { page, events }
}

/** A cassette and a report with `text` in each place that holds a string. */
const filled = (text) => {
  const body = { $: "bytes", text }
  const headers = { [text]: text }
  const error = (value) => ({ $: "error", name: text, message: text, stack: text, value })
  const ledger = [
    {
      seam: "sql",
      op: "execute",
      args: { sql: text, params: [text] },
      value: [{ [text]: text }],
      start: 0,
      duration: 25
    },
    {
      seam: "http",
      op: "request",
      args: { method: text, url: text, body },
      stream: { data: body },
      start: 50,
      duration: 50
    },
    { seam: text, op: text, error: error({}), source: "user", start: 60 }
  ]
  const cassette = {
    ...Object.fromEntries(["id", "recordedAt", "runtime", "release", "traceId", "parent"].map((key) => [key, text])),
    duration: 100,
    input: { kind: "request", method: text, url: text, route: text, headers, params: headers, body: { data: body } },
    outcome: { response: { status: 500, headers, body }, error: error({ cause: error({ [text]: text }) }) },
    ledger,
    boot: ledger,
    notes: ["log", "validated", "variable", "annotation"].map((kind) => ({ kind, at: 30, name: text, value: text })),
    omitted: [{ what: text, why: text, fix: text, fatal: true }],
    redactions: [{ at: text, by: "name", rule: text }]
  }
  const differences = [1, 0].map((entry) => ({ kind: "changed", message: text, entry, expected: text, actual: body }))
  return [cassette, { verdict: "diverged", reason: text, differences, warnings: [text] }]
}

test("recorded strings stay text, and the page loads nothing", { skip }, async () => {
  const hostile = `"'></title></style></pre><script>alert(1)</script><img src=x onerror=alert(1)><!--&lt;`
  const elements = (page) => page.$$eval("*", (all) => all.map((node) => [node.tagName, node.getAttributeNames()]))
  const plain = await elements((await open(Page.render(...filled("plain")))).page)
  const { page, events } = await open(Page.render(...filled(hostile)))
  assert.deepEqual(await elements(page), plain)
  assert.equal(await page.textContent("th"), hostile)
  assert.deepEqual(events, ["request"])
  // The policy would stop a script even if one got in.
  await assert.rejects(page.addScriptTag({ content: "document.title = 'ran'" }))
  assert.doesNotMatch(Page.render(...filled("a\u202e\u001b")), /[\u202e\u001b]/u)
})

test("the timeline has logs in place, bars to scale and marks, and works by keyboard", { skip }, async () => {
  const { page } = await open(Page.render(...filled("plain")))
  const timeline = page.locator("main > details", { hasText: "Timeline" })
  assert.deepEqual(await timeline.locator(".row > summary > .tag").allTextContents(), ["sql", "plain", "http", "plain"])
  assert.match(await page.textContent("#first-difference > summary"), /http\s*first difference/)
  assert.match(await timeline.locator(".row > summary").last().textContent(), /not recorded.*failed/)
  const [sql, , http] = await timeline.locator(".track b").evaluateAll((bars) => bars.map((bar) => bar.offsetWidth))
  assert.ok(Math.abs(http - 2 * sql) <= 2 && sql > 20)
  assert.deepEqual(await page.locator("h2").allTextContents(), [
    ..."Replay,Error,Request,Timeline,Response,Validated values,Variables,Annotations".split(","),
    ..."Left out,Redacted,Boot".split(",")
  ])

  assert.equal(await timeline.locator("table").isVisible(), false)
  for (let presses = 0; !(await page.evaluate(() => document.activeElement.matches(".sql > summary"))); presses++) {
    assert.ok(presses < 20)
    await page.keyboard.press("Tab")
  }
  await page.keyboard.press("Enter")
  assert.equal(await timeline.locator("table").isVisible(), true)
})

test("the page follows dark mode and fits a phone", { skip }, async () => {
  const { page } = await open(Page.render(...filled("x".repeat(300))), { viewport: { width: 360, height: 700 } })
  await page.$$eval("details", (all) => all.forEach((details) => (details.open = true)))
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360)
  const brightness = () => page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)[0]))
  assert.ok((await brightness()) > 200)
  await page.emulateMedia({ colorScheme: "dark" })
  assert.ok((await brightness()) < 50)
})

test("2,000 calls and a body of 2 MiB are all there", { skip }, async () => {
  const [cassette] = filled("plain")
  const text = `\n${"a😀<".repeat(350_000)}\nend`
  const ledger = Array.from({ length: 2000 }, (_, start) => ({ ...cassette.ledger[0], start }))
  const outcome = { response: { status: 200, headers: {}, body: { $: "bytes", text } } }
  const { page } = await open(Page.render({ ...cassette, ledger, boot: [], outcome }))
  assert.equal(await page.locator(".row.sql").count(), 2000)
  await page.click("h2:text('Response')")
  assert.ok((await page.locator("pre:visible").textContent()) === text)
})

test("JSON is indented only where that loses nothing", () => {
  assert.match(Page.render(filled('{"a":1}')[0]), /\{\n {2}&#34;a&#34;: 1\n\}/)
  assert.doesNotMatch(Page.render(filled('{"a":12345678901234567891}')[0]), /12345678901234567000/)
})

test("`view --replay` writes a private page with the verdict, and keeps an existing file", async () => {
  const { file } = await record(program(Effect.andThen(Effect.log("about to fail"), Effect.die(new Error("boom")))))
  const [source, out] = [join(folder, "a.cassette.json"), join(folder, "out.html")]
  writeFileSync(source, file)
  writeFileSync(out, "mine", { mode: 0o644 })
  const config = join(root, "test/support/viewer/fixed.config.ts")
  const view = (...flags) => cli("view", source, "--out", out, "--config", config, ...flags)
  assert.deepEqual([(await view()).code, readFileSync(out, "utf8")], [2, "mine"])
  assert.deepEqual(JSON.parse((await view("--replay", "--force", "--json")).stdout), { file: out, verdict: "mismatch" })
  assert.match(readFileSync(out, "utf8"), /mismatch[^]*Error: boom[^]*about to fail/)
  assert.equal(statSync(out).mode & 0o777, 0o600)
})
