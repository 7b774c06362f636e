/**
 * Tells the current run about Hono's context: its route, its error and its variables. Hono has no hook for this
 * that reaches a bare `app.fetch`, and a middleware would cost every request more than the rest of recording does,
 * so the getters that a handler or an error handler goes through introduce the context instead.
 */
import { type Context, Hono } from "hono"
import { matchedRoutes } from "hono/route"
import { once } from "../kernel/Once.ts"
import * as Run from "../kernel/Run.ts"
import * as LoneHandlers from "./LoneHandlers.ts"

const validationTargets = ["json", "form", "query", "param", "header", "cookie"]

class Witness implements Run.Framework {
  readonly #context: Context
  constructor(context: Context) {
    this.#context = context
  }

  error() {
    return this.#context.error
  }

  /** The endpoint that the request was meant for, even when a middleware answered first. */
  route() {
    const { req } = this.#context
    const routes = matchedRoutes(this.#context)
    const current = req.routeIndex
    // A middleware is registered for all methods, mostly on a wildcard, and it need not name its `next`.
    const endpoint = routes.findIndex(
      ({ handler, method, path }, at) =>
        at >= current && (method !== "ALL" || (handler.length < 2 && !path.endsWith("*")))
    )
    const index = endpoint === -1 ? routes.length - 1 : endpoint
    if (index === -1) return undefined
    const params: Record<string, string> = {}
    for (req.routeIndex = 0; req.routeIndex <= index; req.routeIndex++) Object.assign(params, req.param())
    req.routeIndex = current
    return { route: routes[index]!.path, params }
  }

  *notes(variables: ReadonlyArray<string>) {
    const context = this.#context
    for (const target of validationTargets) {
      const value = context.req.valid(target as never)
      if (value !== undefined) yield ["validated", target, value] as const
    }
    for (const name of variables) {
      if (context.get(name) !== undefined) yield ["variable", name, context.get(name)] as const
    }
  }
}

/** A handler goes through the getters many times, mostly in a row. */
let introduced: Context | undefined

const introduce = (context: Context) => {
  if (context === introduced) return
  const run = Run.current()
  if (run === undefined) return
  run.framework ??= new Witness(context)
  introduced = context
}

const noticingStreams =
  (run: Run.Run, respond: (...args: Array<unknown>) => Response) =>
  (...args: Array<unknown>) => {
    run.streaming ||= args[0] instanceof ReadableStream
    return respond(...args)
  }

/** Older releases of Hono 4 do not export the class. */
const contextPrototype = once(() => {
  let prototype!: object
  const probe = new Hono().get("/", (context) => {
    prototype = Object.getPrototypeOf(context)
    return {} as Response
  })
  void probe.fetch({ method: "GET", url: "http://localhost/" } as Request)
  return prototype
})

/** To be called before the app's first request, recorded or not. */
export const prepare: () => void = once(() => {
  const isHono4 = !("text" in contextPrototype())
  if (isHono4) LoneHandlers.watch(introduce)
})

/** For good: outside a run the getters do what they did, and undoing them would slow every later replay down. */
export const install: () => void = once(() => {
  const prototype = contextPrototype()
  const stock = Object.getOwnPropertyDescriptors(prototype) as Record<string, PropertyDescriptor | undefined>
  // In Hono 4 only `req` is a getter.
  for (const name of ["req", "text", "json", "html", "redirect", "body", "newResponse"]) {
    const getter = stock[name]?.get
    if (!getter) continue
    const takesStreams = name === "body" || name === "newResponse"
    Object.defineProperty(prototype, name, {
      get(this: Context) {
        introduce(this)
        const run = takesStreams && Run.current()
        return run ? noticingStreams(run, getter.call(this)) : getter.call(this)
      }
    })
  }
})
