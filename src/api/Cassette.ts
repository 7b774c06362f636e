export { Cassette, Entry, format, type Outcome } from "../cassette/Cassette.ts"
export { parse, Refused, stringify } from "../cassette/Document.ts"
export { decode as decodeValue } from "../cassette/Value.ts"
