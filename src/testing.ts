export * from "./testing/Replays.ts"
export * from "./testing/TestCassette.ts"
