#!/usr/bin/env node
/** The `cassette` command. */
import { execute } from "./Execute.ts"
import * as Output from "./Output.ts"

Output.divertApp()
// Work that the app does not await is rejected when its call has no answer. The report must still come out.
process.on("unhandledRejection", (error) => console.error("Unhandled rejection:", error))
// Whatever the app has left running.
process.exit(await execute(process.argv.slice(2)))
