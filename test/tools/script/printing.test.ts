// The columns are those of DTrace's own format strings.

import { expect, test } from "vitest";
import { jsonLines } from "../../support/tracepin.js";
import { printed, runAlone } from "./support.js";

const lines = (...all: string[]) => all.map((line) => `${line}\n`).join("");
const HEADING = "           value  ------------- Distribution ------------- count    ";
const each = (values: number[], statement: string) => values.map((it) => statement.replaceAll("#", `${it}`)).join(" ");

test("a record has the probe's name and what was traced, and an empty clause the name alone", async () => {
  const { stdout } = await runAlone('BEGIN { trace(1); trace(2L); trace("x"); } BEGIN { n = 1; } END', { options: {} });
  expect(stdout.replace(/^ *\d+/gm, "  0")).toBe(
    lines(
      "CPU     ID                    FUNCTION:NAME",
      "  0      1                           :BEGIN         1                2  x                                ",
      "  0      2                             :END ",
      "",
    ),
  );
});

test("aggregations come in the order of their first mention, and rows by value and then key", async () => {
  const script = 'BEGIN { @z["b", 1] = sum(5); @z["c", 2] = sum(-1); @z["a", 3] = sum(5); @a = count(); }';
  expect((await runAlone(script)).stdout).toBe(
    lines(
      "",
      "  c                                                         2               -1",
      "  a                                                         3                5",
      "  b                                                         1                5",
      "                1",
    ),
  );
});

test("each function has its value", async () => {
  const functions = ["sum", "avg", "min", "max", "stddev"];
  const statements = each(
    [2, 4, 4, 4, 5, 5, 7, 9],
    `@n = count(); ${functions.map((it) => `@${it} = ${it}(#);`).join("")}`,
  );
  const all = `printa("%@d %@d %@d %@d %@d %@d", @n, ${functions.map((it) => `@${it}`).join()});`;
  expect(await printed(statements + all)).toBe("8 40 5 2 9 2");
});

test("quantize", async () => {
  expect(await printed(`${each([-3, 0, 2, 3, 3, 7], "@ = quantize(#);")} printa("%@d", @);`)).toBe(
    lines(
      "",
      HEADING,
      "              -4 |                                         0        ",
      "              -2 |@@@@@@@                                  1        ",
      "              -1 |                                         0        ",
      "               0 |@@@@@@@                                  1        ",
      "               1 |                                         0        ",
      "               2 |@@@@@@@@@@@@@@@@@@@@                     3        ",
      "               4 |@@@@@@@                                  1        ",
      "               8 |                                         0        ",
    ),
  );
});

test("lquantize, with both open ends and a negative weight", async () => {
  const statements = `${each([-1, 19, 20], "@ = lquantize(#, 0, 20, 10);")} @ = lquantize(5, 0, 20, 10, -1);`;
  expect(await printed(`${statements} printa(@);`)).toBe(
    lines(
      "",
      "",
      HEADING,
      "             < 0                     |@@@@@                1        ",
      "               0                @@@@@|                     -1       ",
      "              10                     |@@@@@                1        ",
      "           >= 20                     |@@@@@                1        ",
      "",
    ),
  );
});

test("trunc, clear, normalize and the sort options", async () => {
  const filled = each([3, 1, 4, 2], "@[10 - #] = sum(#0);");
  const show = 'printa("%d=%@d ", @);';
  expect(await printed(`${filled} trunc(@, 2); ${show}`)).toBe("7=30 6=40 ");
  expect(await printed(`${filled} trunc(@, -1); ${show} trunc(@); ${show}`)).toBe("9=10 ");
  expect(await printed(`${filled} trunc(@, 2); clear(@); @[7] = sum(1); ${show}`)).toBe("6=0 7=1 ");
  expect(await printed(`${filled} normalize(@, 20); ${show}`)).toBe("9=0 8=1 7=1 6=2 ");
  expect(await printed(filled + show, "#pragma D option aggsortkey")).toBe("6=40 7=30 8=20 9=10 ");
  expect(await printed(`${filled} setopt("aggsortrev"); ${show}`)).toBe("6=40 7=30 8=20 9=10 ");
});

test("printa joins aggregations on their keys", async () => {
  const statements = '@a["x"] = sum(1); @b["y"] = sum(2); printa("%-2s%@3d%@3d|", @a, @b);';
  expect(await printed(statements)).toBe("y   0  2|x   1  0|");
});

test("rows past the memory limit are dropped, and counted", async () => {
  const { stdout, warnings } = await runAlone(
    `BEGIN { ${each([1, 2, 3, 1], "@[#] = count();")} printa("%d=%@d ", @); }`,
    {
      options: { quiet: true, aggsize: 600 },
    },
  );
  expect([stdout, ...warnings]).toEqual(["2=1 1=2 \n", expect.stringMatching(/^1 aggregation drop/)]);
});

test("JSON has one object a row, with every digit, and nothing else", async () => {
  const script = `BEGIN { printf("aside"); @num["é", 1] = sum(9007199254740993);
    ${each([0, 5, 6], "@ = quantize(#); @l = lquantize(#, 1, 6); @ll = llquantize(#0, 10, 1, 2, 10);")} }`;
  const { stdout } = await runAlone(script, { isJson: true });
  expect(stdout).toContain('{"aggregation":"num","keys":["é",1],"value":9007199254740993}\n');
  expect(jsonLines(stdout).slice(1)).toEqual([
    { aggregation: "", keys: [], value: { 0: 1, 4: 2 } },
    { aggregation: "l", keys: [], value: { "-inf": 1, 5: 1, 6: 1 } },
    { aggregation: "ll", keys: [], value: { "-inf": 1, 50: 1, 60: 1 } },
  ]);
});

test("only a script's own constants may steer the terminal", async () => {
  const statements = String.raw`s = "\033[2J\r\302\233\n"; c = 27; printf("\033[1m%s%s%c", "\033[0m", s, c); trace(s);`;
  expect(await printed(statements)).toBe("\x1b[1m\x1b[0m\\u001b[2J\\r\\u009b\n\\u001b\\u001b[2J\\r\\u009b\n");
});
