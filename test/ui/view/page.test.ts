import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Browser, Page } from "playwright-core";
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { launchChromium } from "../../../bench/chromium.js";
import { compile, PROGRAMS, scratchDirectory } from "../../support/compile.js";
import { newTracePath, record } from "../../support/tracepin.js";
import { buildGo } from "../../symbols/support/go.js";
import { recordHeap } from "../../tools/heap/support.js";
import { placesCommand, profile } from "../../tools/profile/support.js";
import { MARKUP_NAME, recordBurst, serving } from "./viewing.js";

const REQUESTS = 20;
const PATIENCE = { timeout: 60_000 };

let browser: Browser;
let page: Page;
/** Errors, broken policies, alerts, and requests to anywhere else. */
const mishaps: string[] = [];

beforeAll(async () => {
  browser = await launchChromium("--disable-gpu", "--disable-software-rasterizer");
  // A new page costs more than most tests. Each test has a server of its own, and so another origin.
  page = await browser.newPage();
  page.setDefaultTimeout(PATIENCE.timeout);
  page.on("pageerror", (error) => mishaps.push(error.message));
  page.on("console", (message) => message.text().includes("net::ERR") || mishaps.push(message.text()));
  page.on("dialog", (dialog) => mishaps.push(dialog.message()) && dialog.dismiss());
  page.on("request", (request) => new URL(request.url()).hostname === "127.0.0.1" || mishaps.push(request.url()));
});
beforeEach(async () => {
  await page.setViewportSize({ width: 1280, height: 680 });
  await page.emulateMedia({ colorScheme: "light" });
});
afterAll(() => browser.close());
afterEach(() => expect(mishaps.splice(0)).toEqual([]));

const shown = (selector: string) =>
  expect.poll(async () => (await page.locator(selector).allTextContents()).join("\n"), PATIENCE);

async function enter(selector: string, text: string) {
  await page.fill(selector, text);
  await page.press(selector, "Enter");
}

/** Nothing more will be redrawn, so no click is lost. */
async function settled() {
  await shown("#window").toMatch(/^\d+ thread/);
  await page.waitForFunction(() => !document.querySelector("[aria-busy=true]"));
}

const boxOf = async (selector: string) => (await page.locator(selector).boundingBox())!;

/** Moves along a row of the timeline until the tooltip says this. */
async function pointAt(y: number, text: string) {
  const canvas = (await page.locator("#tracks-canvas").boundingBox())!;
  const search = ([{ x, y: top, width }, y, text]) => {
    for (let offset = 0; offset < width; offset++) {
      const at = { clientX: x + offset, clientY: top + y };
      document.querySelector("#tracks-canvas").dispatchEvent(new PointerEvent("pointermove", at));
      if (document.querySelector("#tooltip").textContent.includes(text)) return at;
    }
  };
  return (await page.waitForFunction(search, [canvas, y, text], { polling: 100 })).jsonValue();
}

