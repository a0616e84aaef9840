// Times a flame graph page in Chromium, from each action to the end of the frame that shows it:
//   node bench/page.js perf.data.html

import { execFileSync } from "node:child_process";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const runs = 3;

function noteFirstFrame() {
  const { prototype } = CanvasRenderingContext2D;
  const { fillText } = prototype;
  window.nextFrame = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  prototype.fillText = function (...args) {
    prototype.fillText = fillText;
    window.nextFrame().then(() => (window.opened = performance.now()));
    fillText.apply(this, args);
  };
}

async function timeActions() {
  const time = async (action) => {
    await window.nextFrame();
    const start = performance.now();
    action();
    await window.nextFrame();
    return Math.round(performance.now() - start);
  };
  const canvas = document.getElementById("canvas");
  const { top } = canvas.getBoundingClientRect();
  const click = (clientX, row) => time(() => canvas.dispatchEvent(new MouseEvent("click", { clientX, clientY: top + 18 * row + 8 })));
  const press = (key) => time(() => document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true })));
  const look = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
  return {
    open: Math.round(window.opened),
    zoomAtOnce: [await click(800, 5), await press("Escape")],
    zoom: [await look(500).then(() => click(800, 5)), await click(100, 7), await click(50, 10), await press("Backspace"), await press("Escape")],
    arrow: await press("ArrowDown"),
    invert: await look(1000).then(() => press("i")),
    invertedZoom: [await click(20, 1), await press("Escape"), await click(65, 1), await press("Escape")],
    table: await press("2"),
  };
}

const browser = await chromium.launch({
  executablePath: execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
  chromiumSandbox: process.getuid() !== 0,
  args: ["--disable-gpu", "--disable-quic"],
});
for (let run = 0; run < runs; run++) {
  const page = await browser.newPage({ viewport: { width: 1366, height: 768 } });
  await page.addInitScript(noteFirstFrame);
  await page.goto(pathToFileURL(process.argv[2]).href);
  await page.waitForFunction(() => window.opened);
  console.log("milliseconds:", JSON.stringify(await page.evaluate(timeActions)));
  await page.close();
}
await browser.close();
