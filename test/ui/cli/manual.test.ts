// Runs the manual. The ```console blocks of a page are one session of bash, in a directory that has examples/ and its
// `shop`. A block of another kind that opens with a file's name in a comment is that file. What a command prints must be
// what the page shows, but for times, ids and addresses; `…` stands for anything.

import { once } from "node:events";
import { copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { execFileSync } from "node:child_process";
import { type AddressInfo, createServer } from "node:net";
import { dirname, join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { wordsOf } from "../../../host/ui/cli/completion/offers.js";
import { ROOT, scratchDirectory } from "../../support/compile.js";
import { SHARES_BLOCKING_CALLS } from "../../support/libc.js";
import { PYTHON_MODULE } from "../../support/installed.js";
import { FRONT, Started } from "../../support/tracepin.js";
import { parseOnly } from "./parsing.js";

const pages = ["README.md", ...readdirSync(join(ROOT, "docs")).map((name) => `docs/${name}`)]
  .filter((path) => path.endsWith(".md"))
  .map((path) => {
    const text = readFileSync(join(ROOT, path), "utf8");
    const blocks = Array.from(text.matchAll(/^```(\w*)\n([^]*?)^```$/gm), ([, kind, body]) => ({ kind, body }));
    return { path, text, blocks };
  });

const VARYING: [RegExp, string][] = [
  [/\b0x[0-9a-f]{5,}/g, "ADDRESS"],
  [/\b\d+(\.\d+)? ?(ns|us|ms|s)\b/g, "TIME"],
  [/(?<=process |\[)\d{3,}|^ *\d+(?= .*\| )/gm, "ID"],
  // These move with each of Debian's updates.
  [/\b\d\d+(?= (sites|jumps))/g, "MANY"],
  [/(?<=\.\.\/\S+:)\d+/g, "LINE"],
  [/[ \t]+/g, " "],
  [/^ | $/gm, ""],
];
const steady = (text: string) => VARYING.reduce((rest, [pattern, name]) => rest.replace(pattern, name), text).trim();

/** A newer glibc than the manual's has fewer instructions that may make a system call. */
const steadyAfter = (command: string, text: string) =>
  steady(SHARES_BLOCKING_CALLS && command.includes("syscall:") ? text.replace(/\d+(?= (sites|jumps))/g, "MANY") : text);

function shows(command: string, shown: string, printed: string) {
  const parts = steadyAfter(command, shown).split("…");
  const pattern = parts.map((part) => part.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&")).join("[^]*");
  return new RegExp(`^${pattern}$`).test(steadyAfter(command, printed));
}

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return String(port);
}

const shop = join(scratchDirectory(), "shop");
execFileSync("gcc", ["-O2", "-g", "examples/shop.c", "-o", shop], { cwd: ROOT });

function openShell(blocks: { body: string }[]) {
  const cwd = scratchDirectory();
  mkdirSync(join(cwd, "node_modules/.bin"), { recursive: true });
  symlinkSync(ROOT, join(cwd, "node_modules/tracepin"));
  symlinkSync(FRONT, join(cwd, "node_modules/.bin/tracepin"));
  symlinkSync(join(ROOT, "examples"), join(cwd, "examples"));
  copyFileSync(shop, join(cwd, "shop"));
  for (const { body } of blocks) {
    const [, name] = /^(?:#|\/\/|--|\/\*) ([\w-]+\.\w+)(?: \*\/)?\n/.exec(body) ?? [];
    if (name) writeFileSync(join(cwd, name), body);
  }
  const [goRoot, GOCACHE] = execFileSync("go", ["env", "GOROOT", "GOCACHE"], { encoding: "utf8" }).split("\n");
  const PATH = `${cwd}/node_modules/.bin:${dirname(process.execPath)}:${goRoot}/bin:/usr/bin:/bin`;
  const env = { PATH, HOME: cwd, GOCACHE, GOTOOLCHAIN: "local", GOPROXY: "off", GOFLAGS: "-buildvcs=false" };
  const shell = new Started(["bash"], { cwd, env, detached: true });
  shell.send("exec 2>&1\n");
  onTestFinished(() => endGroup(shell.pid));
  return shell;
}

function endGroup(leader: number) {
  try {
    process.kill(-leader, "SIGKILL");
  } catch {
    // The page left nothing running.
  }
}

async function runIn(shell: Started, command: string) {
  shell.stdout = "";
  shell.send(`{ ${command}\n} </dev/null; echo "<status $?>"\n`);
  await shell.printed("<status ");
  const [, printed, status] = /^([^]*)<status (\d+)>/.exec(shell.stdout)!;
  return { printed, status: Number(status) };
}

describe.each(pages)("$path", ({ path, text, blocks }) => {
  const session = blocks.flatMap(({ kind, body }) => (kind === "console" ? [body] : [])).join("");

  if (session !== "") {
    test("its commands print what it shows", async () => {
      const shell = openShell(blocks);
      const steps = session
        .replace(/\b8000\b/g, await freePort())
        .replace(/python3\.\d+/g, PYTHON_MODULE)
        .matchAll(/^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)/gm);
      for (const [, command, shown] of steps) {
        const { printed, status } = await runIn(shell, command);
        expect.soft(shows(command, shown, printed) ? shown : printed, command).toBe(shown);
        expect(status !== 0, `the status of ${command}`).toBe(shown.startsWith("tracepin:"));
      }
    });
  }

  test("the commands that it does not run are well formed, and its links lead somewhere", () => {
    const scripts = blocks.flatMap(({ kind, body }) => (kind === "sh" ? [body.replaceAll("\\\n", "")] : []));
    const inTables = Array.from(text.matchAll(/^\| `(tracepin [^`]*)`/gm), ([, line]) => line);
    for (const line of [...scripts, ...inTables].join("\n").split("\n")) {
      const words = wordsOf(line);
      if (words[0] !== "tracepin" || /\b[A-Z]{4,}\b(?![^']*')/.test(line)) continue;
      const end = words.findIndex((word) => /^(#|\||&|>.*)$/.test(word));
      expect(() => parseOnly(words.slice(1, end < 0 ? undefined : end)), line).not.toThrow();
    }

    for (const [link, file, anchor] of text.matchAll(/\]\((?!http)([\w./-]*)(?:#([\w-]+))?\)/g)) {
      const target = file ? join(ROOT, dirname(path), file) : join(ROOT, path);
      expect(existsSync(target), link).toBe(true);
      if (anchor === undefined) continue;
      const headings = readFileSync(target, "utf8").match(/(?<=^#+ ).*/gm)!;
      const anchors = headings.map((title) =>
        title
          .toLowerCase()
          .replaceAll(" ", "-")
          .replace(/[^\w-]/g, ""),
      );
      expect(anchors, link).toContain(anchor);
    }
  });
});

test("the README lists every page", () => {
  expect(
    pages
      .slice(1)
      .filter(({ path }) => !pages[0].text.includes(`(${path})`))
      .map(({ path }) => path),
  ).toEqual([]);
});
