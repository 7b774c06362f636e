export const css = `
:root { color-scheme: light dark; --page: light-dark(#f6f7f9, #101216); --card: light-dark(#fff, #191c22);
  --ink: light-dark(#1b1f27, #e4e7ec); --soft: light-dark(#5d6675, #9aa3b2); --line: light-dark(#e2e5ea, #2b303a);
  --red: light-dark(#c4262e, #ff8585); --green: light-dark(#157a3c, #62d58b); --amber: light-dark(#935a00, #f2b856);
  --blue: light-dark(#2259d6, #82aeff); --violet: light-dark(#7b3fd1, #c3a1ff); --teal: light-dark(#08757f, #58cfd8);
  --mono: 12.5px/1.6 ui-monospace, SFMono-Regular, Menlo, Consolas, monospace; --tone: var(--soft) }
* { box-sizing: border-box; min-width: 0 }
body { margin: 0 auto; padding: 24px 16px; max-width: 1100px; background: var(--page); color: var(--ink);
  font: 14px/1.5 system-ui, sans-serif; overflow-wrap: anywhere }
h1 { margin: 0; font-size: 22px } h1 .tag { font-size: 15px; vertical-align: 2px }
h2 { display: inline; font-size: 14px; margin-right: 8px }
p { margin: 4px 0 } a { color: var(--blue) } i, small, dt, th { color: var(--soft) } small { font-size: 12.5px }
header { margin-bottom: 16px } header small { display: inline-block; margin-right: 16px }
main > details { margin: 10px 0; padding: 10px 14px; background: var(--card); border: 1px solid var(--line); border-radius: 8px }
main > details[open] > summary { margin-bottom: 6px }
summary { cursor: pointer; border-radius: 4px } summary::marker { color: var(--soft) }
:focus-visible { outline: 2px solid var(--blue); outline-offset: -1px }
code, pre, table, dt, .error > summary { font: var(--mono); white-space: pre-wrap }
pre, .rows { margin: 2px 0; max-height: 26em; overflow: auto; background: var(--page); border-radius: 6px; padding: 6px 10px }
pre span { display: block } pre span + span { content-visibility: auto; contain-intrinsic-size: auto 2000px }
dl { display: grid; grid-template-columns: fit-content(30%) 1fr; gap: 2px 14px; margin: 0; align-items: baseline } dd { margin: 0 }
table { border-collapse: collapse; overflow-wrap: normal } th { text-align: left } td { border-top: 1px solid var(--line) }
td, th { padding: 2px 18px 2px 0; vertical-align: top }
.tag { padding: 1px 7px; border-radius: 5px; font-size: 12px; font-weight: 600; white-space: nowrap; color: var(--tone);
  background: color-mix(in srgb, var(--tone) 11%, transparent) }
.sql { --tone: var(--blue) } .http { --tone: var(--violet) } .cache, .queue, .mail { --tone: var(--teal) }
.good { --tone: var(--green) } .warn { --tone: var(--amber) } .bad { --tone: var(--red) }
.error > summary { color: var(--red); font-weight: 600 }
.row { border-top: 1px solid var(--line) }
.row > summary { display: grid; grid-template-columns: 76px 1fr 30% 72px; gap: 2px 10px; align-items: center; padding: 4px }
.row > summary:hover, .row[open] > summary { background: var(--page) }
.row > summary > * { overflow: hidden; text-overflow: ellipsis; white-space: nowrap }
.row > summary > .tag { text-align: center; padding: 1px 2px } .row > summary > small { text-align: right }
.row > dl { padding: 8px 4px 12px 90px } .log > summary > code { color: var(--soft) }
.log > summary > .tag { background: none } code .tag { font-family: system-ui, sans-serif; margin-right: 6px }
.track { height: 10px; padding-right: 3px } .log .track b { border-radius: 0; max-width: 2px }
.track b { display: block; height: 100%; min-width: 3px; border-radius: 3px; background: var(--tone) }
#first-difference { outline: 2px solid var(--red); border-radius: 4px; scroll-margin: 30vh }
.difference { margin: 8px 0; padding-left: 10px; border-left: 3px solid var(--red) }
@media (max-width: 640px) {
  body { padding: 16px 8px } main > details { padding: 10px } .row > dl { padding-left: 4px }
  .row > summary { grid-template-columns: 56px 1fr 64px } .row > summary > code { grid-column: 2 / 4 } .track { grid-column: 2 }
  dl { display: block } dd { margin: 0 0 4px 10px }
}`
