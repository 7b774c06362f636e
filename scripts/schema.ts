// Prints the JSON Schema of a cassette file, from the Schema that reads one.
import { Schema } from "effect"
import { Cassette } from "../src/cassette/Cassette.ts"

const File = Schema.Struct({ checksum: Schema.String, ...Cassette.fields })
const { schema, definitions } = Schema.toJsonSchemaDocument(File, { onExcessProperty: "error" })
const document = {
  $schema: "https://json-schema.org/draft/2020-12/schema",
  title: "Cassette",
  ...schema,
  $defs: definitions
}

console.log(JSON.stringify(document, null, 2))
