/** Finds a cassette's key in the pointer line that its write left in Azure Log Analytics. */
import type { LogsQueryClientOptions } from "@azure/monitor-query-logs"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { TokenCredential } from "./AzureStore.ts"
import { attempt, reason } from "./Backend.ts"
import { StoreError } from "./CassetteStore.ts"
import * as Key from "./Key.ts"
import { marker, PointerLog } from "./Pointer.ts"
import * as Setting from "./Setting.ts"

export interface Options {
  readonly credential: TokenCredential
  readonly workspaceId?: string
  /** Where the app's console goes. By default as on Container Apps: `ContainerAppConsoleLogs_CL` and `Log_s`. */
  readonly table?: string
  readonly column?: string
  /** How far back to search: 30 by default. */
  readonly days?: number
  readonly clientOptions?: LogsQueryClientOptions
}

/**
 * A step of the look-up, for the `store` of `cassette.config.ts`.
 *
 * ```ts
 * Layer.merge(AzureStore.layer({ url, credential }), LogAnalytics.layer({ workspaceId, credential }))
 * ```
 */
export const layer = (options: Options): Layer.Layer<PointerLog, StoreError> =>
  Layer.effect(
    PointerLog,
    Effect.gen(function* () {
      const name = (variable: string, option: string) => Setting.text(variable, option, /^[A-Za-z_]\w*$/, "a name")
      const workspace = yield* Setting.text(
        "CASSETTE_LOGS_WORKSPACE",
        options.workspaceId,
        /^[\w-]+$/,
        "a workspace id"
      )
      const table = yield* name("CASSETTE_LOGS_TABLE", options.table ?? "ContainerAppConsoleLogs_CL")
      const column = yield* name("CASSETTE_LOGS_COLUMN", options.column ?? "Log_s")
      const days = Math.min(yield* Setting.limit("CASSETTE_LOGS_DAYS", options.days ?? 30), 36_500)

      const keys = async (id: string) => {
        // Loaded here, so that an app that only writes blobs need not install it.
        const { LogsQueryClient } = await import("@azure/monitor-query-logs")
        // The id never enters the query: its hash does, which needs no escaping and survives any logger's.
        const line = `tostring(${column})`
        const query = `${table} | where ${line} contains_cs "${marker}" and ${line} contains_cs "${Key.mark(id)}" | top 100 by TimeGenerated desc | project ${line}`
        const client = new LogsQueryClient(options.credential, options.clientOptions)
        const result = await client.queryWorkspace(workspace, query, { duration: `P${days}D` })
        const lines = ("tables" in result ? result.tables : result.partialTables).flatMap(({ rows }) => rows.flat())
        const found = lines.flatMap((line) => (line as string).split(/[^\w./-]+/)).filter(Key.is)
        if (found.length === 0 && "partialError" in result) throw new Error(result.partialError.message)
        return [...new Set(found)]
      }
      return {
        keys: (id) =>
          attempt(() => keys(id)).pipe(
            Effect.timeoutOrElse({ duration: "1 minute", orElse: () => Effect.fail("no answer within a minute") }),
            Effect.mapError((cause) => new StoreError({ message: reason(cause), cause }))
          )
      }
    })
  )
