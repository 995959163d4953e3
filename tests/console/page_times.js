// Times each page of a running node's console, from navigation to the first frame with its data:
//
//   node page_times.js http://127.0.0.1:7071 NAMESPACE JOB

import { launchChromium } from "./support.js";

const ROUNDS = 5;
const [url, ns, job] = process.argv.slice(2);
const pages = [
  ["", {}],
  ["", { span: "7d" }],
  ["timeline", {}],
  ["jobs", {}],
  ["jobs", { q: job }],
  ["jobs", { q: "no such name" }],
  ["jobs", { status: "failing" }],
  ["jobs", { status: "stuck" }],
  ["job", { name: job }],
  ["runs", {}],
];

const browser = await launchChromium();
const page = await browser.newPage();
await page.addInitScript(() => {
  window.nextFrameWithData = () =>
    new Promise((resolve) => {
      const afterPaint = () => setTimeout(() => resolve(performance.now()));
      addEventListener("shown", () => requestAnimationFrame(afterPaint), { once: true });
    });
  window.firstFrame = nextFrameWithData();
});

const median = (times) => Math.round(times.sort((a, b) => a - b)[times.length >> 1]);

for (const [path, params] of pages) {
  const hash = `#/${path}?${new URLSearchParams({ ns, ...params })}`;
  const [loads, moves] = [[], []];
  await page.goto(`${url}/${hash}`);
  for (let round = 0; round < ROUNDS; ++round) {
    await page.reload();
    loads.push(await page.evaluate(() => firstFrame));
    if (await page.locator(".card[role=alert]").count()) throw new Error(`${hash} shows an error`);
    const move = async (hash) => {
      const start = performance.now();
      location.hash = hash;
      return (await nextFrameWithData()) - start;
    };
    await page.evaluate(move, "#/nowhere");
    moves.push(await page.evaluate(move, hash));
  }
  console.log(`${hash}: ${median(loads)} ms to load, ${median(moves)} ms from another page`);
}
await browser.close();
