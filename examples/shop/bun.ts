import { address, server } from "./main.ts"

const { port } = Bun.serve({ ...address, fetch: server.fetch })
console.log(`The shop is at http://127.0.0.1:${port}`)
