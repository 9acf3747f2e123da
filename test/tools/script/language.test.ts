import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { scratchDirectory } from "../../support/compile.js";
import { printed, runAlone } from "./support.js";

function printedByC(statements: string) {
  const directory = scratchDirectory();
  writeFileSync(
    join(directory, "a.c"),
    `#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\nint main() { ${statements} }`,
  );
  execFileSync("gcc", ["-w", "-fwrapv", "a.c"], { cwd: directory });
  return execFileSync(join(directory, "a.out"), { encoding: "utf8" });
}

describe("beside gcc", () => {
  test("integer expressions have C's types and values", async () => {
    const types = ["char", "unsigned char", "short", "int", "unsigned", "long", "unsigned long"];
    const { expression } = fc.letrec<{ expression: string }>((tie) => ({
      expression: fc.oneof(
        { maxDepth: 4 },
        fc.constantFrom("a", "b", "c", "d", "7", "0x80000000", "-3", "255u", "1L", "'z'"),
        fc
          .tuple(tie("expression"), fc.constantFrom(..."+ - & | ^ < >= == != && ||".split(" ")), tie("expression"))
          .map((parts) => parts.join(" ")),
        fc
          .tuple(tie("expression"), fc.constantFrom("/ 3", "% -5", "/ 7u", ">> 3", "* 3L", "* 5u"))
          .map(([left, rest]) => `((${left}) ${rest})`),
        fc.tuple(fc.constantFrom("-", "~", "!"), tie("expression")).map(([sign, it]) => `${sign}(${it})`),
        fc.tuple(fc.constantFrom(...types), tie("expression")).map(([type, it]) => `(${type})(${it})`),
        fc.tuple(tie("expression"), tie("expression")).map(([x, y]) => `(a < 0 ? ${x} : ${y})`),
      ),
    }));
    const declarations = "signed char a; unsigned short b; unsigned c; long d;";
    const statements = fc
      .sample(expression, { seed: 7, numRuns: 400 })
      .map((it) => `printf("%ld %d\\n", (long)(${it}), (int)sizeof((${it}) + 0));`);
    const all = `a = 200; b = -1; c = -2; d = -5000000000; ${statements.join("\n")}`;
    expect(await printed(all, declarations)).toBe(printedByC(declarations + all));
  });

  test("assignments to memory and into strings work as in C", async () => {
    const declarations = "int *p; int i; char s[8];";
    const statements = String.raw`
      p = (int *)alloca(8); p[0] = 1; p[1] = 10; i = 0; p[i++] += 5;
      printf("%d ", p[1]++); printf("%d %d %d\n", i, p[0], p[1]);
      s[0] = 'a'; s[1] = 'b'; s[2] = 0; printf("%s %d\n", s, (int)strlen("a\0b"));`;
    expect(await printed(statements, declarations)).toBe(printedByC(declarations + statements));
  });

  test("structs, unions, bit-fields and arrays are laid out and copied as in C", async () => {
    const declarations = `struct bits { char c; unsigned a : 3; int b : 7; unsigned : 0; unsigned long d : 40, e : 30; short s; };
      union word { unsigned long whole; unsigned char bytes[8]; }; struct node { struct node *next; int values[2][3]; };
      struct bits x, y; union word u; struct node first, second; long slots[6]; long *p;`;
    const statements = String.raw`
      x.a = 13; x.b = -3; x.d = 1L << 39; x.e = -1; x.s = 7; x.b *= 5; y = x; x.a = 0; u.whole = 0x0102; u.bytes[7] = 1;
      printf("%d %d %ld %d %d %d %d %lx\n", y.a, y.b, (long)y.d, (int)y.e, y.s, x.a, u.bytes[1], u.whole);
      first.next = &second; first.next->values[1][2] = 9; slots[1] = 4; p = &slots[0]; p[2] = p[1] + 1;
      printf("%d %ld %ld %d\n", second.values[1][2], slots[2], &slots[5] - p, *&first.next->values[1][2]);
      printf("%d %d %d %d %d\n", (int)sizeof(x), (int)sizeof(u), (int)sizeof(first), (int)sizeof(slots), (int)sizeof(double));`;
    expect(await printed(statements, declarations)).toBe(printedByC(declarations + statements));
  });

  test("printf has C's conversions", async () => {
    const statements = String.raw`
      printf("[%5d|%-5d|%05d|%+d|% d|%.3d|%i]\n", 42, 42, -42, 42, 42, 7, -1);
      printf("[%x|%#x|%#X|%o|%#o|%u|%lx|%llu|%#08x]\n", -1, 255, 255, 8, 8, -1, -1L, -1LL, 18);
      printf("[%s|%8s|%-8s|%.2s|%*d|%-*d|%.*s|%c|%%]\n", "abc", "abc", "abc", "abc", 4, 1, 4, 1, 1, "xy", 'q');
      printf("[%6s|%.2f|%10.3e|%g]\n", "é", 2.675, 1234.5, 0.5);`;
    expect(await printed(statements)).toBe(printedByC(statements));
  });
});

