// Drives the page in Chromium. TestFlameGraph runs this in a directory with two recordings of mixed.c.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { after, afterEach, test } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const oddNames = ["</script><b>x", "a;b", "e\\x1b[31m"];

const perfx = (command) => execFileSync(process.env.PERFX, command.split(/ +/).filter(Boolean), { encoding: "utf8", stdio: "pipe" });
perfx("flamegraph -o page.html --source");
perfx("flamegraph -o diff.html --diff before");
perfx("flamegraph -o empty.html -c nobody");

// Playwright keeps Chromium off the network, and turns its sandbox off unless asked, as it must be for root.
const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  chromiumSandbox: process.getuid() !== 0,
  args: ["--disable-gpu", "--disable-quic"],
});
after(() => browser.close());
const page = await browser.newPage({ viewport: { width: 1366, height: 768 } });
const problems = [];
page.on("pageerror", (error) => problems.push(error.stack));
page.on("console", (message) => problems.push(message.text()));
page.on("request", (request) => request.isNavigationRequest() || problems.push(`requested ${request.url()}`));
afterEach(() => assert.deepEqual(problems.splice(0), []));

// Notes the last box that was drawn with each label.
await page.addInitScript(() => {
  const { fillRect, fillText } = CanvasRenderingContext2D.prototype;
  let box;
  window.drawn = {};
  CanvasRenderingContext2D.prototype.fillRect = function (x, y, width, height) {
    if (height > 2) box = { x, y, width, fill: this.fillStyle, alpha: this.globalAlpha };
    fillRect.call(this, x, y, width, height);
  };
  CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
    window.drawn[text] = box;
    fillText.call(this, text, x, y);
  };
});

async function open(fragment = "", file = "page.html") {
  await page.goto("about:blank");
  await page.goto(`${pathToFileURL(file)}#${fragment}`);
  await page.waitForSelector("#summary:not(:empty)");
}

async function press(...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

const drawn = () => page.evaluate(() => window.drawn);
const status = () => page.locator("#status > *").allTextContents();

async function pointAt(label) {
  const [{ x, y, width }, canvas] = [(await drawn())[label], await page.locator("#canvas").boundingBox()];
  return [canvas.x + x + width / 2, canvas.y + y + 8];
}

/** Unfolds a table, and returns the texts of its cells. */
const cells = (selector) =>
  page.$eval(selector, (pane) => {
    for (let more; (more = pane.querySelector("table + button:not([hidden])")); ) more.click();
    return [...pane.querySelectorAll("tbody tr")].map((row) => [...row.cells].map((cell) => cell.textContent.replace(/(?<=\d),(?=\d{3})/g, "")));
  });

/** Returns the rows of a report's table of one event, with names as the page spells them. */
function report(options, event = 0) {
  const text = perfx(`report --stdio -g none -t | ${options}`).split("# Samples:")[event + 1];
  const rows = text.split("\n").slice(1).filter((line) => line.includes("|") && !line.startsWith("#"));
  return rows.map((line) => line.split("|").map((field) => field.trim().replace(/^\[.\] /, "").replace(/^0x0+/, "0x").replace(/^0{16}$/, "0")));
}

const sorted = (rows) => rows.map((row) => row.join(" | ")).sort();

async function assertTableIsReport(options, event) {
  const want = report(`-n -s symbol,dso ${options}`, event).map(([total, self, ...rest]) => [self, total, ...rest]);
  assert.ok(want.length > 1);
  assert.deepEqual(sorted(await cells("#function-table")), sorted(want));
}

/** Visits every drawn box by keyboard, and returns the path and the samples of each. */
const walkBoxes = () =>
  page.evaluate(() => {
    const status = document.getElementById("status");
    const move = (key) => {
      const before = status.firstChild;
      document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key }));
      return status.firstChild !== before;
    };
    const boxes = [];
    for (let depth = 0; ; ) {
      const { textContent: name, nextSibling: figures } = status.firstChild;
      boxes.push({ name, depth, samples: Number(/([\d,]+) sample/.exec(figures.textContent)[1].replaceAll(",", "")) });
      if (move("ArrowRight")) continue;
      while (move("ArrowLeft"));
      while (!move("ArrowDown")) if (!move("ArrowRight")) return boxes;
      depth++;
    }
  });

