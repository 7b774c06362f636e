/** Effect's `Config`, at its `ConfigProvider`. */
import * as ConfigProvider from "effect/ConfigProvider"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Value from "../cassette/Value.ts"
import type { Operation } from "../kernel/Operation.ts"
import * as Perform from "../kernel/Perform.ts"
import * as Run from "../kernel/Run.ts"
import * as Seam from "../kernel/Seam.ts"

/** An unset variable is `null`, and a set one is secret until redaction finds that it is a plain setting. */
export const variable = (name: string, value: string | undefined): Value.Secret | null =>
  value === undefined ? null : new Value.Secret(value, "env", name)

const nameOf = (path: ConfigProvider.Path) => path.join("_")

type Stored = string | null | { value: string | null; keys: Array<string> } | { value: string | null; length: number }

const Load: Operation<ConfigProvider.Path, ConfigProvider.Node | undefined> = {
  seam: "env",
  name: "load",
  role: "lookup",
  describe: nameOf,
  classes: [ConfigProvider.SourceError],
  value: {
    store(node, path) {
      const value = variable(nameOf(path), node?.value)
      // `API_KEY` is a record when `API_KEY_OLD` is set beside it.
      if (node?._tag === "Record") return { value, keys: [...node.keys] }
      return node?._tag === "Array" ? { value, length: node.length } : value
    },
    revive(stored: Stored) {
      if (stored === null) return undefined
      if (typeof stored === "string") return ConfigProvider.makeValue(stored)
      return "keys" in stored
        ? ConfigProvider.makeRecord(new Set(stored.keys), stored.value ?? undefined)
        : ConfigProvider.makeArray(stored.length, stored.value ?? undefined)
    }
  }
}

// `mapInput` is passed down, because a provider may have changed its paths already and the order matters.
const wrap = (live: ConfigProvider.ConfigProvider, rename: (path: ConfigProvider.Path) => ConfigProvider.Path) => {
  const provider = ConfigProvider.make((path) => Perform.effect(Load, rename(path), () => live.load(path)))
  return Object.assign(provider, {
    mapInput: (f: typeof rename): ConfigProvider.ConfigProvider => wrap(live.mapInput(f), (path) => f(rename(path)))
  })
}

export const seam: Seam.Seam<never> = {
  name: "env",
  build: (live) =>
    Effect.sync(() => {
      // The default provider copies all of `process.env`.
      const source = live
        ? Run.quietly(() => Context.get(live, ConfigProvider.ConfigProvider))
        : ConfigProvider.make((path) => Seam.absent<ConfigProvider.ConfigProvider>("env").load(path))
      return Context.make(
        ConfigProvider.ConfigProvider,
        wrap(source, (path) => path)
      )
    })
}
