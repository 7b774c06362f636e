/** Gives a function that puts `overrides` in front of an object's prototype, and returns that prototype. */
export const shadowing = (overrides: object): ((target: object) => object) => {
  const shadows = new WeakMap<object, object>()
  const shadowOf = (prototype: object): object =>
    shadows.get(prototype) ??
    shadows.set(prototype, Object.create(prototype, Object.getOwnPropertyDescriptors(overrides))).get(prototype)!
  return (target) => {
    const prototype: object = Object.getPrototypeOf(target)
    Object.setPrototypeOf(target, shadowOf(prototype))
    return prototype
  }
}
