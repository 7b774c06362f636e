export * as TestCassette from "./Cassettes.ts"
