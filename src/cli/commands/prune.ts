import { prune } from "../../stores/Prune.ts"
import * as Age from "../Age.ts"
import * as Command from "../Command.ts"
import * as Layout from "../Layout.ts"

export default Command.make({
  flags: {
    "older-than": {
      value: "AGE",
      help: "Only those older than this: 12h, 30d, 8w (default: 14d, unless --keep is given)"
    },
    keep: { value: "N", help: "Leave the newest N, whatever their age" },
    "dry-run": { help: "Name what would be deleted, and delete nothing" }
  },
  example: "cassette prune --older-than 30d --keep 100 --dry-run",
  async run({ flags: { "older-than": age, keep, "dry-run": dryRun = false }, project }) {
    const olderThan = age === undefined ? undefined : Age.parse(age.replace(/\d$/, "$&d"))
    if (Number.isNaN(olderThan)) throw new Command.UsageError("--older-than must be an age such as 12h, 30d or 8w.")
    if (keep && !/^\d+$/.test(keep)) throw new Command.UsageError("--keep must be a whole number, 0 or more.")
    const keys = await project.withStore(prune({ olderThan, keep: keep ? Number(keep) : undefined, dryRun }))
    const total = Layout.count(keys.length, "cassette")
    return {
      json: { dryRun, count: keys.length, keys },
      text: dryRun ? [...keys, `Would delete ${total}.`].join("\n") : `Deleted ${total}.`
    }
  }
})
