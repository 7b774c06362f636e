import assert from "node:assert/strict"
import * as Fs from "node:fs"
import { tmpdir } from "node:os"
import { dirname, join } from "node:path"
import { test } from "node:test"
import { samplesOf } from "./support/markdown.ts"
import { current, launch, root } from "./support/runtimes.ts"

const manual = Fs.readdirSync(`${root}docs`).flatMap((name) => (name.endsWith(".md") ? `docs/${name}` : []))
const pages = ["README.md", "CHANGELOG.md", ...manual]
const read = (page) => Fs.readFileSync(join(root, page), "utf8")
const prose = (page) => read(page).replace(/^```.*?^```/gms, "")
const linksOf = (page) =>
  Array.from(
    prose(page)
      .replace(/`.*?`/g, "code")
      .matchAll(/\]\((.+?)\)/g),
    (link) => link[1]
  )

/** As GitHub makes them. */
const anchorsOf = (page) =>
  Array.from(prose(page).matchAll(/^#+ (.*)/gm), ([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\d _-]/gu, "")
      .replaceAll(" ", "-")
  )

test("every link and anchor resolves", () => {
  const isSound = (page, link) => {
    const [path, anchor] = link.split("#")
    const target = path ? join(dirname(page), path) : page
    return Fs.existsSync(join(root, target)) && (!anchor || anchorsOf(target).includes(anchor))
  }
  const broken = pages.flatMap((page) =>
    linksOf(page).flatMap((link) => (link.startsWith("https://") || isSound(page, link) ? [] : `${page}: ${link}`))
  )
  assert.deepEqual(broken, [])
})

test("the README lists every page", () => {
  assert.deepEqual(
    manual.filter((page) => !linksOf("README.md").includes(page)),
    []
  )
})

const skip = current !== "bun" && "the compiler gives the same answer under every runner"

test("the samples, the examples and test/support/types.ts type-check", { skip }, async () => {
  const cwd = Fs.realpathSync(Fs.mkdtempSync(join(tmpdir(), "cassette-docs-")))
  try {
    Fs.symlinkSync(`${root}node_modules`, join(cwd, "node_modules"))
    Fs.writeFileSync(join(cwd, "package.json"), '{ "type": "module" }')
    for (const page of pages) {
      const write = (file, code) => Fs.writeFileSync(join(cwd, page, file), code)
      Fs.mkdirSync(join(cwd, page), { recursive: true })
      // A page may import the shop's modules, unless it has its own of that name.
      for (const file of ["app.ts", "seams.ts", "live.ts"]) {
        write(file, `export * from ${JSON.stringify(`${root}examples/shop/${file}`)}`)
      }
      for (const { file, code } of samplesOf(read(page))) write(file, code)
    }
    const compilerOptions = {
      strict: true,
      noEmit: true,
      skipLibCheck: true,
      module: "nodenext",
      lib: ["esnext", "dom"],
      types: ["node", "bun-types"],
      allowImportingTsExtensions: true,
      erasableSyntaxOnly: true,
      verbatimModuleSyntax: true
    }
    const include = [".", `${root}examples`, `${root}test/support/types.ts`]
    Fs.writeFileSync(join(cwd, "tsconfig.json"), JSON.stringify({ include, compilerOptions }))
    const { code, stdout, stderr } = await launch([`${root}node_modules/.bin/tsc`], { cwd }).exited
    assert.equal(code, 0, stdout + stderr)
  } finally {
    Fs.rmSync(cwd, { recursive: true })
  }
})
