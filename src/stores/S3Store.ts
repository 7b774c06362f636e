/** Cassettes in S3, or in a service that speaks its protocol: R2, Google Cloud Storage, MinIO. */
import { AwsClient } from "aws4fetch"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Redacted from "effect/Redacted"
import * as Schedule from "effect/Schedule"
import { attempt } from "./Backend.ts"
import { CassetteStore, type StoreError } from "./CassetteStore.ts"
import * as ObjectStore from "./ObjectStore.ts"
import * as Setting from "./Setting.ts"

export interface Options extends ObjectStore.Options {
  /** The bucket's own URL: `https://BUCKET.s3.eu-west-1.amazonaws.com`, or `https://HOST/BUCKET`. */
  readonly url?: string
  /** Read from the URL for AWS and R2. Otherwise `us-east-1` by default. */
  readonly region?: string
  readonly accessKeyId?: string
  readonly secretAccessKey?: string | Redacted.Redacted
  readonly sessionToken?: string | Redacted.Redacted
}

const labelHeader = "x-amz-meta-label"
const entities: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'", "#34": '"', "#39": "'" }

const elements = (xml: string, name: string) =>
  Array.from(xml.matchAll(new RegExp(`<${name}>([^<]*)<`, "g")), ([, text]) =>
    text!.replace(/&(#?\w+);/g, (entity, name) => entities[name] ?? entity)
  )

/** An answer that a retry would not change. */
class Rejection extends Error {}

/**
 * ```ts
 * S3Store.layer({ url: "https://shop-cassettes.s3.eu-west-1.amazonaws.com", env: "production", accessKeyId, secretAccessKey })
 * ```
 */
export const layer = (options: Options = {}): Layer.Layer<CassetteStore, StoreError> =>
  Layer.effect(
    CassetteStore,
    Effect.gen(function* () {
      const url = (yield* Setting.url("CASSETTE_S3_URL", options.url)).replace(/\/$/, "")
      const client = new AwsClient({
        service: "s3",
        region: yield* Setting.text("CASSETTE_S3_REGION", options.region ?? "", /^[\w-]*$/, "a region's name"),
        accessKeyId: yield* Setting.text("CASSETTE_S3_ACCESS_KEY_ID", options.accessKeyId, /./),
        secretAccessKey: yield* Setting.text("CASSETTE_S3_SECRET_ACCESS_KEY", options.secretAccessKey, /./),
        sessionToken: yield* Setting.text("CASSETTE_S3_SESSION_TOKEN", options.sessionToken ?? "")
      })

      const send = (method: string, path: string, init?: RequestInit) =>
        attempt(async (signal) => {
          // Only `sign`: the client's own `fetch` cannot be interrupted between retries, and never retries a lost connection.
          const signed = await client.sign(url + path, { ...init, method })
          const response = await fetch(signed, { signal, redirect: "manual" })
          const { ok, status, headers } = response
          const body = response.body ? await ObjectStore.download(response.body) : new Uint8Array()
          if (ok) return { headers, body }
          const xml = new TextDecoder().decode(body)
          const [code] = elements(xml, "Code")
          if (code === "NoSuchKey" || (status === 404 && method === "HEAD")) return undefined
          const isPassing = status >= 500 || status === 429 || status === 408 || code === "RequestTimeout"
          throw new (isPassing ? Error : Rejection)([status, code, ...elements(xml, "Message")].join(" ").trim())
        }).pipe(
          Effect.timeoutOrElse({ duration: "20 seconds", orElse: () => Effect.fail("no answer within 20 seconds") }),
          Effect.retry({
            schedule: Schedule.jittered(Schedule.exponential(100)),
            times: 3,
            while: (error) => !(error instanceof Rejection)
          })
        )

      const bucket: ObjectStore.Bucket = {
        put: (key, body, label) =>
          send("PUT", `/${key}`, {
            body,
            headers: { "content-type": "application/octet-stream", ...(label && { [labelHeader]: label }) }
          }),
        get: (key) => Effect.map(send("GET", `/${key}`), (reply) => reply?.body),
        label: (key) => Effect.map(send("HEAD", `/${key}`), (reply) => reply?.headers.get(labelHeader) ?? undefined),
        delete: (key) => send("DELETE", `/${key}`),
        list: Effect.fnUntraced(function* (prefix, token) {
          const query = { "list-type": "2", delimiter: "/", prefix, ...(token && { "continuation-token": token }) }
          const xml = new TextDecoder().decode((yield* send("GET", `?${new URLSearchParams(query)}`))?.body)
          if (!xml.includes("</ListBucketResult>"))
            return yield* Effect.fail("the answer is not a listing. Does the URL name a bucket?")
          const folders = elements(xml, "CommonPrefixes>\\s*<Prefix")
          return { keys: [...elements(xml, "Key"), ...folders], next: elements(xml, "NextContinuationToken")[0] }
        })
      }
      return yield* ObjectStore.make("s3", bucket, options)
    })
  )
