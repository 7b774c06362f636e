/** Cassettes in Azure Blob Storage. */
import {
  ContainerClient,
  RestError,
  type StoragePipelineOptions,
  StorageSharedKeyCredential
} from "@azure/storage-blob"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Redacted from "effect/Redacted"
import { attempt } from "./Backend.ts"
import { CassetteStore, StoreError } from "./CassetteStore.ts"
import * as ObjectStore from "./ObjectStore.ts"
import * as Setting from "./Setting.ts"

/** What `@azure/identity` makes. */
export interface TokenCredential {
  getToken(scopes: string | Array<string>): Promise<{ token: string; expiresOnTimestamp: number } | null>
}

export interface Options extends ObjectStore.Options {
  /** The container's URL: `https://ACCOUNT.blob.core.windows.net/CONTAINER`, with or without a SAS. */
  readonly url?: string
  readonly accountKey?: string | Redacted.Redacted
  readonly credential?: TokenCredential
  readonly clientOptions?: StoragePipelineOptions
}

// The SDK's own delays start at four seconds, which is longer than an instance has to shut down.
const retryOptions = { maxTries: 4, retryDelayInMs: 100, maxRetryDelayInMs: 1000 }

/** A missing container is a fault, and a missing blob is not. */
const call = <A>(work: (options: { abortSignal: AbortSignal }) => Promise<A>) =>
  attempt((abortSignal) => work({ abortSignal })).pipe(
    Effect.catchIf(
      (error) => error instanceof RestError && error.response?.headers.get("x-ms-error-code") === "BlobNotFound",
      () => Effect.undefined
    ),
    Effect.timeoutOrElse({ duration: "1 minute", orElse: () => Effect.fail("no answer within a minute") })
  )

/**
 * ```ts
 * AzureStore.layer({ url: "https://shop.blob.core.windows.net/cassettes", credential: new ManagedIdentityCredential() })
 * ```
 */
export const layer = (options: Options = {}): Layer.Layer<CassetteStore, StoreError> =>
  Layer.effect(
    CassetteStore,
    Effect.gen(function* () {
      const url = yield* Setting.url("CASSETTE_AZURE_URL", options.url)
      const key = yield* Setting.text("CASSETTE_AZURE_KEY", options.accountKey ?? "")
      if (!key && !options.credential && !/[?&]sig=/.test(url)) {
        return yield* new StoreError({
          message: "The azure store needs CASSETTE_AZURE_KEY, a `credential`, or a SAS in its URL."
        })
      }
      const credential = key
        ? new StorageSharedKeyCredential(new ContainerClient(url).accountName, key)
        : options.credential
      const container = new ContainerClient(url, credential, { retryOptions, ...options.clientOptions })
      const blob = (key: string) => container.getBlockBlobClient(key)

      const bucket: ObjectStore.Bucket = {
        put: (key, body, label) =>
          call((abort) => blob(key).upload(body, body.length, { ...abort, metadata: label ? { label } : {} })),
        get: (key) =>
          call(async (abort) =>
            ObjectStore.download((await blob(key).download(0, undefined, abort)).readableStreamBody!)
          ),
        label: (key) => call(async (abort) => (await blob(key).getProperties(abort)).metadata?.["label"]),
        delete: (key) => call((abort) => blob(key).delete(abort)),
        list: (prefix, token) =>
          Effect.map(
            call((abort) =>
              container
                .listBlobsByHierarchy("/", { ...abort, prefix })
                .byPage(token ? { continuationToken: token } : {})
                .next()
            ),
            (page) => {
              const { segment, continuationToken } = page!.value
              return {
                keys: [...segment.blobItems, ...(segment.blobPrefixes ?? [])].map(({ name }) => name),
                next: continuationToken
              }
            }
          )
      }
      return yield* ObjectStore.make("azure", bucket, options)
    })
  )
