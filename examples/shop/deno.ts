import { address, server } from "./main.ts"

Deno.serve({ ...address, onListen: ({ port }) => console.log(`The shop is at http://127.0.0.1:${port}`) }, server.fetch)
