/** The regression test for a cassette. Recorded text gets into it only as a string literal. */
import { mkdir, readFile, writeFile } from "node:fs/promises"
import { join, relative } from "node:path"
import type { Cassette } from "../cassette/Cassette.ts"
import { Refused } from "../cassette/Document.ts"
import * as Summary from "../cassette/Summary.ts"
import * as Corpus from "../stores/Corpus.ts"
import { escaped, printable } from "../replayer/Printable.ts"
import { ifMissing } from "../stores/Files.ts"
import * as FileName from "./FileName.ts"

export const runners = {
  bun: { module: "bun:test", command: "bun test" },
  node: { module: "node:test", command: "node --test" },
  deno: { module: undefined, command: "deno test -A" },
  vitest: { module: "vitest", command: "vitest run" }
} as const

export interface Options {
  readonly dir: string
  /** The configuration file, which the test takes its replayer from. */
  readonly config: string
  readonly name?: string | undefined
  readonly runner: keyof typeof runners
  readonly expectFixed: boolean
}

/** The same recording, although one of the two may have been updated. */
export const isCopy = (a: Cassette, b: Cassette): boolean => a.id === b.id && a.recordedAt === b.recordedAt

const literal = (text: string) => JSON.stringify(text).replace(/[^ -~]/g, escaped)

const source = (cassette: Cassette, name: string, { dir, config, runner, expectFixed }: Options) => {
  const { module } = runners[runner]
  // A runner prints the title as it is.
  const title = printable(`${Summary.route(cassette)} (${cassette.id})`).replace(/\s/g, " ")
  const path = relative(dir, config).replaceAll("\\", "/")
  return `${module ? `import { test } from "${module}"\n` : ""}import { assertReplays } from "effect-cassette/testing"
import config from ${literal(path.startsWith("../") ? path : `./${path}`)}

const cassette = new URL(${literal(`./${name}.cassette.json`)}, import.meta.url)

${module ? "test" : "Deno.test"}(${literal(title)}, async () => {
  // It resolves with { response, error, calls }, for assertions of your own.
  await assertReplays(config.replayer, cassette${expectFixed ? ", { expectFixed: true }" : ""})
})
`
}

/** Copies the cassette and writes its test. A copy that is there stays, and so does a test that was edited. */
export const write = async (cassette: Cassette, options: Options): Promise<{ cassette: string; test: string }> => {
  const name = FileName.ofId(options.name ?? cassette.id)
  const [copy, test] = [join(options.dir, `${name}.cassette.json`), join(options.dir, `${name}.test.ts`)]
  const [hasCopy, existing] = await Promise.all([copy, test].map((file) => readFile(file, "utf8").catch(ifMissing)))
  if (hasCopy !== undefined && !isCopy(await Corpus.readEdited(copy), cassette)) {
    throw new Refused({ message: `${copy} is another recording. Choose a name with --name.` })
  }
  const untouched = (Object.keys(runners) as Array<Options["runner"]>).flatMap((runner) =>
    [true, false].map((expectFixed) => source(cassette, name, { ...options, runner, expectFixed }))
  )
  if (existing !== undefined && !untouched.includes(existing)) {
    throw new Refused({ message: `${test} was edited, so it stays as it is. Delete it, or choose a name with --name.` })
  }
  await mkdir(options.dir, { recursive: true })
  if (hasCopy === undefined) await Corpus.write(copy, cassette)
  await writeFile(test, source(cassette, name, options))
  return { cassette: copy, test }
}
