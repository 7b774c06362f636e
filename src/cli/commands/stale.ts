import * as Corpus from "../../stores/Corpus.ts"
import * as Upkeep from "../../testing/Upkeep.ts"
import * as Command from "../Command.ts"
import * as Layout from "../Layout.ts"

export default Command.make({
  args: "[DIR]",
  flags: {
    days: {
      value: "N",
      help: "The age from which a call is stale. By default: the staleAfter that each was recorded with"
    }
  },
  example: "cassette stale test/cassettes --days 90",
  async run({ args, flags: { days } }) {
    if (days !== undefined && !/^\d+(\.\d+)?$/.test(days))
      throw new Command.UsageError("--days needs a number, such as 90.")
    const json = await Upkeep.stale(
      [args[0] ?? Corpus.defaultFolder],
      days === undefined ? undefined : Number(days) * 86_400_000
    )
    const rows = json.map(({ file, entry, recordedAt, call, locked }) => [
      file,
      String(entry),
      recordedAt.slice(0, 10),
      call,
      locked ? "locked" : ""
    ])
    return {
      json,
      text:
        json.length > 0
          ? Layout.table(rows)
          : `No call is stale.${days ? "" : " Without --days, only cassettes that have a staleAfter count."}`,
      exitCode: json.length > 0 ? 1 : 0
    }
  }
})
