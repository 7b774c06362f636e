/** Calls `make` when its result is first asked for, and never again. */
export const once = <A>(make: () => A): (() => A) => {
  let made: readonly [A] | undefined
  return () => (made ??= [make()])[0]
}
