import { readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { ElfFile } from "../../../host/symbols/elf/elf-file.js";
import { record, tracepin } from "../../support/tracepin.js";
import { buildGo } from "../../symbols/support/go.js";
import { lineWith } from "../../symbols/support/hits.js";

const SOURCE = "target/shipped.go";
const stripped = () => buildGo(SOURCE, "-ldflags=-s -w");

test("without DWARF, stacks have Go's own lines and inlined calls, and a line can be traced", () => {
  const { line } = lineWith(SOURCE, "// thrice");
  const { snapshots, stdout } = record(["main.leaf collect $stack", `shipped.go:${line} collect $task`], stripped());
  const [leaf, ...others] = snapshots;
  const callers = leaf.values.$stack.slice(1, 4).map((frame) => `${frame.function} ${frame.line}`);
  expect(callers).toEqual(stdout.trim().split("\n"));
  expect(others.map((it) => [it.function, it.line])).toEqual(Array(3).fill(["main.main", line]));
});

test("the star of a pointer receiver is no wildcard", () => {
  const { snapshots } = record(["main.(*Server).*", "main.(*Admin*).*"], stripped());
  expect(snapshots.map((it) => `${it.tracepoint} ${it.function}`)).toEqual([
    ...Array(3).fill("1 main.(*Server).Serve"),
    "2 main.(*AdminServer).Serve",
  ]);
});

test.each(["panic", "fault", "fatal"])(
  "signal:fatal sees Go die of a %s, and no panic that it recovers from",
  (how) => {
    const { snapshots } = record("signal:fatal", [stripped(), how]);
    expect(snapshots).toHaveLength(1);
    expect(snapshots[0].values.$stack.map((frame) => frame.function)).toContain("main.die");
  },
);

test("a Go that is too old is named as the cause", () => {
  const GO_116_MAGIC = 0xfffffffa;
  const [bytes, file, old] = [readFileSync(stripped()), ElfFile.open(stripped()), `${stripped()}-old`];
  bytes.writeUInt32LE(GO_116_MAGIC, file.section(".gopclntab")!.offset);
  file.close();
  writeFileSync(old, bytes, { mode: 0o755 });
  const { status, stderr } = tracepin(["record", "-e", "main.leaf", "--", old]);
  expect(status).not.toBe(0);
  expect(stderr).toContain("built by Go 1.16 or 1.17, which is too old");
});