test("the function table is the report, for each event", async () => {
  await open("tab=functions");
  await assertTableIsReport("", 0);
  await page.selectOption("#event", "1");
  await assertTableIsReport("", 1);
});

test("a range has its own part of a wait", async () => {
  perfx("record --off-cpu -o waits.data sleep 0.4");
  perfx("flamegraph --wall -i waits.data -o waits.html");
  await open("from=40&to=50", "waits.html");
  const report = perfx(`report --stdio --wall -i waits.data ${await page.textContent("#equivalent")}`);
  const milliseconds = Number(/Event count.*: (\d+)/.exec(report)[1]) / 1e6;
  const shown = parseFloat((await page.textContent("#summary")).split("·")[1]);
  assert.ok(milliseconds > 5 && Math.abs(shown - milliseconds) < 0.1, `${shown} ms, and the report has ${milliseconds}`);
});

test("boxes have the samples of the report's call paths", async () => {
  const want = new Map();
  let command;
  for (const line of perfx("report --stdio --no-children -s comm -g folded,0,caller,count").split("# Samples:")[1].split("\n")) {
    command = /^ +[\d.]+% +(\S+)/.exec(line)?.[1] ?? command;
    const [, count, path] = /^(\d+) (.*)/.exec(line) ?? [];
    const frames = count ? ["all", command, ...path.replace(/a.b;|a.b$/, (name) => `a\0b${name.slice(3)}`).split(";")] : [];
    frames.forEach((name, depth) => {
      const key = frames.slice(0, depth + 1).join(";");
      want.set(key, { name: name.replace("\0", ";"), depth, samples: Number(count) + (want.get(key)?.samples ?? 0) });
    });
  }
  await open();
  const wide = (boxes) => sorted(boxes.filter((box) => box.samples > 9 && !box.name.includes("0x")).map((box) => [box.depth, box.name, box.samples]));
  assert.ok(want.size > 20);
  assert.deepEqual(wide(await walkBoxes()), wide([...want.values()]));

  await open("inverted=true");
  const own = report("--no-children -F sample,symbol,dso").map(([samples, name]) => ({ depth: 1, name, samples: Number(samples) }));
  assert.deepEqual(wide((await walkBoxes()).filter((box) => box.depth === 1)), wide(own));
});

test("hot lines are the report's, with their text", async () => {
  await open("tab=lines&search=mixed.c");
  const rows = await cells("#lines");
  const want = report("--no-children -n -s srcline,symbol").filter((row) => row[2].startsWith("mixed.c:"));
  assert.deepEqual(sorted(rows.map(([share, samples, line, , name]) => [share, samples, line, name])), sorted(want));
  assert.ok(rows.some((row) => row[3] === "SPIN; /* a <secret> comment */" && row[4] === "host"));
});

test("a dragged range and a thread give the report with those options", async () => {
  await open("tab=functions");
  const { x, y, width } = await page.locator(".track canvas").first().boundingBox();
  const all = await page.textContent("#summary");
  await page.mouse.move(x + 0.7 * width, y + 5);
  await page.mouse.down();
  await page.mouse.move(x + 0.05 * width, y + 5);
  await page.mouse.up();
  assert.notEqual(await page.textContent("#summary"), all);
  assert.match(await page.textContent("#equivalent"), /^--time [\d.,]+$/);
  await assertTableIsReport(await page.textContent("#equivalent"));
  await page.click("#clear");
  assert.equal(await page.textContent("#summary"), all);
  await page.click(".track button:has-text('<i>second')");
  await assertTableIsReport(await page.textContent("#equivalent"));
  assert.equal((await cells("#function-table"))[0][3], "recurse");
});

