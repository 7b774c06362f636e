export { type CassetteConfig, defineConfig } from "../cli/Config.ts"
