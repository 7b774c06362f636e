import { test } from "vitest"
import { define } from "./runner.ts"

define(test.concurrent)