test("callers and callees count recursion once", async () => {
  await open("tab=functions");
  await page.click("#function-table button:has-text('recurse')");
  const [[total, self]] = report("-s symbol").filter((row) => row[2] === "recurse");
  assert.match(await page.textContent("#detail"), new RegExp(`Self ${self}.*Total ${total}`));
  const [[viaThread, thread], [viaItself, itself]] = await cells("[aria-label=Callers]");
  assert.deepEqual([viaThread, thread, itself], [total, "second", "recurse"]);
  assert.ok(Math.abs(parseFloat(viaItself) / parseFloat(total) - 3 / 4) < 0.15, `${viaItself} of ${total}`);
  assert.deepEqual((await cells("[aria-label=Callees]"))[0], [viaItself, "recurse"]);
  await page.click("text=Find in the flame graph");
  assert.equal(await page.textContent("#matched"), `${total} matched, in 1 function`);
});

test("columns sort both ways", async () => {
  await open("tab=functions");
  await page.click("th button:text-is('Total')");
  const totals = async () => (await cells("#function-table")).map((row) => parseFloat(row[1]));
  const descending = await totals();
  assert.deepEqual(descending, [...descending].sort((a, b) => b - a));
  await press("Enter");
  assert.deepEqual(await totals(), descending.reverse());
});

test("zoom and search survive a reload, and Back undoes them", async () => {
  await open();
  await page.mouse.click(...(await pointAt("a;b")));
  await page.fill("#search", "</SCRIPT");
  await page.reload();
  await page.waitForSelector("#matched:not(:empty)");
  const boxes = await drawn();
  assert.ok(boxes["a;b"].width > 1300 && !boxes.slowed);
  assert.deepEqual([boxes["a;b"].alpha, boxes[oddNames[0]].alpha], [0.3, 1]);
  assert.equal(await page.textContent("#matched"), `${report("-s symbol").find((row) => row[2] === oddNames[0])[0]} matched, in 1 function`);
  await page.goBack();
  await page.waitForFunction(() => window.drawn.slowed);
  assert.equal(await page.inputValue("#search"), "");
  await open("tab=x&event=9&zoom=1.x.99999&func=99999&thread=99&from=99999&to=3&sort=x&search=/(/");
  assert.equal(await page.textContent("#matched"), "Not a regular expression");
});

test("the keyboard reaches everything", async () => {
  await open();
  await press("ArrowDown", "ArrowRight");
  assert.equal((await status())[0], "<i>second");
  await press("Enter");
  assert.ok((await drawn())["<i>second"].width > 1300);
  await press("Backspace", "i", "ArrowDown");
  assert.equal((await status())[0], "slowed");
  await press("f");
  assert.equal(await page.textContent("#detail h2"), "slowed");
  await press("ArrowDown", "Enter");
  assert.equal(await page.textContent("#detail h2"), (await cells("#function-table"))[1][3]);
  await press("/", "a", ";", "Enter", "Enter");
  assert.equal(await page.textContent("#detail h2"), "a;b");
  await press("Escape", "t", "0", ".", "1", "Enter");
  assert.match(await page.textContent("#equivalent"), /^--time/);
  await press("4", "?");
  assert.ok((await page.isVisible("#quality")) && (await page.isVisible("#keys")));
});

test("each kind of frame has its own colour", async () => {
  await open("inverted=true");
  const hue = ({ fill }) => ["red", "green", "blue"][[1, 3, 5].map((at) => fill.slice(at, at + 2)).reduce((best, part, i, all) => (part > all[best] ? i : best), 0)];
  assert.deepEqual([hue((await drawn()).slowed), hue((await drawn()).generated)], ["red", "green"]);
  await open();
  await page.mouse.click(...(await pointAt("fault")));
  assert.ok(Object.values(await drawn()).some((box) => hue(box) === "blue" && box.fill !== "#c5cad3"));
  const inlined = Object.entries(await drawn()).find(([label]) => label.startsWith("folded_in"))[1];
  assert.ok(inlined.fill.slice(3, 5) >= "dc", "an inlined frame is yellow");
  assert.match(await page.textContent("#legend"), /^userinlinedkernelJIT/);
});

