import { Layer } from "effect"
import { FileStore, Recorder, Seams } from "effect-cassette"

// The app has no services, so the built-in seams are all that it needs.
export const recorder = Recorder.runtime(Layer.empty, {
  seams: Seams.make(),
  live: Layer.empty,
  store: FileStore.layer()
})
