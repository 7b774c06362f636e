import { serve } from "@hono/node-server"
import { address, server } from "./main.ts"

serve({ ...address, fetch: server.fetch }, ({ port }) => console.log(`The shop is at http://127.0.0.1:${port}`))
