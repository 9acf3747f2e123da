// The extension, as `npm run vsix` packs it, in code-server and Chromium. With TRACEPIN_SCREENSHOT=FILE it takes the manual's picture.

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Browser, Page } from "playwright-core";
import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from "vitest";
import { launchChromium } from "../../bench/chromium.js";
import { ROOT, scratchDirectory } from "../support/compile.js";
import { changedCode, killDescendants, stateOf } from "../support/process.js";
import { FRONT, Started, tracepin } from "../support/tracepin.js";
import { lineOf, TILL } from "../ui/dap/till.js";

const PREFIX = join(ROOT, "build/code-server");
const PATIENCE = { timeout: 90_000 };
const [PRICE, TAKE] = ["price", "take"].map(lineOf);

const SETTINGS = {
  "tracepin.command": [FRONT],
  "telemetry.telemetryLevel": "off",
  "update.mode": "none",
  "extensions.autoCheckUpdates": false,
  "extensions.autoUpdate": false,
  "extensions.ignoreRecommendations": true,
  "workbench.enableExperiments": false,
  "chat.disableAIFeatures": true,
  "git.enabled": false,
  "remote.autoForwardPorts": false,
  "workbench.startupEditor": "none",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "debug.internalConsoleOptions": "neverOpen",
  "editor.fontSize": 13,
  "editor.minimap.enabled": false,
  "editor.stickyScroll.enabled": false,
};

let browser: Browser;
let page: Page;
let server: Started;
let workspace: string;

/** Its home, settings and extensions are the test's own. It has no marketplace, and no proxy that would lead to one. */
async function startCodeServer() {
  const home = scratchDirectory();
  const data = join(home, "data");
  for (const scope of ["User", "Machine"]) {
    mkdirSync(join(data, scope), { recursive: true });
    writeFileSync(join(data, scope, "settings.json"), JSON.stringify(SETTINGS));
  }
  const env = { PATH: process.env.PATH, HOME: home, EXTENSIONS_GALLERY: "{}" };
  const [node, ...command] = [
    ...[join(PREFIX, "bin/node"), join(PREFIX, "share/code-server/out/node/entry.js")],
    ...["--user-data-dir", data, "--extensions-dir", join(home, "extensions")],
    ...["--disable-telemetry", "--disable-update-check"],
  ];
  execFileSync(node, [...command, "--install-extension", join(ROOT, "build/tracepin.vsix")], { env });
  const flags = ["--bind-addr", "127.0.0.1:0", "--auth", "password", "--disable-workspace-trust", "--disable-proxy"];
  const password = crypto.randomUUID();
  server = new Started([node, ...command, ...flags], { env: { ...env, PASSWORD: password } });
  await server.printed("Session server listening");
  const [url] = /http:\/\/127\.0\.0\.1:\d+\//.exec(server.stdout)!;
  await page.request.post(`${url}login`, { form: { password } });
  return url;
}

beforeAll(async () => void (browser = await launchChromium("--disable-gpu")));
afterAll(() => browser.close());
beforeEach(async () => {
  workspace = join(scratchDirectory(), "till");
  mkdirSync(workspace);
  copyFileSync(TILL, join(workspace, "till.c"));
  execFileSync("gcc", ["-O0", "-g", "till.c", "-o", "till"], { cwd: workspace });
  page = await browser.newPage({ viewport: { width: 1360, height: 520 } });
  page.setDefaultTimeout(PATIENCE.timeout);
});
afterEach(async ({ task }) => {
  if (task.result?.state === "fail") await page.screenshot({ path: join(ROOT, "build/vscode-failure.png") });
  await page.close();
  killDescendants(server.pid);
});

const explorerItem = (name: string) => page.getByRole("treeitem", { name, exact: true });

async function openWorkspace() {
  await page.goto(`${await startCodeServer()}?folder=${workspace}`);
  await explorerItem("till.c").dblclick();
  await page.locator(".view-line", { hasText: "ring_up" }).first().waitFor();
}

