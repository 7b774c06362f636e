export * as S3Store from "./stores/S3Store.ts"
