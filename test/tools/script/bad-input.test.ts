import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readSource, wordsOf } from "../../../host/tools/script/command.js";
import { compile, scratchDirectory } from "../../support/compile.js";
import { tracepin } from "../../support/tracepin.js";
import { prepare, runAlone } from "./support.js";

// `»` marks where the error must point.
test.each([
  ["BEGIN { trace(1) »trace(2) }", "syntax error: expected `;` or an operator, found `trace`"],
  ['BEGIN {\n\ttrace(»"open);\n}', "no closing quote"],
  ["BEGIN { }\r\n»/* open", "comment has no end"],
  ['#include »"no-such.h"\nBEGIN {}', "no-such.h: No such file"],
  ["#if 1\n#»error too old\n#endif\nBEGIN {}", "#error too old"],
  ["#define TWICE(x) ((x) + (x))\nBEGIN {\n\t/* a */ trace(TWICE(1)   +  »nope + TWICE(2));\n}", "`nope` is neither"],
  ['#define A 1\n#define B (2 + "b")\nBEGIN { trace(A  + A + »B); }', "a number is needed"],
  ["#include <sys/stat.h>\nBEGIN { trace(S_ISDIR(1) + S_IFMT +  »nope); }", "`nope` is neither"],
  ["#include <sys/epoll.h>\nBEGIN { trace(»sizeof(struct epoll_event)); }", "is not known"],
  ["»#pragma pack(1)\nBEGIN {}", "`#pragma pack` is not supported"],
  ["enum a { RED }; enum b { »RED = 5 }; BEGIN {}", "already means something else"],
  ["typedef int t; typedef char »t; BEGIN {}", "already means something else"],
  ["BEGIN { trace(1); »speculate(1); }", "before anything that prints"],
  ["BEGIN { speculate(1); »@ = count(); }", "cannot follow `speculate`"],
  ["BEGIN { »commit(1); trace(1); }", "a clause that commits cannot print"],
  ["BEGIN { trace(inet_ntoa(»0x7f000001)); }", "a pointer is needed"],
  ["struct s { int a; }; BEGIN { trace(»xlate<struct s>(1).a); }", "no translator from `int` to `struct s`"],
  ["#pragma D option »quite\nBEGIN {}", "`quite` is not supported"],
  ["BEGIN { »while (1) {} }", "`while` is not supported"],
  ["BEGIN, »fbt::vfs_read:entry {}", "provider `fbt` is not supported"],
  ["»io:::start {}", "provider `io` is not supported"],
  ["profile-997 { trace(»vtimestamp); }", "a sample does not have `vtimestamp`"],
  ["»tick-0s {}", "no interval"],
  ["»syscall::read:exit {}", "neither entry nor return"],
  ["»pid1::main:entry {}", "a program to start was given too"],
  ['BEGIN { »system("ls"); }', "`system` is not supported: it is a destructive action"],
  ["BEGIN { »copyoutstr(1, 2, 3); }", "`copyoutstr` is not supported: it is a destructive action"],
  ["BEGIN { @[»stack()] = count(); }", "`stack` is not supported: it reads the kernel"],
  ["BEGIN { trace(»curthread->t_pri); }", "`curthread` is not supported"],
  ["BEGIN { trace(»`jiffies); }", "is not supported: it reads the kernel"],
  ["BEGIN { total = 1; trace(»totl); }", "`totl` is neither declared nor assigned"],
  ["syscall:::entry /»self->nope/ {}", "`self->nope` is neither declared nor assigned"],
  ["BEGIN { trace(»strlne(1)); }", "no function `strlne`"],
  ["BEGIN { trace(»$1); }", "$1 has no value"],
  ['BEGIN { x = "a"; x = »2; }', "a string is needed"],
  ['BEGIN { trace(1 + »"a"); }', "a number is needed"],
  ["BEGIN { »pid = 1; }", "cannot be assigned"],
  ["BEGIN { a[1] = 1; trace(a»[1, 2]); }", "`a` has 1 key"],
  ["BEGIN { @a = count(); @a = »sum(1); }", "`@a` is a count()"],
  ["BEGIN { @a = »5; }", "takes an aggregating function"],
  ["BEGIN { x = »count(); }", "can only be assigned to an aggregation"],
  ["BEGIN { printa(»@none); }", "`@none` is neither"],
  ["BEGIN { @ = »lquantize(1, 0, 1000000); }", "more than 65535"],
  ['BEGIN { printf(»"%d %d", 1); }', "no argument for `%d`"],
  ['syscall:::entry { printf("%s", »arg0); }', "for `%s`, a string is needed"],
  ["BEGIN { trace(»sizeof(struct parcel)); }", "the size of `struct parcel` is not known"],
  ["struct s { int »wide : 33; }; BEGIN {}", "no wider than its type"],
  ["int a[»-1]; BEGIN {}", "cannot have this length"],
  ["BEGIN { @ = sum(»1.5); }", "this is a float"],
  ["BEGIN { trace(»99999999999999999999); }", "does not fit in 64 bits"],
])("%j is refused", (marked, message) => {
  const before = marked.slice(0, marked.indexOf("»")).split("\n");
  const place = `test.d: line ${before.length}, column ${before.at(-1)!.length + 1}: `;
  expect(() => prepare(marked.replace("»", ""))).toThrow(place);
  expect(() => prepare(marked.replace("»", ""))).toThrow(message);
});

