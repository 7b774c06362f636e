export * as PgSeam from "./seams/PgSeam.ts"
