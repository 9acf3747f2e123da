import { spawnSync } from "node:child_process";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { launch } from "../../../host/index.js";
import { compile, PROGRAMS, scratchDirectory } from "../../support/compile.js";
import { CLI, record, tracepin } from "../../support/tracepin.js";
import { expectValues } from "./support.js";

const HEADER = join(PROGRAMS, "names/ledger.h");
const library = () => compile("names/ledger.c", "gcc -O2 -s -shared -fPIC", "libledger.so");
const program = () => compile("names/ledger_user.c", `gcc -O2 -s ${library()}`);

function written(name: string, text: string | Buffer, directory = scratchDirectory()) {
  writeFileSync(join(directory, name), text);
  return join(directory, name);
}

test.each([
  ["a header", () => HEADER],
  ["an object file", () => compile("names/ledger.c", "gcc -g3 -c", "ledger.o")],
  ["another build", () => compile("names/ledger.c", "clang -O2 -g -fdebug-macro -shared -fPIC")],
])("%s gives a stripped library its types", (_, file) => {
  const large = "post if IS_LARGE(entry) && entry->kind == DEBIT collect entry->id";
  const run = expectValues(
    [
      [
        "post",
        { "*entry": { id: 1, kind: "DEBIT", amount: 100, memo: "rent" }, rate: 1.5, "((entry_t *)$rdi)->id": 1 },
      ],
      ["post%return", { $retval: 157, rate: 1.5, "sizeof(struct totals)": 24, "(int)DEBIT": 4 }],
      ["summed", { range: { low: 1, high: 9 }, a: 1, last: 6 }],
      ["summed%return", { $retval: { sum: 15, count: 6, largest: 9 } }],
      ["widened_v2%return", { $retval: { low: -2.5, high: 2.5 }, by: 2.5 }],
      ["plt:post", { "entry->memo": "rent" }],
      ["reset", { ledger_entries: 12, ledger_sizes: [4, 5, 6], ledger_name: "main book" }],
    ],
    program(),
    ["--types", file()],
    [large, "counted", "reset%return"],
  );
  expect(run.of(large).map(({ values }) => values)).toEqual([{ "entry->id": 2 }]);
  expect(Object.values(run.of("counted")[0].values)).toEqual([3]);
  expect(Object.keys(run.of("reset%return")[0].values)).toEqual(["$duration"]);
});

test("`scope`, `script` and the library take types", async () => {
  expect(tracepin(["scope", "--types", HEADER, library(), "post"]).stdout).toMatch(
    /entry.*\n.*rate.*\n.*check.*\n.*arg3/,
  );
  const clause = 'pid$target::post:entry { printf("%d,", ((struct entry *)arg0)->amount); }';
  expect(tracepin(["script", "-q", "--types", HEADER, "-n", clause, "--", program()]).stdout).toContain("100,200,");
  const session = await launch([program()], { tracepoints: ["post collect entry->id"], types: [HEADER] });
  const ids = [];
  for await (const { values } of session.snapshots()) ids.push(values["entry->id"]);
  expect(ids).toEqual([1, 2]);
});

test("`replay` takes types for memory that was collected without any", () => {
  const { file } = record("post collect $rdi, *(u8 *)$rdi@24", program());
  const commands = [
    "tfind if IS_LARGE((entry_t *)$rdi)",
    "p ((struct entry *)$rdi)->kind",
    "p LEDGER_VERSION",
    "p ledger_entries",
  ];
  const { stdout, stderr } = tracepin(["replay", "--types", HEADER, file], { input: commands.join("\n") });
  expect(stdout).toMatch(/^Found trace frame 1,[^]*^\$1 = DEBIT\n\$2 = 3\n/m);
  expect(stderr).toContain("no variable `ledger_entries`");
});

test("printers apply to the types of a header", () => {
  const printers = written("ledger.printers", 'printer struct entry { format "{memo}: {amount}"; }');
  const { snapshots } = record("post collect *entry", program(), ["--types", HEADER, "--printers", printers]);
  expect(snapshots[0].values).toEqual({ "*entry": "rent: 100" });
});

test("a stored plan is not used once an included header has changed", () => {
  const directory = scratchDirectory();
  const outer = written("größe 1.h", '\uFEFF#include "inner.h"\r\nlong counted(number n);\r\n', directory);
  const countedWith = (type: string) => {
    written("inner.h", `typedef ${type} number;\n`, directory);
    return record("counted collect n", program(), ["--types", outer]).snapshots[0].values.n;
  };
  expect(["int", "enum { THREE = 3 }", "int"].map(countedWith)).toEqual([3, "THREE", 3]);
});

test("a header gives constants, and the prototype of an imported IFUNC", () => {
  const header = written("more.h", `#include "${HEADER}"\nunsigned long strlen(const char *measured);\n`);
  const { snapshots } = record("plt:strlen collect measured, LEDGER_VERSION", program(), ["--types", header]);
  expect(snapshots.map(({ values }) => values)).toEqual([{ measured: "main book", LEDGER_VERSION: 3 }]);
});

test("a variable whose symbol has another size is missing", () => {
  const header = written("wrong.h", "extern long ledger_entries;\n");
  const [{ missing }] = record("reset collect ledger_entries", program(), ["--types", header]).snapshots;
  expect(missing).toEqual({ ledger_entries: "--types gives it 8 bytes, and its symbol has 4" });
});

test.each([
  ["a mistake", () => written("bad.h", "int fine;\nstruct a { lnog b; };\n"), /bad\.h:2:12: unknown type name 'lnog'/],
  ["a missing include", () => written("bad.h", '\n\n#include "gone.h"\n'), /bad\.h:3:10: gone\.h: No such file/],
  ["no file", () => "gone.h", /no file gone\.h/],
  ["a directory", () => scratchDirectory(), /neither a C header nor/],
  ["other bytes", () => written("data", Buffer.alloc(100)), /neither a C header nor/],
  ["no debug information", () => library(), /libledger\.so has no debug information/],
])("%s is refused", (_, file, message) => {
  const { status, stderr } = tracepin(["trace", "--types", file(), "-e", "post", "--", program()]);
  expect(stderr).toMatch(message);
  expect(status).toBeGreaterThan(0);
});

test("a header needs a compiler, and leaves no file behind", () => {
  const [empty, temporary] = [scratchDirectory(), scratchDirectory()];
  const scope = (PATH?: string) =>
    spawnSync(process.execPath, [CLI, "scope", "--types", HEADER, library(), "post"], {
      env: { ...process.env, PATH, TMPDIR: temporary },
      encoding: "utf8",
    });
  expect(scope(empty).stderr).toContain("there is no `cc`");
  expect([scope(process.env.PATH).status, readdirSync(temporary)]).toEqual([0, []]);
});
