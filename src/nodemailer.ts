export * as NodeMailer from "./seams/NodeMailer.ts"
