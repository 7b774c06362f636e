export { type Runtime, runtime, type RuntimeOptions } from "../hono/Runtime.ts"
export {
  annotate,
  type Finished,
  keep,
  layer,
  metrics,
  omit,
  type Options,
  type Policy,
  SettingError,
  waitUntil
} from "../recorder/Recorder.ts"
