import * as Upkeep from "../../testing/Upkeep.ts"
import * as Command from "../Command.ts"
import * as Layout from "../Layout.ts"

export const locking = (verb: "lock" | "unlock"): Command.Command =>
  Command.make({
    args: "FILE",
    flags: {
      entry: { value: "INDEX", multiple: true, help: "Only the call at this index of the ledger, counted from 0" },
      host: { value: "HOST", multiple: true, help: "Only the calls to this host, such as *.stripe.com" }
    },
    example: `cassette ${verb} test/cassettes/refund.cassette.json --entry 1`,
    async run({ args, flags }) {
      const json = await Upkeep.setLocked(args[0]!, verb === "lock", {
        entries: flags.entry?.map(Number),
        hosts: flags.host
      })
      return { json, text: Layout.table(json.map(({ entry, call }) => [`${verb}ed`, String(entry), call])) }
    }
  })

export default locking("lock")
