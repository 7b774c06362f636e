export { App, type Fetch, make, type Runner, runner, type Server, start, task } from "../kernel/App.ts"
