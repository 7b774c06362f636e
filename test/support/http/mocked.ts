// A mock is in place when test cassettes are imported, and a client saves `fetch` before any of them runs.
const [dir, url] = process.argv.slice(2)
const stock = fetch
globalThis.fetch = (...args) => stock(...args)
const { TestCassette } = await import("effect-cassette/testing")
const saved = fetch

const texts = [await TestCassette.run("saved", async () => (await saved(`${url}/saved`)).text(), { dir })]
for (const name of ["restored", "restored-again"]) {
  globalThis.fetch = stock
  texts.push(await TestCassette.run(name, async () => (await fetch(`${url}/${name}?at=${Date.now()}`)).text(), { dir }))
}
console.log(texts.join())