test.each([
  [`BEGIN { trace(${"(".repeat(5000)}1${")".repeat(5000)}); }`, "nested at most"],
  [`BEGIN { trace(${"1 + ".repeat(5000)}1); }`, "nested at most"],
  [`BEGIN { ${"if (1) ".repeat(5000)}trace(1); }`, "nested at most"],
  ["inline int a = a + 1; BEGIN { trace(a); }", "nested at most"],
  [
    `inline int a0 = pid; ${Array.from({ length: 40 }, (_, n) => `inline int a${n + 1} = a${n} + a${n};`).join("")} BEGIN { trace(a40); }`,
    "operations",
  ],
])("a script past a limit is refused (%#)", (text, message) => {
  expect(() => prepare(text)).toThrow(message);
});

test("a statement's faults are counted once some have been shown", async () => {
  const { warnings } = await runAlone("tick-200us /n++ == 30/ { exit(0); } tick-200us { trace(1 % 0); }", {}, true);
  expect(warnings).toHaveLength(11);
  expect(warnings[10]).toMatch(/^30 errors in all at test.d: line 1/);
});

test("a file with a BOM, CRLF and a #! line runs, and its errors have their places", () => {
  const file = join(scratchDirectory(), "ünï.d");
  const text =
    '\uFEFF#!/usr/sbin/dtrace -s\n#pragma D option quiet\n\nBEGIN\n{\n\tprintf("é%s\\n", $$1);\n\texit(1 / 1);\n}\n';
  writeFileSync(file, text.replaceAll("\n", "\r\n"));
  expect(tracepin(["script", "-s", file, "x", "--", "true"])).toMatchObject({
    status: 1,
    stdout: "éx\n",
  });
  expect(tracepin(["script", "-s", file])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining(`${file}: line 6, column 18: $1 has no value`),
  });
});

test("a file that is missing, or endless, is refused", async () => {
  await expect(readSource("/no/such.d")).rejects.toThrow("cannot read the script /no/such.d");
  await expect(readSource("/dev/zero")).rejects.toThrow("longer than a script may be");
});

test("-c takes its words as a shell would", () => {
  expect(wordsOf(String.raw` a 'b "c' "d \"e\"" f\ g '' $HOME`)).toEqual(["a", 'b "c', 'd "e"', "f g", "", "$HOME"]);
  expect(() => wordsOf("echo 'a")).toThrow("quotes closed");
});

test.each([
  [["-n", "syscall:::entry { @ = count(); }"], 2, "`syscall:::entry` needs a process"],
  [["-n", "BEGIN {}", "ls"], 2, "does not use $1, which is `ls`"],
])("script %j is refused", (args, status, message) => {
  expect(tracepin(["script", ...args])).toEqual({ status, stdout: "", stderr: expect.stringContaining(message) });
});

test.each([
  [
    "BEGIN { trace(1); }\n  pid$target::chrge:entry {}",
    /line 2, column 3: .* does not match any probes[^]*did you mean `charge`/,
  ],
  ["shop*:::no-such {}", /line 1, column 1: .* does not match any probes/],
  ["pid$target::charge:entry {\n trace(order->prize); }", /line 2, column 13: `struct order` has no member `prize`/],
])("%j is refused before the program runs", (text, message) => {
  const run = tracepin(["script", "-n", text, "--", compile("script/shop.c"), "wait"]);
  expect(run).toEqual({ status: 1, stdout: "", stderr: expect.stringMatching(message) });
});