test("odd names are text in every view", async () => {
  await open();
  for (const name of oddNames) {
    await page.mouse.move(...(await pointAt(name)));
    assert.equal(await page.textContent("#tip b"), name);
  }
  for (const [tab, pane] of [["lines", "#lines"], ["functions", "#function-table"]]) {
    await page.click(`#tabs [value=${tab}]`);
    assert.deepEqual(new Set((await cells(pane)).flat().filter((text) => oddNames.includes(text))), new Set(oddNames));
  }
  await page.click("#function-table button:has-text('a;b')");
  assert.deepEqual([(await cells("[aria-label=Callers]"))[0][1], (await cells("[aria-label=Callees]"))[0][1]], [oddNames[2], oddNames[0]]);
  assert.deepEqual([await page.locator("script").count(), await page.locator("i, td b").count()], [2, 0]);
});

test("the quality tab counts unnamed and truncated samples as the report does", async () => {
  await open("tab=quality");
  const unnamed = report("--no-children -F sample,symbol").reduce((sum, [count, name]) => sum + (/^0/.test(name) ? Number(count) : 0), 0);
  const truncated = report("-s symbol").find((row) => row[2] === "[truncated]")?.[0] ?? "0.00%";
  assert.match(await page.textContent("#quality"), new RegExp(`% lost.*${truncated} truncated.*% unnamed${unnamed} of`));
});

test("a diff marks what perfx diff marks, across a renamed program", async () => {
  await open("", "diff.html");
  assert.deepEqual([(await drawn()).slowed.fill, (await drawn())["a;b"].fill], ["#ea705b", "#d9dce1"]);
  await press("2");
  const [, change] = /\+([\d.]+)ms .* MORE .* slowed/.exec(perfx("diff before perf.data"));
  const [first] = await cells("#function-table");
  assert.equal(first[5], "slowed");
  assert.ok(Math.abs(parseFloat(first[1]) - change) < 0.06, `${first[1]} against ${change}`);
  await page.click("#shares");
  const [, points] = /\+([\d.]+%) .* slowed/.exec(perfx("diff before perf.data"));
  assert.equal((await cells("#function-table"))[0][1], `+${points}`);
});

test("the page follows the system's theme, and fits a phone", async () => {
  await open();
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  await page.waitForSelector("html.dark");
  assert.notEqual(await background(), light);
  await page.click("#theme");
  assert.equal(await background(), light);
  await page.setViewportSize({ width: 380, height: 700 });
  for (const key of "1234") {
    await press(key);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 380);
  }
  await page.setViewportSize({ width: 1366, height: 768 });
});

test("an empty page and a damaged one say so", async () => {
  await open("", "empty.html");
  assert.equal(await page.locator("#message:visible").textContent(), "There are no samples to show.");
  await press("ArrowDown", "i", "2", "3", "4");
  assert.deepEqual(problems, []);
  writeFileSync("damaged.html", readFileSync("page.html", "utf8").replace(/(?<=octet-stream">.{40}).{40}/, ""));
  await page.goto(pathToFileURL("damaged.html").href);
  await page.waitForSelector("#message:has-text('damaged')");
  await open();
  problems.length = 0;
});

test("the page's policy forbids requests", async () => {
  let reached = 0;
  const server = createServer((_, response) => response.end(String(++reached))).listen(0, "127.0.0.1");
  await once(server, "listening");
  await open();
  const outcome = await page.evaluate((url) => fetch(url, { mode: "no-cors" }).then(() => "sent", () => "refused"), `http://127.0.0.1:${server.address().port}/`);
  server.close();
  assert.deepEqual([outcome, reached], ["refused", 0]);
  await open();
  assert.match(problems.splice(0).join(), /Content Security Policy/);
});