async function runCommand(title: string) {
  // The palette lists only the commands that it knew of when it opened.
  const entry = page.locator(".quick-input-list").getByRole("option", { name: title });
  await expect
    .poll(async () => {
      await page.keyboard.press("Escape");
      await page.keyboard.press("F1");
      await page.locator(".quick-input-box input").fill(`>${title}`);
      return entry
        .first()
        .click({ timeout: 3000 })
        .then(
          () => true,
          () => false,
        );
    }, PATIENCE)
    .toBe(true);
}

async function clickGutter(line: number) {
  const number = await page.locator(".line-numbers").getByText(String(line), { exact: true }).boundingBox();
  await page.mouse.click(number!.x - number!.height / 2, number!.y + number!.height / 2);
}

const press = (button: string) => page.locator(".debug-toolbar").getByRole("button", { name: button }).first().click();

/** What is drawn after the source line that ends with this comment. It is a style's text, and not the page's. */
function besideLine(comment: string) {
  const spans = page.locator(".view-line", { hasText: new RegExp(`//\\s${comment}`) }).locator("span");
  const drawn = () =>
    spans.evaluateAll((all) =>
      all.map((span) => getComputedStyle(span, "::after").content).filter((it) => it !== "none"),
    );
  return expect.poll(async () => (await drawn()).join(""), PATIENCE);
}

/** Without the side bar, the values have room. */
async function takePicture(path: string) {
  const variables = page.locator(".debug-variables");
  await page.keyboard.press("Control+B");
  await variables.waitFor({ state: "hidden" });
  await page.screenshot({ path });
  await page.keyboard.press("Control+B");
  await variables.waitFor();
}

const variable = (name: string) => page.locator(".debug-variables").getByRole("treeitem", { name }).first();

test(
  "a click in the gutter traces a running program, and another restores its code",
  { timeout: 300_000 },
  async () => {
    const program = join(workspace, "till");
    const till = await new Started([program]).printed("ready");
    const before = stateOf(till.pid);
    await openWorkspace();
    await runCommand("tracepin: Attach to a Process");
    await page.locator(".quick-input-message", { hasText: "running process" }).waitFor();
    await page.locator(".quick-input-box input").fill(String(till.pid));
    await page.keyboard.press("Enter");
    await page.locator(".debug-toolbar").getByRole("button", { name: "Pause" }).waitFor();

    await clickGutter(PRICE);
    await besideLine("price").toContain("no hits");
    await clickGutter(TAKE);
    await besideLine("take").toContain("no hits");
    expect(changedCode(till.pid)).toContain(program);
    till.send("7\n");
    await till.printed("did 7");
    await besideLine("price").toContain("7 hits: sale->quantity = 7, cents_each = 25");
    await besideLine("take").toContain("7 hits: cents = 175");
    if (process.env.TRACEPIN_SCREENSHOT) await takePicture(process.env.TRACEPIN_SCREENSHOT);

    await press("Pause");
    await variable("cents, value 175").waitFor();
    await press("Reverse");
    await variable("cents, value 150").waitFor();
    await press("Step Back");
    await besideLine("price").toContain("snapshot 10: sale->quantity = 6");
    till.send("1\n");
    await till.printed("did 8");
    await press("Continue");
    await besideLine("take").toContain("8 hits: cents = 200");

    await clickGutter(PRICE);
    await besideLine("price").toBe("");
    await clickGutter(TAKE);
    await besideLine("take").toBe("");
    expect(changedCode(till.pid)).not.toContain(program);
    await press("Disconnect");
    await expect.poll(() => stateOf(till.pid), PATIENCE).toEqual(before);
    till.child.stdin.end();
    expect(await once(till.child, "exit")).toEqual([0, null]);
  },
);

test("a trace opens from the explorer, and is stepped through", { timeout: 300_000 }, async () => {
  const recorded = tracepin(["record", "-e", `till.c:${TAKE}`, "--", "./till"], { cwd: workspace, input: "3\n" });
  expect(recorded.stderr).toContain("recorded 3 snapshots");
  await openWorkspace();
  await explorerItem("trace.tpin").click({ button: "right" });
  await page.getByRole("menuitem", { name: "Open a Trace" }).hover();
  await page.keyboard.press("Enter");
  await variable("cents, value 25").waitFor();
  await press("Step Over");
  await besideLine("take").toContain("snapshot 1: cents = 50");
});
