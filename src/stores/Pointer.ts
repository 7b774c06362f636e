/** What a log line or an error reporter learns of a stored cassette: enough to find it, and nothing else. */

export interface Pointer {
  readonly id: string
  readonly store: string
  readonly key: string
  readonly size: number
  readonly status: number
  readonly route: string
}

export const marker = "cassette stored"

export const format = ({ id, store, key, size, status, route }: Pointer): string =>
  `${marker} ${JSON.stringify({ id, store, key, size, status, route })}`
