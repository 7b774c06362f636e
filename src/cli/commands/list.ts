import * as Stream from "effect/Stream"
import * as Summary from "../../cassette/Summary.ts"
import { CassetteStore, type Listed } from "../../stores/CassetteStore.ts"
import * as Age from "../Age.ts"
import * as Command from "../Command.ts"
import * as Layout from "../Layout.ts"
import * as Output from "../Output.ts"

const toTime = (text: string) => {
  const time = /^\d{4}-\d\d-\d\d/.test(text) ? Date.parse(text) : Date.now() - Age.parse(text)
  if (Number.isNaN(time))
    throw new Command.UsageError("--since must be an age such as 30m, 2h or 7d, or a date such as 2027-01-31.")
  return time
}

const toRange = (text: string) => {
  if (!/^[1-5](\d\d|xx)$/i.test(text))
    throw new Command.UsageError("--status must be a status such as 404, or a class such as 5xx.")
  return [Number(text.replace(/x/gi, "0")), Number(text.replace(/x/gi, "9"))] as const
}

const toRow = ({ id, recordedAt, status, route, error, count }: Listed & { readonly count?: number }) => [
  ...(count === undefined ? [] : [`${count}`]),
  id,
  `${recordedAt.slice(0, 19).replace("T", " ")}Z`,
  `${status}`,
  Summary.excerpt(route, 60),
  Summary.excerpt(error ?? "", 100)
]

export default Command.make({
  flags: {
    since: { value: "WHEN", help: "Only from this time on: 30m, 2h, 7d or 2027-01-31" },
    status: { value: "STATUS", help: "Only this status or class: 404, 5xx" },
    route: { value: "ROUTE", help: 'Only this route: "/orders/:id", "POST /orders", "job receipts"' },
    stale: { help: "Only those from another release than the configuration's" },
    group: { help: "One row, with a count, for each route and error" },
    limit: { value: "N", help: "Only the newest N" }
  },
  example: "cassette list --since 2h --status 5xx --group",
  async run({ flags: { since, status, route, stale, group, limit }, project }) {
    const filter = { route, ...(since && { since: toTime(since) }), ...(status && { status: toRange(status) }) }
    if (limit && !/^[1-9]\d*$/.test(limit)) throw new Command.UsageError("--limit must be a whole number, 1 or more.")
    const release = await project.release()
    if (stale && !release)
      throw new Command.UsageError("--stale needs `release` in the configuration, or CASSETTE_RELEASE.")
    const listed = await project.withStore(
      CassetteStore.use((store) =>
        store.list(filter).pipe(
          Stream.filter((item) => !stale || item.release !== release),
          Stream.take(Number(limit ?? Infinity)),
          Stream.runCollect
        )
      )
    )
    // Numbers in a message are mostly ids.
    const groups = Map.groupBy(
      listed,
      (item) => `${item.route} ${item.status} ${item.error?.replace(/[\w-]*\d[\w-]*/g, "")}`
    )
    const rows = group ? Array.from(groups.values(), (items) => ({ ...items[0]!, count: items.length })) : listed
    if (rows.length === 0) Output.warn("No cassettes.")
    const head = [...(group ? ["COUNT", "NEWEST"] : ["ID"]), "RECORDED", "STATUS", "ROUTE", "ERROR"]
    return { json: rows, text: rows.length > 0 ? Layout.table([head, ...rows.map(toRow)]) : "" }
  }
})
