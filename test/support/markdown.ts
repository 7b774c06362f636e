/** The TypeScript blocks of a page. One whose first line is `// app.ts` is that file, and the others can import it. */
export const samplesOf = (page: string) =>
  Array.from(page.matchAll(/^```ts\n(.*?)^```/gms), ({ 1: code, index }) => ({
    file: /^\/\/ ([\w.-]+\.ts)\n/.exec(code)?.[1] ?? `line-${page.slice(0, index).split("\n").length}.ts`,
    code
  }))
