import { locking } from "./lock.ts"

export default locking("unlock")