test.each([
  ['strlen("héllo")', "6"],
  ['strjoin("ab", "cd")', "abcd"],
  ['substr("tracepin", 5)', "pin"],
  ['substr("tracepin", -3, 2)', "pi"],
  ['substr("tracepin", 1, -3)', "race"],
  ['index("banana", "an", 2)', "3"],
  ['rindex("banana", "na")', "4"],
  ['strstr("banana", "nan")', "nana"],
  ["strrchr(\"a/b/c\", '/')", "/c"],
  ['basename("/usr/lib/")', "lib"],
  ['dirname("/usr///lib")', "/usr"],
  ['cleanpath("/a/./b/../c")', "/a/c"],
  ['toupper("é-x")', "é-X"],
  ["lltostr(255, 16)", "0xff"],
  ['strtoll("-12x")', "-12"],
  ['strjoin(strtok(",a,,b", ","), strtok(NULL, ","))', "ab"],
  ["ntohs(0x1234)", "13330"],
  ['"abc" < "abd" && "" == NULL', "1"],
  ['"abc"[1]', "98"],
  ["1 ^^ 2", "0"],
  ["5 * 1000000000", "5000000000"],
  ["ENOENT + SIGINT", "4"],
  ["probename", "BEGIN"],
])("%s is %s", async (expression, value) => {
  expect(await printed(`trace(${expression});`)).toBe(value);
});

describe("variables", () => {
  test("read as zero until they are set, in each scope", async () => {
    const statements = `printf("%d %d %d [%s] ", self->a, this->b, c["x", 1], d[2]);
      self->a = 1; this->b = 2; c["x", 1] = 3; c["x", 2]++; d[2] = "four";
      printf("%d %d %d %d %s", self->a, this->b, c["x", 1], c["x", 2], d[2]);`;
    expect(await printed(statements)).toBe("0 0 0 [] 1 2 3 1 four");
  });

  test("have their declared types, or the widest that is assigned", async () => {
    const declarations = `self uint8_t small; int keyed[char]; inline int LIMIT = 2 + 1;
      enum { A = 4, B }; typedef struct { int n; string s; } pair_t; pair_t pairs[int];`;
    const statements = `self->small = 257; keyed[256 + 1] = 9; wide = 0; wide += 1L << 40;
      pairs[1].n = LIMIT; pairs[1].s = "one"; pairs[2].n = B;
      printf("%d %d %d %d %s %d", self->small, keyed[1], wide, pairs[1].n, pairs[1].s, pairs[2].n);`;
    expect(await printed(statements, declarations)).toBe("1 9 1099511627776 3 one 5");
  });

  test("may be read above the assignment that gives their type", async () => {
    const { stdout } = await runAlone('END { @[last] = count(); printa("%s", @); } BEGIN { last = "late"; }');
    expect(stdout).toBe("late\n");
  });

  test("have their keys worked out once", async () => {
    expect(await printed('a[i++] += 5; trace(a[0]--); printf(" %d %d", i, a[0]);')).toBe("5 1 4");
  });

  test("are dropped past the memory limit, which zero makes room under", async () => {
    const script = `#pragma D option dynvarsize=200
      BEGIN { a[1] = 1; a[2] = 2; a[3] = 3; a[1] = 0; a[4] = 4; printf("%d%d%d%d", a[1], a[2], a[3], a[4]); }`;
    expect(await runAlone(script)).toMatchObject({
      stdout: "0204\n",
      warnings: [expect.stringMatching(/^1 dynamic variable drop.*200 bytes.*dynvarsize/)],
    });
  });
});

