import { appendFile, readFile, writeFile } from "node:fs/promises"
import { ifMissing } from "../../stores/Files.ts"
import * as Command from "../Command.ts"
import { configNames, isFile } from "../Project.ts"

const ignored = ".cassettes/"

const config = `import { defineConfig, FileStore, Replayer } from "effect-cassette"
// Point these at your app's layer and at its seams. Importing them must not start a server.
import { MyApp } from "./src/app.ts"
import { seams } from "./src/seams.ts"

export default defineConfig({
  replayer: Replayer.make(MyApp, seams),
  store: FileStore.layer()
})
`

const startup = `// src/seams.ts: one seam for each kind of service that the app uses
export const seams = Seams.make(SqlSeam.make(), HttpSeam.make())

// at startup, where Live is the layer of those services
const server = await App.start(
  MyApp.pipe(Layer.provide(Recorder.layer(seams, Live)), Layer.provide(FileStore.layer()))
)`

export default Command.make({
  example: "cassette init",
  async run({ project }) {
    const file = project.configFile ?? configNames[0]!
    const written: Array<string> = []
    if (!isFile(file)) {
      await writeFile(file, config, { flag: "wx" })
      written.push(file)
    }
    const ignores = (await readFile(".gitignore", "utf8").catch(ifMissing)) ?? ""
    if (!/^\/?\.cassettes\/?\s*$/m.test(ignores)) {
      await appendFile(".gitignore", `${/(^|\n)$/.test(ignores) ? "" : "\n"}${ignored}\n`)
      written.push(".gitignore")
    }
    const text = [
      written.includes(file) ? `Wrote ${file}. Point its two imports at your app.` : `${file} is there already.`,
      written.includes(".gitignore") ? `Added ${ignored} to .gitignore.` : `.gitignore has ${ignored} already.`,
      `\nAdd these lines, with the names from "effect-cassette" and Layer from "effect":\n\n${startup}`
    ]
    return { json: { written, startup }, text: text.join("\n") }
  }
})
