// The view's page in Debian's Firefox, driven by WebDriver BiDi. test/ui/view/page.test.ts tests it in detail, in Chromium.

import { once } from "node:events";
import { createRequire } from "node:module";
import { createServer } from "node:net";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { compile, ROOT, scratchDirectory } from "../support/compile.js";
import { record } from "../support/tracepin.js";
import { recordHeap } from "../tools/heap/support.js";
import { serving } from "../ui/view/viewing.js";

const puppeteer = createRequire(join(ROOT, "build/interop/firefox/"))("puppeteer-core");
const PATIENCE = { timeout: 60_000 };

/** Firefox sends all but loopback's traffic here, so it reaches nothing else. */
const deadEnd = createServer((socket) => socket.destroy());
const errors: string[] = [];
let browser, page;

beforeAll(async () => {
  await once(deadEnd.listen(0, "127.0.0.1"), "listening");
  const { port } = deadEnd.address();
  browser = await puppeteer.launch({
    browser: "firefox",
    defaultViewport: { width: 1280, height: 680 },
    timeout: PATIENCE.timeout,
    executablePath: "/usr/bin/firefox-esr",
    env: { ...process.env, HOME: scratchDirectory() },
    extraPrefsFirefox: {
      ...{ "network.proxy.type": 1, "network.proxy.failover_direct": false, "network.proxy.allow_bypass": false },
      ...{ "network.proxy.http": "127.0.0.1", "network.proxy.http_port": port },
      ...{ "network.proxy.ssl": "127.0.0.1", "network.proxy.ssl_port": port },
      ...{ "network.dns.disabled": true, "network.trr.mode": 5, "network.captive-portal-service.enabled": false },
      ...{ "toolkit.telemetry.enabled": false, "app.update.enabled": false, "extensions.update.enabled": false },
    },
  });
  page = await browser.newPage();
  page.setDefaultTimeout(PATIENCE.timeout);
  page.on("pageerror", (error) => errors.push(error.message));
});
afterEach(() => expect(errors.splice(0)).toEqual([]));
afterAll(async () => {
  await browser?.close();
  deadEnd.close();
});

const shown = (selector: string) =>
  expect.poll(() => page.$$eval(selector, (all) => all.map(({ textContent }) => textContent).join("\n")), PATIENCE);
const busyParts = () => page.$$eval("[aria-busy=true]", ({ length }) => length);

async function settled() {
  await shown("#window").toMatch(/^\d+ thread/);
  await expect.poll(busyParts, PATIENCE).toBe(0);
}

async function enter(selector: string, text: string) {
  await page.type(selector, text);
  await page.keyboard.press("Enter");
}

test("a service's calls are drawn, filtered, timed, plotted and gone back from", async () => {
  const run = record(["handle collect *request", "handle%return"], [compile("view/service.c"), "20"]);
  await page.goto((await serving(run.file)).url);
  await shown("#source .current").toContain("long handle(");
  await settled();
  const colorsDrawn = () => {
    const canvas = document.querySelector("#tracks-canvas");
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return data.some((red, at) => at % 4 === 0 && data[at + 3] === 255 && data[at + 2] - red > 60);
  };
  await expect.poll(() => page.evaluate(colorsDrawn), PATIENCE).toBe(true);

  await enter("#filter", 'request->user == "grace" && request->id == 16 && $duration > 4ms');
  await shown("#count").toMatch(/^2 of /);
  await shown("#later-ends").toContain("$retval47");
  await page.click("#latency-tab");
  await shown("figcaption").toContain("1 call,");
  await page.focus("#latency-kind");
  await page.keyboard.press("ArrowDown");
  await shown("#snapshot-name").toMatch(/ handle return$/);
  expect(await page.$eval("#latency-kind", ({ value }) => value)).toBe("calls");

  await page.evaluate(() => history.back());
  await shown("#snapshot-name").toMatch(/ handle$/);

  await page.click("#plot-tab");
  await enter("#plot-expression", "request->size");
  await shown(".chip").toContain("request->size");
  await settled();
  await page.hover("#plot .u-over");
  await shown("#tooltip").toContain("request->size = 292");
  await page.mouse.wheel({ deltaY: -200 });
  await shown("#window").toContain(" from ");
});

test("a heap's box opens its heaviest line, and nothing is off a narrow screen", async () => {
  await page.goto((await serving(recordHeap([compile("view/leaks.c", "gcc -O2 -g")]).file)).url);
  await page.setViewport({ width: 640, height: 800 });
  await shown("#flame-note").toContain("10,000 bytes");
  await settled();
  await page.click("#flame-chart g[name=main]");
  await shown("#box-lines button").toBe("16: 80.0%\n14: 20.0%");
  await shown("#variables").toContain("$arg0515");
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(640);
});
