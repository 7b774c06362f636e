export * as AzureStore from "./stores/AzureStore.ts"
export * as LogAnalytics from "./stores/LogAnalytics.ts"
