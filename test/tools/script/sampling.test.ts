import { basename } from "node:path";
import { expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { jsonLines, tracepin } from "../../support/tracepin.js";
import { rowsOf } from "./support.js";

const phases = compile("script/phases.c");
const name = basename(phases);

function run(text: string) {
  const { status, stdout, stderr } = tracepin(["script", "--json", "-n", text, "--", phases]);
  expect(status, stderr).toBe(0);
  return (aggregation = "") => rowsOf(jsonLines(stdout), aggregation);
}

test("a sample has its thread's variables, place and stack", () => {
  const rows = run(`
    pid$target::first:entry, pid$target::second:entry { self->tag = arg0; }
    pid$target::first:return, pid$target::second:return { self->tag = 0; }
    profile-997 /self->tag && (stringof(ufunc(arg1)) == "${name}\`first" || stringof(ufunc(arg1)) == "${name}\`second")/ {
      @[self->tag, tid == $target, ufunc(arg1), ufunc(ucaller), arg0, execname, probename] = count();
    }`);
  const row = (tag: number, isMain: number, place: string) =>
    `${tag} ${isMain} ${name}\`${place} ${name}\`work 0 ${name.slice(0, 15)} profile-997`;
  expect(Object.keys(rows()).toSorted()).toEqual([
    row(11, 1, "first"),
    row(12, 1, "second"),
    row(21, 0, "first"),
    row(22, 0, "second"),
  ]);
});

test("probes of two rates share the samples, and need no tracepoint", () => {
  const rows = run(`profile-1000hz { @fast = count(); @[ustack(2)] = count(); } profile-4ms { @slow = count(); }`);
  // Each of the two threads may be one firing ahead or behind.
  expect(Math.abs(rows("fast")[""] / 4 - rows("slow")[""])).toBeLessThanOrEqual(2);
  expect(Object.keys(rows())).toContainEqual(expect.stringMatching(/`second\+0x\w+,.*`work\+0x\w+$/));
});
