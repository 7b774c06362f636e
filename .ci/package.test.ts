// Meets the package as a stranger does: packed, installed in an empty folder, and used as the README says.
import assert from "node:assert/strict"
import { once } from "node:events"
import * as Fs from "node:fs"
import { createServer } from "node:net"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { after, before, describe, test } from "node:test"
import { setTimeout } from "node:timers/promises"
import { samplesOf } from "../test/support/markdown.ts"
import { launch, root } from "../test/support/runtimes.ts"

const readme = Fs.readFileSync(`${root}README.md`, "utf8")
const manifest = JSON.parse(Fs.readFileSync(`${root}package.json`, "utf8"))
const optionalPeers = Object.keys(manifest.peerDependenciesMeta)
const cwd = Fs.realpathSync(Fs.mkdtempSync(join(tmpdir(), "cassette-stranger-")))
const installed = join(cwd, "node_modules/effect-cassette")
// The runtimes come from the checkout, and nothing else does.
const env = { PATH: `${process.env.PATH}:${root}node_modules/.bin`, npm_config_prefer_offline: "true" }

const start = (command: string, where = cwd) => launch(command.split(" "), { cwd: where, env })
const succeeds = async (command: string, where = cwd) => {
  const { code, stdout, stderr } = await start(command, where).exited
  assert.equal(code, 0, `${command}\n${stdout}${stderr}`)
  return stdout
}
const write = (file: string, text: string) => Fs.writeFileSync(join(cwd, file), text)
const filesIn = (dir: string) =>
  Fs.readdirSync(dir, { recursive: true, encoding: "utf8" }).filter((file) => Fs.statSync(join(dir, file)).isFile())

const freePort = async () => {
  const server = createServer().listen(0, "127.0.0.1")
  await once(server, "listening")
  const { port } = server.address()
  await once(server.close(), "close")
  return port
}

const eventually = async (attempt, explain) => {
  for (let tries = 0; tries < 600; tries++, await setTimeout(50)) {
    const result = await attempt()
    if (result) return result
  }
  assert.fail(explain())
}

const typeChecks = (files: Array<string>, options: object) => {
  const compilerOptions = { strict: true, noEmit: true, allowImportingTsExtensions: true, types: ["node"], ...options }
  write("tsconfig.json", JSON.stringify({ files, compilerOptions }))
  return succeeds("tsc")
}

const samples = samplesOf(readme)
const ways = Array.from(readme.matchAll(/^\| (\w+) +\| `(.+?)` +\| `(.+?)` +\|$/gm), (row) => row.slice(1))

before(async () => {
  await succeeds(`npm pack --pack-destination ${cwd}`, root)
  for (const command of /^npm init .*\n.*\n.*/m.exec(readme)[0].split("\n")) await succeeds(command)
  await succeeds(`npm install --save-dev @types/node@${manifest.devDependencies["@types/node"]}`)
})
after(() => Fs.rmSync(cwd, { recursive: true }))

test("the package holds the built source, the manual and the schema, and nothing else", () => {
  const built = filesIn(`${root}src`)
    .filter((file) => file.endsWith(".ts"))
    .flatMap((file) => [".js", ".d.ts"].map((extension) => `dist/${file.slice(0, -3)}${extension}`))
  const manual = filesIn(`${root}docs`).map((file) => `docs/${file}`)
  const rest = ["CHANGELOG.md", "LICENSE", "README.md", "cassette.schema.json", "package.json"]
  assert.deepEqual(new Set(filesIn(installed)), new Set([...built, ...manual, ...rest]))
})

test("publint has nothing to say", async () => {
  assert.match(await succeeds(`publint run --strict ${manifest.name}-${manifest.version}.tgz`), /All good/)
})

test("only its own subpath loads an optional peer", async () => {
  for (const peer of optionalPeers) assert.ok(!Fs.existsSync(join(cwd, "node_modules", peer)), `${peer} is installed`)
  write("entries.ts", ["", "/testing", "/preload"].map((path) => `import "effect-cassette${path}"\n`).join(""))
  await succeeds("node entries.ts")
  await typeChecks(["entries.ts"], { module: "nodenext", lib: ["esnext", "dom"] })
})

for (const hono of [manifest.devDependencies.hono, "4.13.28"]) {
  describe(`with Hono ${hono}`, () => {
    before(() => succeeds(`npm install hono@${hono}`))

    test("the README's samples type-check", async () => {
      for (const { file, code } of samples) write(file, code)
      const files = samples.map(({ file }) => file)
      await typeChecks(files, { module: "nodenext", skipLibCheck: true })
      await typeChecks(files, { module: "preserve", skipLibCheck: true })
    })

    test("the drop-in keeps the error and the route of a handler without middleware", async () => {
      Fs.copyFileSync(`${root}test/support/lone-handler.ts`, join(cwd, "lone-handler.ts"))
      await succeeds("node lone-handler.ts")
    })

    assert.equal(ways.length, 3)
    for (const [runtime, serve, replay] of ways) {
      test(`the README records and replays a failure on ${runtime}`, async () => {
        const port = await freePort()
        for (const { file, code } of samples) write(file, code.replace("port: 3000", `port: ${port}`))
        Fs.rmSync(join(cwd, ".cassettes"), { recursive: true, force: true })
        const { child, output, exited } = start(serve)
        const explain = () => output.stdout + output.stderr
        try {
          const url = /`(http:\/\/127.*?)`/.exec(readme)[1].replace("3000", port)
          assert.equal((await eventually(() => fetch(url).catch(() => undefined), explain)).status, 500)
          await eventually(() => explain().includes("cassette stored"), explain)
        } finally {
          child.kill()
          await exited
        }
        assert.match(await succeeds(replay), /^reproduced +GET \/carts\/:id .* 500\n+ +TypeError.*\n.*app\.ts:\d+/)
      })
    }
  })
}

test("a test that the command writes passes, and fails once the code changes", async () => {
  await succeeds("npx cassette test latest --runner node")
  await succeeds("node --test")
  write("app.ts", Fs.readFileSync(join(cwd, "app.ts"), "utf8").replace("cart!.split", "cart?.split"))
  assert.match((await start("node --test").exited).stdout, /mismatch/)
})

test("with the optional peers, every subpath loads and has types", async () => {
  await succeeds(`npm install ${optionalPeers.map((peer) => `${peer}@${manifest.devDependencies[peer]}`).join(" ")}`)
  const paths = Object.keys(manifest.exports).filter((path) => !path.endsWith(".json"))
  write("entries.ts", paths.map((path, n) => `export * as m${n} from "effect-cassette${path.slice(1)}"\n`).join(""))
  await succeeds("node entries.ts")
  await typeChecks(["entries.ts"], { module: "nodenext", skipLibCheck: true })
})
