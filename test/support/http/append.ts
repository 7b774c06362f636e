import { TestCassette } from "effect-cassette/testing"

const [file, url] = process.argv.slice(2)
console.log(await TestCassette.run("shared", async () => (await fetch(url)).text(), { file, mode: "append" }))
