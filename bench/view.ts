// How soon the page has drawn a large trace, what it fetched for that, and how much memory the server took.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import type { Browser } from "playwright-core";
import { launchChromium } from "./chromium.js";
import { CLI, compile, judge, PEERS, SCRATCH, tracepin } from "./measure.js";
import { peakMegabytesOf } from "./memory.js";

const SNAPSHOTS = Number(process.env.TRACEPIN_BENCH_SNAPSHOTS ?? 20e6);
const THREADS = 2;
const TARGET = { seconds: 3, kilobytesFetched: 300, megabytes: 1024 };

/** Each holds once that much of the page is drawn. */
const DRAWN = "body:has(#rows .row):has(#variables .variable) #timeline[aria-busy=false]";
const PAIRED = "#left[aria-busy=false] > #timeline[aria-busy=false]";
const ZOOMED = "#timeline[aria-busy=false]";
const ZOOM_STEPS = 5;
const POLL_MS = 25;
const PATIENCE_MS = 120_000;

async function measure(browser: Browser, trace: string, label: string): Promise<void> {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  const secondsUntil = async (selector: string, since: number): Promise<number> => {
    while ((await page.locator(selector).count()) === 0) {
      if (performance.now() - since > PATIENCE_MS) throw new Error(`the page never came to have ${selector}`);
      await setTimeout(POLL_MS);
    }
    return (performance.now() - since) / 1000;
  };
  const start = performance.now();
  const server = spawn(process.execPath, [CLI, "view", trace, "--no-open"], { stdio: ["ignore", "pipe", "ignore"] });
  try {
    await page.goto(String(await once(server.stdout, "data")).trim());
    const drawn = await secondsUntil(DRAWN, start);
    const paired = await secondsUntil(PAIRED, start);
    const sizes = await page.evaluate<number[]>(
      "performance.getEntriesByType('resource').filter(({ name }) => name.includes('/api/')).map((it) => it.decodedBodySize)",
    );
    const zoomStart = performance.now();
    for (let step = 0; step < ZOOM_STEPS; step++) await page.keyboard.press("w");
    const zoomed = await secondsUntil(ZOOMED, zoomStart);
    const kilobytes = sizes.reduce((sum, size) => sum + size) / 1024;
    const megabytes = peakMegabytesOf(server.pid!);

    console.log(
      `${label}: all is drawn after ${paired.toFixed(2)} s, and a tenth of the run ${zoomed.toFixed(2)} s later`,
    );
    judge(
      `the page draws within ${TARGET.seconds} s of the command's start`,
      `${drawn.toFixed(2)} s`,
      drawn <= TARGET.seconds,
    );
    judge(
      `it fetches under ${TARGET.kilobytesFetched} KB of the trace`,
      `${kilobytes.toFixed(0)} KB`,
      kilobytes < TARGET.kilobytesFetched,
    );
    judge(`the server takes under ${TARGET.megabytes} MB`, `${megabytes.toFixed(0)} MB`, megabytes < TARGET.megabytes);
  } finally {
    server.kill();
    await page.close();
  }
}

export async function benchmarkView(): Promise<void> {
  const program = compile(join(PEERS, "hot.c"), "hot");
  const trace = join(SCRATCH, "view.tpin");
  const browser = await launchChromium();
  try {
    for (const tracepoints of [["work"], ["work", "work%return"]]) {
      const calls = Math.ceil(SNAPSHOTS / THREADS / tracepoints.length);
      const flags = tracepoints.flatMap((tracepoint) => ["-e", tracepoint]);
      tracepin("record", "-o", trace, "--on-full", "wait", ...flags, "--", program, String(calls), String(THREADS));
      await measure(browser, trace, `${SNAPSHOTS} snapshots of ${tracepoints.join(" and ")}`);
    }
  } finally {
    await browser.close();
  }
}
