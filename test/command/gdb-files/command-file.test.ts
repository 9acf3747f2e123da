import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { loadCommandFiles } from "../../../host/command/gdb-files/command-file.js";
import { record, tracepin, valuesOf } from "../../support/tracepin.js";
import { CHARGED, fileWith, gdb, orders, TAXED } from "../../ui/gdb/support.js";

const load = (text: string) => loadCommandFiles([fileWith(text)]);
const summary = (text: string) => load(text).specs.map((spec) => `${spec.isDisabled ? "off " : ""}${spec.text}`);

test("what `save tracepoints` writes runs as it is", async () => {
  const saved = fileWith("");
  await gdb(
    `set breakpoint pending on
    tvariable $sum = 1000
    set default-collect total
    trace -source orders.c -line ${CHARGED.split(":")[1]} if order->id > 0
    actions
      teval $sum = $sum + due
      collect $locals, $sum, $_ret, {int}order, {char[2]}order->name
      while-stepping 2
        collect $rip
      end
    end
    passcount 2
    ftrace *done+4
    disable $bpnum
    trace ${TAXED}
    trace orders.c:30
    save tracepoints ${saved}`,
    orders(),
  );
  expect(readFileSync(saved, "utf8")).toContain("condition $bpnum");
  const { snapshots, info } = record([], [orders(), "9"], ["-x", saved]);
  const hits = snapshots.filter(({ values }) => "due" in values);
  expect(valuesOf(hits, "due")).toEqual([12, 24]);
  expect(valuesOf(hits, "$sum")).toEqual([1012, 1036]);
  expect(valuesOf(hits, "total")).toEqual([0, 12]);
  expect(hits[1].values).toMatchObject({ "{int}order": 2, "{char[2]}order->name": "bo" });
  expect(hits[0].values.$_ret).toMatch(/^0x/);
  expect(info.stop).toBe("limit");
  expect(info.tracepoints.map(({ frames }) => frames)).toEqual([6, 0, 3, 1]);
  expect(snapshots[0]).toMatchObject({ function: "batch", line: 32 });
});

test("a name that the program lacks is told with its file and line", () => {
  const file = fileWith("trace charge\nactions\n  collect order\n  collect ordre\nend\n");
  const { status, stderr } = tracepin(["record", "-x", file, "--", orders(), "1"]);
  expect(stderr).toContain(`${file}:4: no variable \`ordre\``);
  expect(status).toBe(1);
});

test("a file as editors save it means the same as a clean one", () => {
  const clean = "tvariable $n = 2\ntrace f if s[0] == '#'\nactions\ncollect a, g(b, c)\nend\n";
  const saved =
    "\uFEFF# é\r\n\r\ntv\t$n=0x2\r\n\ttp f\tif s[0] == '#' # why\r\nac\r\n # a\r\n col a, \\\r\ng(b, c)\r\nend";
  expect(summary(saved)).toEqual(["f if s[0] == '#' collect a, g(b, c)"]);
  expect(summary(clean)).toEqual(summary(saved));
  expect(load(saved).stateVariables).toEqual(new Map([["n", 2n]]));
});

test("commands find tracepoints by GDB's numbers", () => {
  const text = `trace a\ntrace b\nset $b = $bpnum\ntrace c if x\ntrace d\ndelete 4
    passcount 5 all\npasscount 0 $b\ncondition 3\ncondition 1 y > 2\ndisable 1-2\nenable tracepoints 1
    commands 2 3\ncollect/s20 z\nend`;
  expect(summary(text)).toEqual(["a if y > 2 limit 5", "off b collect z", "c collect z limit 5"]);
  expect(load(text).specs.map(({ stringSize }) => stringSize)).toEqual([undefined, 20, 20]);
});

test("settings become options", () => {
  const { options, warnings } = load(
    "set trace-buffer-size 65536\nset circular-trace-buffer on\nset trace-notes hi\ntrace f\ndisable $bpnum.2",
  );
  expect(options).toMatchObject({ bufferSize: 65536, circular: true });
  expect(warnings).toEqual([expect.stringContaining(":3: "), expect.stringContaining(":5: ")]);
});

test.each([
  ["'my file.c':12", { kind: "line", file: "my file.c", line: 12, slides: true }],
  ["-s a.c -li 7", { kind: "line", file: "a.c", line: 7, slides: true }],
  ["-source a.c -function f", { kind: "function", file: "a.c", name: "f" }],
  ["-qualified ns::f(int, char)", { kind: "function", name: "ns::f(int, char)" }],
  ["*(&f + 0x10)", { kind: "offset", name: "f", offset: 16n }],
  ["* 0x401000", { kind: "address", address: 0x401000n }],
  ["-probe-stap libc:setjmp", { kind: "usdt", provider: "libc", name: "setjmp" }],
  ["libc.so.6!malloc%return", { kind: "function", module: "libc.so.6", name: "malloc", returns: true }],
])("trace %s", (place, location) => {
  expect(load(`trace ${place}`).specs[0].location).toEqual(location);
});

test.each([
  ["trace f\nbreak main", ":2: unknown or unsupported command `break`"],
  ["trace f\nactions\n\nprint x\nend", ":4: `print` is not a tracepoint action"],
  ["trace f\nactions\ncollect a +\nend", ":3: syntax error"],
  ["trace f\nactions\nws 2\ncollect a\nend", ":2: this `actions` has no `end`"],
  ["trace f\nactions\nws 2\nws 2\nend\nend\nend", ":4: a tracepoint takes one"],
  ["collect a", ":1: `collect` can only be used between"],
  ["passcount 3", ":1: no tracepoint has been defined"],
  ["trace f\ncondition 2 x", ":2: there is no tracepoint 2"],
  ["trace f thread 1", ":1: `thread` is not supported"],
  ["tvariable $rax", ":1: `$rax` is built in"],
  ["source commands.gdb", "`source` may be used"],
  ["\x7fELF\0", "is not a text file"],
])("%j is refused", (text, message) => {
  expect(() => load(text)).toThrow(message);
});
