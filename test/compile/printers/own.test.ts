import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { compile, PROGRAMS, scratchDirectory } from "../../support/compile.js";
import { tracepin } from "../../support/tracepin.js";
import { traced } from "../../trace/values/tracing.js";

const PRINTERS = join(PROGRAMS, "containers/own.printers");
const program = () => compile("containers/own.c");
const ALL = "schedule collect name, *queue, *index, *ring, *setting";
const VALUES = [
  { name: "north", "*queue": [], "*index": {}, "*ring": [], "*setting": null },
  {
    name: "south",
    "*queue": [
      { id: 1, name: "first" },
      { id: 2, name: "second" },
    ],
    "*index": { 10: 0.5, 20: 1.5, 30: 2.5 },
    "*ring": [1, 2, 3],
    "*setting": 8,
  },
];

function written(text: string) {
  const path = join(scratchDirectory(), "mine.printers");
  writeFileSync(path, text);
  return path;
}

test("a user's types are shown and compared as their printers say", () => {
  const asking = `schedule if name == "south" && (*index)[20] > 1 && *setting
    collect queue->size(), (*queue)[1].name, index->lowest(), index->count, *loop`;
  const run = traced([ALL, asking], program(), ["--printers", PRINTERS]);
  expect(run.of(ALL).map(({ values }) => values)).toEqual(VALUES);
  expect(run.of(asking)).toMatchObject([
    {
      values: { "queue->size()": 2, "(*queue)[1].name": "second", "index->lowest()": 10, "index->count": 3 },
      missing: { "*loop": "its printers lead in a circle" },
    },
  ]);
  // The trace needs no file of printers.
  expect(tracepin(["dump", run.file, "--where", 'name == "north"']).stdout).toContain("*setting = unset");
});

test("a file with a BOM and CRLF gives the same, and a changed file is not served from the cache", () => {
  const path = written("\uFEFF" + readFileSync(PRINTERS, "utf8").replaceAll("\n", "\r\n"));
  const values = () => traced([ALL], program(), ["--printers", path]).snapshots.map((it) => it.values);
  expect(values()).toEqual(VALUES);
  writeFileSync(path, "printer slice_t { show length; }");
  expect(values()[0].name).toBe(5);
});

test.each([
  ["printer slice_t {\r\n  text data, length\r\n}", "3:1: syntax error: expected"],
  ["printer unmet {\n\ttxet data, length;\n}", "2:2: no statement `txet`\n.*\n.*\n  did you mean `text`"],
  ["printer unmet { text data; }", "1:17: `text` is written `text POINTER, LENGTH;`"],
  ["printer unmet {\n  show 1 +\n    * ;\n}", "3:7: syntax error: expected an expression"],
  [
    "// é\nprinter slice_t { text data, lenght; }",
    "2:30: `slice_t` has no member `lenght`, in the printer for `slice_t`",
  ],
  ["printer slice_t { text length, data; }", "1:24: `size_t` is not a pointer"],
  ["printer slice_t { for (i = 0; i < 2; i++) item data[i]; }", "1:24: `i` is not a variable"],
  ["printer slice_t { item length; item data; }", "1:32: all the items of a printer must have one type"],
  ["printer slice_t { show $rax; }", "1:24: a printer sees only its object"],
  [`printer slice_t { ${"if (1) ".repeat(60)} show 1; }`, "1:\\d+: this is nested more than 50 deep"],
])("the mistake in %j has its line and column", (text, message) => {
  const { status, stderr } = tracepin(["trace", "--printers", written(text), "-e", "schedule", "--", program()]);
  expect(stderr).toMatch(new RegExp(`^tracepin: \\S+mine.printers:${message}`));
  expect(status).not.toBe(0);
});

test("a mistake in `find` is reported at the first look-up", () => {
  const path = written("printer slice_t {\n  find (key) item dat[key];\n  item data[0];\n}");
  const { stderr } = tracepin(["trace", "--printers", path, "-e", "schedule if name.contains(1)", "--", program()]);
  expect(stderr).toContain("mine.printers:2:19: `slice_t` has no member `dat`");
});

test("a walk that never ends is cut", () => {
  const path = written("printer slice_t { item length; while (1) {} }");
  const [first] = traced(["schedule collect name"], program(), ["--printers", path]).snapshots;
  expect(first).toMatchObject({ values: { name: [5] }, truncated: ["name"] });
});

test("a library's layout that is not known is shown raw, with a note", () => {
  const run = traced(["take collect it"], compile("containers/foreign.cpp", "g++ -g"));
  expect(run.snapshots[0].values).toEqual({ it: { root: "0x0", count: 4 } });
  expect(run.stderr).toContain("`std::map<…>` is shown raw");
});

test("a pointer that is shown as text is compared by its length, and with NULL as a pointer", () => {
  const path = written('printer counted { if (!self) null "none"; text self, self[-1]; }');
  const LOOK = 'look collect name, name == "x", name.size(), name == NULL, name != 0, name + 1';
  const run = traced([LOOK], compile("containers/counted.c"), ["--printers", path]);
  expect(run.snapshots.map(({ values }) => Object.values(values))).toEqual([
    ["x\0y", 0, 3, 0, 1, ""],
    ["x", 1, 1, 0, 1, "y"],
    [null, null, null, 1, 0, null],
  ]);
});
