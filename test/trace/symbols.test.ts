import { execFileSync } from "node:child_process";
import { rmSync } from "node:fs";
import { beforeAll, describe, expect, test } from "vitest";
import { compile } from "../support/compile.js";
import { jsonLines, newTracePath, tracepin } from "../support/tracepin.js";
import { readExactly, traced } from "./values/tracing.js";

const SERVE = "serve collect *it, $caller, main";

/** How far into `main` the call of `serve` returns. */
function returnOffset(program: string) {
  const listing = execFileSync("objdump", ["-d", "--no-show-raw-insn", "--disassemble=main", program]).toString();
  const [start, next] = [/^([0-9a-f]+) <main>:/m, /call.*<serve>\n\s*([0-9a-f]+):/].map((it) => it.exec(listing)![1]);
  return parseInt(next, 16) - parseInt(start, 16);
}

describe.each([
  ["gcc -O2 -g", "free"],
  ["gcc -O2 -g -fno-pie -no-pie", "free@plt"],
])("built by %s, and read once the files have gone", (compiler, free) => {
  let run: ReturnType<typeof traced>;
  let symbols: Record<string, string>;
  beforeAll(() => {
    const program = compile("shown/callbacks.c", compiler);
    const [first, second] = ["first", "second"].map((name) => [
      compile("shown/plugin.c", `gcc -shared -fPIC -DNAME=${name}`, `${name}-for-${free}`),
      name,
    ]);
    run = traced([SERVE, "plug"], [program, ...first, ...second, ...first]);
    symbols = {
      ...{ "*it.on_close": "on_close", "*it.chain[0]": "on_read", "*it.chain[1]": free },
      ...{ $caller: `main+${returnOffset(program)}`, main: "main" },
    };
    for (const file of [program, first[0], second[0]]) rmSync(file);
  });

  test("JSON has the addresses, and their symbols beside them", () => {
    const [snapshot] = run.of(SERVE);
    expect(snapshot.values["*it"]).toMatchObject({ on_close: run.stdout.trim(), unset: "0x0" });
    expect(snapshot.symbols).toEqual(symbols);
    expect(jsonLines(tracepin(["dump", "--json", run.file]).stdout)[0]).toEqual(snapshot);
    const rows = tracepin(["query", "--json", run.file, "select symbols from frames where frame = 0"]).stdout;
    expect(jsonLines(rows)).toEqual([{ symbols }]);
  });

  test("a pointer is named by the library that was there at its hit, in a copy too", () => {
    const copy = newTracePath();
    tracepin(["export", run.file, "--format", "tpin", "-o", copy]);
    for (const trace of [run, readExactly(copy)])
      expect(trace.of("plug").map(({ symbols }) => symbols?.it)).toEqual([undefined, "first", "second", "first"]);
  });

  test("text shows them as GDB does", () => {
    const shown = `${run.stdout.trim()} <on_close>`;
    expect(tracepin(["dump", run.file]).stdout).toContain(`on_close = ${shown}, unset = 0x0,`);
    const input = "tfind 0\nprint it->on_close\nprint/a (long)it->on_close\nprint/x it->on_close";
    const printed = tracepin(["replay", run.file], { input }).stdout.match(/^\$.*/gm);
    expect(printed).toEqual([`$1 = (handler) ${shown}`, `$2 = ${shown}`, `$3 = ${run.stdout.trim()}`]);
  });
});

test("a script prints them within a struct", () => {
  const program = compile("shown/callbacks.c", "gcc -O1 -g");
  const { stdout } = tracepin(["script", "-q", "-n", "pid$target::serve:entry { print(*it) }", "-c", program]);
  expect(stdout).toMatch(/chain = \{0x\w+ <on_read>, 0x\w+ <free>\}/);
});
