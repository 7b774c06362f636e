export { redact, type Rules, scan } from "../redaction/Redaction.ts"