describe("on a service's trace", () => {
  let run: ReturnType<typeof record>;
  const entryOf = (user: string, id: number) =>
    run.snapshots.find(({ values }) => values["*request"]?.id === id && values["*request"].user.startsWith(user));

  beforeAll(() => {
    const tracepoints = [
      "handle collect *request, $stack, $regs",
      "handle%return",
      "look_up%return",
      "read_disk%return",
    ];
    run = record(tracepoints, [compile("view/service.c"), String(REQUESTS)]);
  });
  beforeEach(async () => {
    await page.goto((await serving(run.file)).url);
    await shown("#snapshot-name").toBe("#0 handle");
  });

  test("keys step through the snapshots, and the table follows with only the rows in sight", async () => {
    await shown("#count").toBe(`${3 * (3 * REQUESTS + 1)} snapshots`);
    for (const key of ["ArrowDown", "j", "j", "ArrowUp"]) await page.keyboard.press(key);
    await shown("#snapshot-name").toMatch(/^#2 /);
    await page.keyboard.press("ArrowRight");
    await shown("#snapshot-name").toContain(
      `#${run.snapshots.slice(3).find(({ tid }) => tid === run.snapshots[2].tid).frame} `,
    );
    await page.keyboard.press("End");
    await shown("#rows [aria-selected=true] > :first-child").toBe(String(run.snapshots.length - 1));
    expect(await page.locator("#rows .row").count()).toBeLessThan(20);
  });

  test("a filter chooses a snapshot, which shows its values, stack, registers and source", async () => {
    await enter("#filter", 'request->id == 7 && request->user == "grace"');
    await shown("#count").toMatch(/^1 of /);
    await shown("#snapshot-name").toBe(`#${entryOf("grace", 7).frame} handle`);
    await shown("#source .current").toContain("long handle(");
    await shown("#registers").toContain(`rdi0x${entryOf("grace", 7).values.$rdi.toString(16)}`);
    for (const name of ["*request", "route", "ports"])
      await page.locator("#variables .name").getByText(name, { exact: true }).click();
    await shown("#variables .number").toBe([7, 359, 1.75, 80, 443, -7].join("\n"));
    await enter("#watch", "request->size * 2");
    await shown("#watches .value").toBe("718");
    await page.locator(".caller", { hasText: "worker" }).click();
    await shown("#source .current").toContain("handle(&request);");
  });

  test("what was open stays open, and a hostile string stays text", async () => {
    await page.locator("#variables .name").getByText("*request", { exact: true }).click();
    await enter("#filter", "request->id == 9 && request->user[0] == '<'");
    await shown("#variables .text").toBe('"<img src=x onerror=alert(1)>\\u001b[2J\\u202e"');
    await shown("#rows").toContain("<img src=x");
    expect(await page.locator("img").count()).toBe(0);
  });

  test("a wrong filter is explained above the rest, until Esc, and one that nothing passes says so", async () => {
    await enter("#filter", "request->id < 0");
    await shown("#snapshots .message").toBe("No snapshot passes the filter.");
    await enter("#filter", "request->idd == 1");
    await shown("#filter-problem").toMatch(/idd.*still `request->id < 0`/s);
    const [problem, details] = [await boxOf("#filter-problem"), await boxOf("#details")];
    expect(problem.y + problem.height).toBeLessThanOrEqual(details.y);
    await page.keyboard.press("Escape");
    await shown("#filter-problem").toBe("");
    expect(await page.inputValue("#filter")).toBe("request->id < 0");
    await page.fill("#filter", "");
    await page.keyboard.press("Escape");
    await shown("#count").toMatch(/^\d+ snapshots$/);
  });

  test("a call three deep on the timeline can be chosen and zoomed to, and a reload keeps the place", async () => {
    const THIRD_LEVEL = 80;
    const tid = Math.min(...run.snapshots.map((snapshot) => snapshot.tid));
    const slow = run.snapshots.find((snapshot) => snapshot.tid === tid && snapshot.function === "read_disk");
    const { clientX, clientY } = await pointAt(THIRD_LEVEL, "read_disk");
    await page.mouse.dblclick(clientX + 2, clientY);
    await shown("#snapshot-name").toBe(`#${slow.frame} read_disk return`);
    await page.waitForURL(/from=/);
    const place = new URLSearchParams(new URL(page.url()).hash.slice(1));
    expect(slow.values.$duration / (Number(place.get("to")) - Number(place.get("from")))).toBeGreaterThan(0.8);
    await page.reload();
    await shown("#snapshot-name").toBe(`#${slow.frame} read_disk return`);
    await shown("#window").toContain(" from ");
    await page.keyboard.press("0");
    await shown("#window").toBe("3 threads");
  });

  test("a plot's points are snapshots", async () => {
    await page.keyboard.press("2");
    await enter("#plot-expression", "*request");
    await shown("#plot .message").toContain("is not a number");
    await enter("#filter", 'request->user == "ada" && request->id == 10');
    await shown("#snapshot-name").toBe(`#${entryOf("ada", 10).frame} handle`);
    await enter("#plot-expression", "request->route.weight * 2");
    const sweep = () => {
      const over = document.querySelector(".u-over");
      const { x, y, width, height } = over?.getBoundingClientRect() ?? {};
      for (let offset = 0; offset < width; offset += 10) {
        over.dispatchEvent(new MouseEvent("mousemove", { clientX: x + offset, clientY: y + height / 2 }));
        if (!document.querySelector("#tooltip").hidden) return true;
      }
    };
    await page.waitForFunction(sweep, undefined, { polling: 100 });
    await shown("#tooltip").toContain(`request->route.weight * 2 = 5\n#${entryOf("ada", 10).frame} `);
  });

  test("the last bar of a histogram leads to the slowest call", async () => {
    await page.click("#latency-tab");
    await shown("figcaption").toMatch(/handle service60 calls.*look_up service60 calls.*read_disk service3 calls/s);
    await page.locator(".histogram").first().locator("button").last().click();
    const [slowest] = run.snapshots
      .filter(({ tracepoint }) => tracepoint === 2)
      .sort((a, b) => b.values.$duration - a.values.$duration);
    await shown("#snapshot-name").toBe(`#${slowest.frame} handle return`);

    const entry = run.snapshots.find(({ call }) => call === slowest.call);
    await shown("#earlier-ends").toContain(
      `At the entry, #${entry.frame}*request{id = ${entry.values["*request"].id},`,
    );
    await shown("#variables").toContain(`$retval${slowest.values.$retval}`);
    await shown("#stack").toContain("worker");
    await enter("#watch", "request->size");
    await shown("#watches").toContain(`${entry.values["*request"].size}plotat the entry`);
    await page.keyboard.press("Escape");
    await page.keyboard.press("c");
    await shown("#later-ends").toContain(`At the return, #${slowest.frame}$retval`);
    await shown("#snapshot-facts").toContain("took ");
  });

  test("a filter applies to the whole call, and keys work after a drop-down", async () => {
    await page.click("#latency-tab");
    await enter("#filter", 'request->user == "grace"');
    await shown("figcaption").toMatch(new RegExp(`^handle service${REQUESTS} calls[^\\n]*$`));
    // Request 16 waits 4 ms for the disk.
    await enter("#filter", 'request->user == "grace" && request->id == 16 && $duration > 4ms');
    await shown("#count").toMatch(/^2 of /);
    await shown("figcaption").toContain("1 call,");
    await shown("#snapshot-name").toBe(`#${entryOf("grace", 16).frame} handle`);

    await page.focus("#latency-kind");
    await page.keyboard.press("ArrowDown");
    await shown("#snapshot-name").toMatch(/ handle return$/);
    expect(await page.inputValue("#latency-kind")).toBe("calls");
  });

  test("Back, Forward, a pasted URL and a reload lead to the whole place", async () => {
    const where = 'request->user == "ada" && request->id == 3';
    await enter("#filter", where);
    await shown("#snapshot-name").toBe(`#${entryOf("ada", 3).frame} handle`);
    await page.click("#latency-tab");
    await page.goBack();
    await shown("[role=tab][aria-selected=true]").toBe("Snapshots");
    await page.goBack();
    await shown("#snapshot-name").toBe("#0 handle");
    expect(await page.inputValue("#filter")).toBe("");
    await page.goForward();
    await shown("#snapshot-name").toBe(`#${entryOf("ada", 3).frame} handle`);
    expect(await page.inputValue("#filter")).toBe(where);

    const { frame } = entryOf("grace", 5);
    await page.goto(page.url().replace(/#.*/, `#tab=latency&where=request->id == 5&frame=${frame}`));
    await shown("#count").toMatch(/^3 of /);
    await shown("#snapshot-name").toBe(`#${frame} handle`);

    await page.selectOption("#latency-kind", "intervals");
    await page.click("#theme");
    await enter("#watch", "request->id + 1");
    await page.reload();
    await shown("#watches .value").toBe("6");
    await shown("#theme").toBe("Light");
    expect(await page.inputValue("#latency-kind")).toBe("intervals");

    await page.goto(page.url().replace(/#.*/, "#frame=9999"));
    await shown("#details > .message").toContain("no snapshot #9999");
    expect([await page.textContent("#snapshot-name"), await page.isVisible("#values")]).toEqual(["Snapshot", false]);
    await page.goBack();
    await shown("#snapshot-name").toBe(`#${frame} handle`);
  });

  test("at 640 px a plot shows each series and control, takes a click low on a spike, and zooms by the wheel", async () => {
    await page.setViewportSize({ width: 640, height: 800 });
    await enter("#filter", 'request->user == "ada"');
    await page.keyboard.press("Escape");
    await page.click("#plot-tab");
    const plots = [
      "request->id == 9",
      "request->size * 1000",
      "request->route.weight * 0",
      "request->route.ports[0] * 0",
    ];
    for (const [index, plot] of plots.entries()) {
      await enter("#plot-expression", plot);
      await shown(`.chip:nth-child(${index + 1})`).toContain(plot);
    }
    await shown(".chip:nth-child(2)").toContain("on its own scale");
    await settled();
    const hidden = await page.evaluate(() =>
      [...document.querySelectorAll(":is(header, .bar, .tools) :is(button, input)")].flatMap((control) => {
        const { right, top, height } = control.getBoundingClientRect();
        const isInSight = control.contains(document.elementFromPoint(right - 4, top + height / 2));
        return isInSight || control.closest("[hidden]") ? [] : control.outerHTML;
      }),
    );
    expect(hidden).toEqual([]);

    await page.goto(
      page.url().replace(/#.*/, `#tab=plot&frame=0&where=$tid == ${entryOf("ada", 9).tid}&plot=${plots[0]}`),
    );
    await shown(".chip").toBe(`${plots[0]} ×`);
    await settled();
    const { x, y, width, height } = await page.evaluate(() =>
      document.querySelector(".u-over").getBoundingClientRect().toJSON(),
    );
    const [first, last] = [run.snapshots[0].time, run.snapshots.at(-1).time];
    // The whole run is shown with a hundredth to spare on each side.
    const share = ((entryOf("ada", 9).time - first) / (last - first) + 0.01) / 1.02;
    await page.mouse.click(x + share * width, y + 0.7 * height);
    await shown("#snapshot-name").toBe(`#${entryOf("ada", 9).frame} handle`);
    await page.mouse.wheel(0, -200);
    await shown("#window").toContain(" from ");
  });

  test("a source that was edited comes with a warning", async () => {
    expect(await page.isVisible("#source-warning")).toBe(false);
    const directory = scratchDirectory();
    writeFileSync(join(directory, "service.c"), `\n${readFileSync(join(PROGRAMS, "view/service.c"), "utf8")}`);
    await page.goto((await serving(run.file, [directory])).url);
    await shown("#source-warning").toContain("service.c has been edited since the build");
  });

  test("it follows a trace that grows", async () => {
    const [bytes, path] = [readFileSync(run.file), newTracePath()];
    const [inFirstChunk, beforeEnd] = [bytes.indexOf("SNAP") + 50, bytes.length - 1];
    writeFileSync(path, bytes.subarray(0, inFirstChunk));
    await page.goto((await serving(path)).url);
    await shown("#count").toBe("0 snapshots");
    appendFileSync(path, bytes.subarray(inFirstChunk, beforeEnd));
    await shown("#count").toBe(`${run.snapshots.length} snapshots`);
    await shown("#snapshot-name").toBe("#0 handle");
    await shown("#window").toBe("3 threads");
    await shown("#warnings").toContain("this page follows it");
    appendFileSync(path, bytes.subarray(beforeEnd));
    await shown("#warnings").toBe("");
  });

  test("it follows the system's dark mode, until it is told otherwise", async () => {
    const paper = () =>
      expect.poll(() => page.evaluate(() => getComputedStyle(document.body).backgroundColor), PATIENCE);
    await page.emulateMedia({ colorScheme: "dark" });
    await paper().toBe("rgb(21, 24, 29)");
    await page.click("#theme");
    await paper().toBe("rgb(255, 255, 255)");
  });
});

test("in Go, the arrows keep to the goroutine", async () => {
  const { file, snapshots } = record(["main.hop", "main.hop%return"], [buildGo("analysis/tasks.go"), "hops"]);
  const { frame, task } = snapshots.find(({ tracepoint }) => tracepoint === 2);
  await page.goto(`${(await serving(file)).url}#frame=${frame}`);
  await shown("#snapshot-facts").toContain(`goroutine ${task} `);
  await page.keyboard.press("ArrowLeft");
  await shown("#snapshot-name").toBe(`#${snapshots.find(({ values }) => values.id === task).frame} main.hop`);
});

test("a box opens its heaviest line and block, shows its weight by line, and is left with its kind of graph", async () => {
  await page.goto((await serving(recordHeap([compile("view/leaks.c", "gcc -O2 -g")]).file)).url);
  await settled();
  await page.locator("#flame-chart g", { hasText: "copy" }).click();
  await shown("#variables").toContain("$arg0515");
  await shown(".caller").toContain("mainleaks.c:16");

  await settled();
  await page.locator("#flame-chart g", { hasText: "main" }).click();
  await shown("#source .current").toMatch(/^80\.0%16 +copy\(i == 321/);
  await shown("#box-lines button").toBe("16: 80.0%\n14: 20.0%");
  await settled();
  await page.locator("#source .weight", { hasText: "20.0%" }).click();
  await shown("#variables").toContain("$arg02000");
  await shown("#source .current").toContain("copy(2000);");

  await page.selectOption("#flame-kind", "live");
  await shown("#box-lines button").toBe("");
  expect(page.url()).not.toContain("focus=");
});

test("a heap trace opens on its memory over time, and the stacks that held the peak", async () => {
  const heap = recordHeap([compile("heap/shapes.c", "gcc -O2 -g")]);
  await page.goto((await serving(heap.file)).url);
  await shown("#flame-note").toContain("12,388,608 bytes");
  await settled();
  await page.locator("#flame-chart g", { hasText: "spike" }).click();
  await shown("#source .current").toContain("large = malloc(LARGE);");

  await page.selectOption("#flame-kind", "live");
  await shown("#flame-note").toContain("400,000 bytes");
  await shown("#flame-chart g").toMatch(/^all.*\nmain.*\nfill[^\n]*$/);

  const { x, y, width } = (await page.locator("#memory .u-over").boundingBox())!;
  await page.mouse.move(x + width - 2, y + 10);
  await shown("#tooltip").toMatch(/^400,000 bytes .* in use\n4,0\d\d,\d+ bytes .* held from the system/);

  await page.mouse.down();
  await page.mouse.move(x + width / 2, y + 10, { steps: 2 });
  await page.mouse.up();
  await shown("#window").toContain(" from ");
  await page.keyboard.press("0");
  await page.click("#tracepoints-tab");
  expect(await page.textContent("#window")).toBe("1 thread");
});

test("a profile has each thread's waits on the timeline, and flame graphs of samples and of waits", async () => {
  const [FIRST_STRIP, TRACK_HEIGHT] = [34, 38];
  const run = profile(placesCommand());
  await page.goto((await serving(run.path)).url);
  await shown("#flame-chart").toMatch(/worker.*spin.*count_up/s);
  await pointAt(FIRST_STRIP + TRACK_HEIGHT, "worker\nthread");

  const { clientX, clientY } = await pointAt(FIRST_STRIP + TRACK_HEIGHT, "usleep < nap < worker");
  await page.mouse.click(clientX + 10, clientY);
  await shown("#snapshot-name").toMatch(/sleep wait$/);
  await shown("#source .current").toContain("usleep(1000 * milliseconds);");

  await page.selectOption("#flame-kind", "waits");
  await shown("#flame-chart").not.toContain("count_up");
  await page.locator("#flame-chart g", { hasText: /^nap/ }).hover();
  await shown("#tooltip").toMatch(/^nap\n((299|[3-9]\d\d) ms|[\d.]+ s), /);
});

describe("on a trace that lost snapshots", () => {
  let run: ReturnType<typeof record>;
  let server: Awaited<ReturnType<typeof serving>>;
  beforeAll(() => {
    run = recordBurst(["step collect $stack"], 300_000, ["--buffer-size", "256K"]);
  });
  beforeEach(async () => {
    await page.goto((server = await serving(run.file)).url);
    await shown("#snapshot-name").toMatch(/^#0 /);
  });

  test("the loss is told, and marked on the timeline", async () => {
    await shown("#warnings").toContain(`lost ${run.info.lost.toLocaleString("en-US")} snapshots`);
    await pointAt(20, "lost\nbetween");
  });

  test("a hostile name stays text in the flame graph and its tooltip", async () => {
    await page.keyboard.press("4");
    await shown("#flame-chart").toContain(MARKUP_NAME);
    await page.locator("#flame-chart g", { hasText: MARKUP_NAME }).hover();
    await shown("#tooltip").toBe(`${MARKUP_NAME}\n${run.info.frames.toLocaleString("en-US")} snapshots, 100.0%`);
    expect(await page.locator("img").count()).toBe(0);
  });

  test("the page says when its server has gone", async () => {
    server.close();
    await page.keyboard.press("End");
    await shown("#failure").toContain("The server does not answer");
  });

  test("cut before its first snapshot, it is said to be cut and empty", async () => {
    const [bytes, path] = [readFileSync(run.file), newTracePath()];
    writeFileSync(path, bytes.subarray(0, bytes.indexOf("SNAP") + 50));
    await page.goto((await serving(path)).url);
    await shown("#warnings").toContain("the trace ends before its run did");
    await shown(".message").toMatch(/No thread has a snapshot.*This trace has no snapshots.*No snapshot is chosen/s);
  });
});
