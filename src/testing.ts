export * from "./testing/Replays.ts"
export * as TestCassette from "./testing/TestCassette.ts"
