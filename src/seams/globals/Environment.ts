/** `process.env` and `Deno.env`. Bun has frozen `Bun.env`. */
import type { Operation } from "../../kernel/Operation.ts"
import * as Run from "../../kernel/Run.ts"
import * as EnvSeam from "../EnvSeam.ts"
import * as Patch from "./Patch.ts"

const Get: Operation<string, string | undefined> = {
  seam: "env",
  name: "get",
  role: "lookup",
  value: { store: (value, name) => EnvSeam.variable(name, value), revive: (value) => value ?? undefined }
}
const Names: Operation<undefined, Array<string>> = { seam: "env", name: "names", role: "lookup" }

/** These describe the machine, and the runtimes read them at times of their own. */
const machine =
  /^(?:NODE_(?:DEBUG\w*|OPTIONS|PATH|V8_COVERAGE|DISABLE_COLORS|NO_WARNINGS|COMPILE_CACHE\w*|TEST_\w+|TLS_\w+|USE_\w+|UNIQUE_ID|CHANNEL_FD)|(?:BUN_(?:CONFIG|DEBUG|FEATURE)|UV|UNDICI)_\w+|DENO_(?:DIR|NO_\w+|NODE_\w+)|(?:FORCE|NO)_COLOR|(?:COLOR)?TERM|TZ|PATH|HOME|TMPDIR|TE?MP|JEST_WORKER_ID|WATCH_REPORT_DEPENDENCIES)$/

const isTheApps = (name: unknown): name is string =>
  typeof name === "string" && !(name in Object.prototype) && !machine.test(name)

const runFor = (name: unknown) => (isTheApps(name) ? Patch.runOf() : undefined)

/** What a run reads after its write is on the tape, so a replay need not touch the real environment. */
const dropsWrites = (run = Patch.runOf()) => run !== undefined && run.offline && !run.writesEnv

const view = (env: Record<PropertyKey, any>) => {
  const get = (name: any) => {
    const run = runFor(name)
    return run ? run.read(Get, name, () => env[name]) : env[name]
  }
  // Deno's is a proxy itself, which checking our traps would set off.
  return new Proxy(Patch.host.Deno ? {} : env, {
    get: (_env, name) => get(name),
    has: (_env, name) => get(name) !== undefined,
    set: (_env, name, value) => dropsWrites() || Reflect.set(env, name, value),
    defineProperty: (_env, name, property) => dropsWrites() || Reflect.defineProperty(env, name, property),
    deleteProperty: (_env, name) => dropsWrites() || Reflect.deleteProperty(env, name),
    ownKeys() {
      const real = Run.quietly(() => Object.keys(env))
      const names = Patch.runOf()?.read(Names, undefined, () => real.filter(isTheApps))
      return names ? [...names, ...real.filter((name) => !isTheApps(name))] : real
    },
    getOwnPropertyDescriptor(_env, name) {
      if (!runFor(name)) return Run.quietly(() => Reflect.getOwnPropertyDescriptor(env, name))
      const value = get(name)
      return value === undefined ? undefined : { value, writable: true, enumerable: true, configurable: true }
    }
  })
}

/** Outside a run this gives the real object, which no proxy can pass for with `structuredClone` or a worker. */
const processEnv = (env: object): PropertyDescriptor => {
  const recorded = view(env)
  return {
    get: () => (Patch.runOf() ? recorded : env),
    set(value) {
      if (value !== recorded && value !== env) Object.defineProperty(process, "env", { value, writable: true })
    }
  }
}

export const patches = (): Array<Patch.Patch> => {
  const deno = Patch.host.Deno?.env
  const write: Patch.Handler = (run, _args, live) => (dropsWrites(run) ? undefined : live())
  return [
    new Patch.Patch(process, "env", processEnv),
    Patch.intercept(deno, "get", (run, [name], live) => (isTheApps(name) ? run.read(Get, name, live) : live())),
    Patch.intercept(deno, "has", (_run, [name]) => deno.get(name) !== undefined),
    Patch.intercept(deno, "toObject", () => ({ ...process.env })),
    Patch.intercept(deno, "set", write),
    Patch.intercept(deno, "delete", write)
  ].flat()
}
