import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { settingsOf } from "../../../host/tools/script/option-flags.js";
import { scratchDirectory } from "../../support/compile.js";
import { CLI, tracepin } from "../../support/tracepin.js";
import { prepare, printed, runAlone } from "./support.js";

test("directives need no flag, and may stand within a clause", async () => {
  const before = "#define SQUARE(x) ((x) * (x))\n#if SQUARE(2) == 4\n#define unix 7\n#endif";
  expect(await printed('\n#ifdef unix\ntrace(SQUARE(unix));\n#else\ntrace("no");\n#endif\n', before)).toBe("49");
});

test("a macro of one script is known in the next", async () => {
  const sources = ["#define N 3\nBEGIN", "BEGIN { trace(N); }"].map((text, index) => ({ name: `${index}.d`, text }));
  expect((await runAlone("", { sources })).stdout).toBe("3\n");
});

test("system headers give the types and constants that they give to gcc", async () => {
  const headers = "errno fcntl netinet/in pthread signal stdio stdlib sys/epoll sys/stat".split(" ");
  const includes = [...headers, "stddef"].map((name) => `#include <${name}.h>\n`).join("");
  // prettier-ignore
  const values = [
    "sizeof(struct stat)", "offsetof(struct stat, st_mtim)", "sizeof(struct sockaddr_in6)", "sizeof(struct sigaction)",
    "sizeof(siginfo_t)", "sizeof(pthread_mutex_t)", "sizeof(FILE)", "sizeof(fd_set)", "EPOLLET", "SOCK_CLOEXEC",
    "S_ISDIR(040755)", "O_NOFOLLOW", "errno", "NULL",
  ];
  const statements = values.map((value) => `printf("%ld\\n", (long)(${value}));`).join("\n");
  const cwd = scratchDirectory();
  writeFileSync(join(cwd, "a.c"), `${includes}int main() { errno = 0; ${statements} }`);
  execFileSync("gcc", ["a.c"], { cwd });
  expect(await printed(statements, includes)).toBe(execFileSync(join(cwd, "a.out"), { encoding: "utf8" }));
});

test("an error in an included file has its place there", () => {
  const directory = scratchDirectory();
  writeFileSync(join(directory, "common.d"), "\n\nBEGIN {   trace(nope); }\n");
  const sources = [{ name: join(directory, "main.d"), text: '#include "common.d"\n' }];
  expect(() => prepare("", { sources })).toThrow("common.d: line 3, column 17: `nope`");
});

test("-D, -U and -I count, from the #! line too", () => {
  const directory = scratchDirectory();
  mkdirSync(join(directory, "include"));
  writeFileSync(join(directory, "include/limit.h"), "#define LIMIT 5\nint work(int);\nextern long total;\n");
  const body = '#include <limit.h>\n#ifndef GONE\nBEGIN { printf("%d %d %d\\n", LIMIT, A, B); }\n#endif\n';
  writeFileSync(join(directory, "a.d"), `#!/usr/sbin/dtrace -DA=1 -D GONE -Cqs\n${body}`);
  const flags = ["-I", join(directory, "include"), "-DB=2", "-U", "GONE"];
  expect(tracepin(["script", ...flags, "-s", join(directory, "a.d"), "--", "true"]).stdout).toBe("5 1 2\n");
});

test.each([
  ["#!/usr/sbin/dtrace -FZs", {}, { flowindent: true, zdefs: true }],
  ["#!/usr/bin/env -S tracepin script -x strsize=9 -c 'ls -F' --duration 1s -qs", {}, { strsize: 9, quiet: true }],
  ["#!/usr/sbin/dtrace -xstrsize=9 -s", { option: ["strsize=20"] }, { strsize: 20 }],
  ["#!/bin/sh -q", {}, {}],
])("%s has its options", (text, flags, options) => {
  expect(settingsOf(flags, [{ name: "a.d", text }]).options).toEqual(options);
});

test("without cpp, only a script that needs it is refused", () => {
  const run = (text: string) =>
    spawnSync(process.execPath, [CLI, "script", "-qn", text, "--", "/bin/true"], {
      env: { ...process.env, PATH: "/none" },
      encoding: "utf8",
    });
  expect(run("/*\n#define A 1\n*/ BEGIN { trace(1); }").stdout).toBe("1\n");
  expect(run("\n#define A 1\nBEGIN {}").stderr).toMatch(/line 2, column 1: .*`cpp` is not on the PATH[^]*install/);
});
