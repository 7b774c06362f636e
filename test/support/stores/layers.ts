import { AwsClient } from "aws4fetch"
import { Layer, Redacted } from "effect"
import { FileStore, MemoryStore, SqlStore } from "effect-cassette"
import { randomUUID } from "node:crypto"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"

const { TEST_DATABASE_URL, TEST_S3_URL, TEST_AZURITE_URL } = process.env

const scratch = mkdtempSync(join(tmpdir(), "cassette-stores-"))
process.on("exit", () => rmSync(scratch, { recursive: true, force: true }))
export const unique = () => `t${randomUUID().replaceAll("-", "")}`
export const freshPath = () => join(scratch, unique())

export const sqlite = async (filename) => {
  const { SqliteClient } = await import(process.versions.bun ? "@effect/sql-sqlite-bun" : "@effect/sql-sqlite-node")
  return SqliteClient.layer({ filename })
}

export const postgres = async (options) =>
  (await import("@effect/sql-pg")).PgClient.layer({ url: Redacted.make(TEST_DATABASE_URL), ...options })

export const s3Options = { url: `${TEST_S3_URL}/cassettes`, accessKeyId: "test", secretAccessKey: "test" }

export const s3 = () => new AwsClient({ ...s3Options, service: "s3", retries: 0 })

/** The account that every Azurite has, with its published key. */
export const azureOptions = {
  url: `${TEST_AZURITE_URL}/devstoreaccount1/cassettes`,
  accountKey: "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=="
}

export const container = async () => {
  const { ContainerClient, StorageSharedKeyCredential } = await import("@azure/storage-blob")
  const key = new StorageSharedKeyCredential("devstoreaccount1", azureOptions.accountKey)
  const client = new ContainerClient(azureOptions.url, key)
  await client.createIfNotExists()
  return client
}

const onSql = (client, table) => Layer.provideMerge(SqlStore.layer({ table }), client)

/** Each store at a `place`: processes that are given the same place share it. */
export const stores = {
  memory: { alone: true, open: async () => MemoryStore.layer() },
  file: { open: async ({ path }) => FileStore.layer({ dir: path, maxCount: 100_000 }) },
  sqlite: { open: async ({ path }) => onSql(await sqlite(path)) },
  postgres: { skip: !TEST_DATABASE_URL, open: async ({ name }) => onSql(await postgres(), name) },
  s3: {
    skip: !TEST_S3_URL,
    open: async ({ name }) => {
      await (await s3().fetch(s3Options.url, { method: "PUT" })).arrayBuffer()
      return (await import("effect-cassette/s3")).S3Store.layer({ ...s3Options, env: name })
    }
  },
  azure: {
    skip: !TEST_AZURITE_URL,
    open: async ({ name }) => {
      await container()
      return (await import("effect-cassette/azure")).AzureStore.layer({ ...azureOptions, env: name })
    }
  }
}

export const place = () => ({ name: unique(), path: freshPath() })
