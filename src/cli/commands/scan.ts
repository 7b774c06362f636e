import * as Redaction from "../../redaction/Redaction.ts"
import * as Corpus from "../../stores/Corpus.ts"
import * as Command from "../Command.ts"
import * as Layout from "../Layout.ts"

export default Command.make({
  args: "[FILE-OR-DIR...]",
  example: "cassette scan test/cassettes",
  async run({ args, project }) {
    const { redact } = await project.settings()
    const paths = args.length > 0 ? args : [await project.corpus()]
    const files = await Corpus.files(paths)
    if (files.length === 0) throw Corpus.empty(paths)
    const secrets = []
    for (const file of files) {
      // A file that was edited by hand is the likeliest to hold one.
      const cassette = await Corpus.readEdited(file)
      for (const place of Redaction.scan(cassette, redact, process.env)) secrets.push({ file, ...place })
    }
    const summary = `${Layout.count(secrets.length, "likely secret")} in ${Layout.count(files.length, "cassette")}.`
    const advice = secrets.length > 0 ? " Run `cassette redact FILE`, or `allow` what is no secret." : ""
    return {
      json: { files: files.length, secrets },
      text: [...secrets.map((place) => `${place.file}: ${Redaction.describe(place)}`), summary + advice].join("\n"),
      exitCode: secrets.length > 0 ? 1 : 0
    }
  }
})