describe("clauses", () => {
  test("run in order, share this->, and tell a division from the end of a predicate", async () => {
    const script = `BEGIN { this->n = 12; } /* a / comment */ BEGIN /this->n / 4 == 3/ // another
      { if (this->n > 20) trace("a"); else if (this->n > 10) { trace("b") } } BEGIN /0/ { trace("c"); }`;
    expect((await runAlone(script)).stdout).toBe("b\n");
  });

  test("end at exit, which runs END and gives the status", async () => {
    const script =
      "tick-1ms { trace(n++); } tick-1ms /n == 3/ { exit(7); } tick-1ms { trace('.' - 37); } END { trace(n); }";
    expect(await runAlone(script, {}, true)).toMatchObject({ stdout: "091923\n", status: 7 });
  });

  test("tick in the order of their times", async () => {
    const script = `BEGIN { start = timestamp; } tick-500hz { trace((timestamp - start) / 1000000); }
      profile:::tick-7msec { exit(0); }`;
    expect((await runAlone(script, {}, true)).stdout).toBe("246\n");
  });

  test("stop at a fault, print nothing, and fire ERROR; the next clause runs", async () => {
    const script = `BEGIN { trace("lost"); zero = 0;\n  trace(1 / zero); } BEGIN { trace(copyinstr(8)); }
      ERROR { printf("%d:%d ", arg4, arg5); } BEGIN { trace("on"); }`;
    const { stdout, warnings } = await runAlone(script);
    expect(stdout).toBe("4:0 1:8 on\n");
    expect(warnings[0]).toBe("error on probe dtrace:::BEGIN: division by zero, at test.d: line 2, column 3");
  });

  test("take arguments as numbers, strings and parts of descriptions", async () => {
    const macroArguments = ["0x10", "-4", "a b", "BEGIN"];
    const script = '#pragma D option defaultargs\n$4 { printf("%d %s %s %d[%s]", $1 + $2, $$1, $$3, $5, $$5); }';
    expect((await runAlone(script, { macroArguments })).stdout).toBe("12 0x10 a b 0[]\n");
  });
});

test("network addresses are spelt as inet_ntop spells them", async () => {
  const set = (...groups: number[]) => groups.map((group, index) => `a[${index}] = htons(${group});`).join("");
  const statements = `${set(0x2001, 0xdb8, 0, 0, 1, 0, 0, 1)} family = AF_INET;
    printf("%s %s %s %s ", inet_ntoa(a), inet_ntop(family, a), inet_ntop(AF_INET6, a), link_ntop(ARPHRD_ETHER, a));
    ${set(0, 0, 0, 0, 0, 0xffff, 0x7f00, 1)} printf("%s %s ", inet_ntop(AF_INET6, a), inet_ntoa6(a));
    trace(inet_ntop(family, &a[6]));`;
  expect(await printed(statements, "uint16_t a[8];")).toBe(
    "32.1.13.184 32.1.13.184 2001:db8::1:0:0:1 20:01:0d:b8:00:00 ::ffff:127.0.0.1 127.0.0.1 127.0.0.1",
  );
  await expect(printed("trace(inet_ntop(99, a));", "uint16_t a[8];")).rejects.toThrow("invalid address family (99)");
});

test("translators and inlines bind their parameters", async () => {
  const before = `struct range { int low, high; string name; }; inline int span[int from, int to] = to - from;
    translator struct range < int n > { low = n; high = n * 2; };
    translator struct range < string n > { name = n; low = 1 / strlen(n); };`;
  const statements = `n = 9; from = 1; r = xlate<struct range>(4);
    printf("%d %d %d [%s]", span[r.low, r.high], xlate<struct range *>(n++)->high, n, xlate<struct range>("").name);`;
  expect(await printed(statements, before)).toBe("4 18 10 []");
});

test.each([
  ['p = (char *)alloca(8); bcopy("a/bc", p, 5); printf("%s %d", basename(p), p == "a/bc");', "", "bc 1"],
  ['printf("%hhx %hd %d", -1, 65535, sizeof("abc"));', "", "ff -1 4"],
  ['printf("%d %d", BIG, sizeof(enum e));', "enum e { BIG = 1L << 40 };", "1099511627776 8"],
  [
    'v.bits = 9; printf("%d %d", v.bits, offsetof(struct s, b));',
    "struct s { long a; struct { int bits : 3, b; }; } v;",
    "1 12",
  ],
  ["v.a = 5; by[1] = v; by[1] = 0; trace(by[1].a);", "struct s { int a; } v;", "0"],
  ['@[4, 7] = sum(1); printa("[%*d]", @);', "", "[   7]"],
  ['@[1] = sum(2); @[2] = sum(1); on = "yes"; setopt("aggsortkey", on); printa("%d", @);', "", "12"],
])("%s", async (statements, before, expected) => {
  expect(await printed(statements, before)).toBe(expected);
});
