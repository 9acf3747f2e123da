import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test, vi } from "vitest";
import { parseLocation } from "../../../host/compile/language/tracepoint.js";
import { CONSTANT_TYPES } from "../../../host/compile/sites/kernel/constants.js";
import { STRUCTURES } from "../../../host/compile/sites/kernel/structures.js";
import { listMatching } from "../../../host/compile/sites/listing.js";
import { resolveSites } from "../../../host/compile/sites/resolve.js";
import { systemCalls } from "../../../host/compile/sites/system-calls.js";
import { Program } from "../../../host/symbols/program.js";
import { compile, scratchDirectory } from "../../support/compile.js";
import { PYTHON } from "../../support/installed.js";
import { jsonLines, record, tracepin } from "../../support/tracepin.js";
import { linesOfPeer, tally } from "./support.js";

const SOURCE = "events/system_calls.c";

/** The vDSO fetches its key for `getrandom` by this call. As the manual has it, the vDSO's own calls are not seen. */
const FROM_VDSO = /getrandom\(.*, 32, 0\) += 32$/;

function namesByStrace(flags: string[], command: string[]) {
  const lines = linesOfPeer(["strace", ...flags], command).filter((line) => !FROM_VDSO.test(line));
  return lines.flatMap((line) => /^(?:\d+ +)?(\w+)\(/.exec(line)?.[1] ?? []);
}

describe("a program whose calls are known", () => {
  let run: ReturnType<typeof record>;
  const valuesAt = (tracepoint: number, name: string | number) =>
    run.snapshots.filter((it) => it.tracepoint === tracepoint && it.values.$syscall === name).map((it) => it.values);
  const entries = (name: string | number) => valuesAt(1, name);
  const returns = (name: string | number) => valuesAt(2, name);

  beforeAll(() => {
    const chosen =
      "syscall:openat if flags & O_CREAT && dirfd == AT_FDCWD collect $syscall, $arg0, (char *)$arg1, $stack";
    run = record(["syscall:*", "syscall:*%return", chosen], compile(SOURCE));
  });

  test("runs as it would, with a jump at every site", () => {
    expect(run).toMatchObject({ status: 0, stderr: expect.not.stringContaining("warning"), info: { lost: 0 } });
    expect(run.stderr).toContain(" 0 traps");
  });

  test("shows paths, flags and errors by name", () => {
    const opened = { dirfd: "AT_FDCWD", pathname: "/no/such/fïle", flags: "O_WRONLY|O_CREAT|O_CLOEXEC", mode: "0640" };
    expect(entries("openat")).toEqual([{ $syscall: "openat", ...opened }]);
    expect(returns("openat")).toMatchObject([{ ...opened, $retval: -1, $errno: "ENOENT" }]);
    expect(returns("mmap").at(-1)).toMatchObject({
      prot: "PROT_READ|PROT_WRITE",
      flags: "MAP_PRIVATE|MAP_ANONYMOUS|MAP_FIXED_NOREPLACE",
      fd: -1,
      $retval: "0x10000000",
      $errno: 0,
    });
  });

  test("shows what is written at the entry, and what was read at the return", () => {
    expect(entries("write")[0]).toMatchObject({ fd: 71, buf: "one\0two", count: 7 });
    expect(entries("writev")).toMatchObject([{ iov: ["ab", "cde"] }]);
    expect(returns("read")).toMatchObject([
      { buf: null, $errno: "EAGAIN" },
      { buf: "one\0two", count: 64, $retval: 7 },
    ]);
    expect(returns("pipe2")[0].pipefd).toEqual(entries("dup2").map(({ oldfd }) => oldfd));
  });

  test("shows socket addresses and a new program's arguments", () => {
    expect(entries("bind").map(({ addr }) => addr)).toEqual([
      { AF_INET: { port: 8080, address: [127, 0, 0, 1] } },
      { AF_UNIX: { path: "/no/socket" } },
    ]);
    expect(entries("execve").map(({ argv }) => argv)).toEqual([
      ["a", "b c"],
      [...Array(32).fill("x"), null],
    ]);
  });

  test("tells the call by its number where only the hit knows it", () => {
    expect(returns("chdir")).toMatchObject([{ path: "/no/such/directory", $errno: "ENOENT" }]);
    expect(returns(400)).toMatchObject([{ $arg0: 1, $arg3: 4, $arg5: 6, $errno: "ENOSYS" }]);
  });

  test("follows branches to the instruction, and is not misled by those past it", () => {
    expect(entries("umask")).toMatchObject([{ mask: "027" }]);
    expect(returns("umask")).toHaveLength(1);
    expect(returns("dup")).toMatchObject([{ oldfd: -7, $errno: "EBADF" }]);
  });

  test("returns once from each call that starts a thread or a child, in the parent", () => {
    const [forked, borrowing] = run.stdout.split(" ").map(Number);
    const thread = run.snapshots.find(({ values }) => values.$syscall === "getppid").tid;
    const results = ["clone3", "clone", "vfork"].map((name) => returns(name).map(({ $retval }) => $retval));
    expect(results).toEqual([[thread], [forked], [borrowing]]);
  });

  test("returns from every other call, those that the signal guard makes too", () => {
    const called = (tracepoint: number) =>
      run.snapshots.filter((it) => it.tracepoint === tracepoint).map((it) => it.function);
    expect(tally(called(2))).toEqual(tally(called(1).filter((name) => !name.startsWith("exit"))));
    expect(returns("rt_sigaction").at(-1)).toMatchObject({ signum: "SIGUSR1", $retval: 0 });
    expect(returns("getppid")).toHaveLength(100);
    expect(returns("clock_nanosleep")[0].$duration).toBeGreaterThanOrEqual(19_900_000);
  });

  test("gives conditions the kernel's constants, and raw arguments", () => {
    const [values] = valuesAt(3, "openat");
    expect(values).toMatchObject({ $arg0: -100, "(char *)$arg1": "/no/such/fïle" });
    expect(values.$stack.map((entry) => entry.function)).toEqual(expect.arrayContaining(["openat", "files", "main"]));
  });

  test("is filtered afterwards by the call's name", () => {
    const { stdout } = tracepin(["dump", run.file, "--json", "--where", '$syscall == "dup2" && newfd == 71']);
    expect(jsonLines(stdout).map(({ tracepoint }) => tracepoint)).toEqual([1, 2]);
  });
});

describe("counts equal strace's", () => {
  const counted = (command: string[]) =>
    record("syscall:* collect $syscall", command).snapshots.map((it) => it.function);

  test.each([
    ["ls", ["/bin/ls", "-l", "/usr/share/doc/bash"]],
    ["Python", [PYTHON, "-B", "-c", "import json, sqlite3, os; print(len(os.listdir('/usr')))"]],
  ])("for %s, from its entry point on", (program, command) => {
    vi.stubEnv("LD_PRELOAD", compile("events/entry_mark.c", "gcc -O2 -shared -fPIC"));
    const all = namesByStrace([], command);
    vi.unstubAllEnvs();
    // Python maps its arenas by a tree on the heap, whose size depends on their random addresses.
    const steady = (names: string[]) => tally(names.filter((name) => program !== "Python" || name !== "brk"));
    expect(steady(counted(command))).toEqual(steady(all.slice(all.indexOf("tuxcall") + 1)));
  });

  test.each(["gcc -O2 -static", "musl-gcc -O2 -static -s"])("for the threads of a program built by %s", (compiler) => {
    const program = compile("events/threaded_reader.c", `${compiler} -pthread`);
    // Whether a thread has to wait for another is chance.
    const steady = (names: string[]) => tally(names.filter((name) => name !== "futex"));
    const [launch, ...expected] = namesByStrace(["-f"], [program]);
    expect(launch).toBe("execve");
    expect(steady(counted([program]))).toEqual(steady(expected));
  });
});

test("a thread that unmaps its own stack ends unharmed", () => {
  const tracepoints = ["syscall:{munmap,exit}", "syscall:munmap%return"];
  const run = record(tracepoints, compile("events/detached.c", "musl-gcc -O2"));
  expect(run).toMatchObject({ status: 0, stdout: "done\n" });
  expect(tally(run.snapshots.map((it) => `${it.tracepoint} ${it.function}`))).toEqual({ "1 munmap": 1, "1 exit": 1 });
});

test("Go's calls are told apart at the hit", () => {
  const program = join(scratchDirectory(), "reader");
  const source = `package main\nimport "os"\nfunc main() { text, _ := os.ReadFile(os.Args[1]); os.Stdout.Write(text) }`;
  writeFileSync(`${program}.go`, source);
  execFileSync("go", ["build", "-o", program, `${program}.go`]);

  const { snapshots, stdout } = record("syscall:{openat,write}%return", [program, `${program}.go`]);

  expect(stdout).toBe(source);
  expect(snapshots.slice(-2).map(({ values }) => values)).toMatchObject([
    { $syscall: "openat", pathname: `${program}.go`, flags: "O_RDONLY|O_CLOEXEC", $errno: 0 },
    { $syscall: "write", buf: source, $retval: source.length },
  ]);
});

test("a name that cannot be traced says why", () => {
  const program = Program.ofFile(compile("events/threaded_reader.c", "musl-gcc -O2 -static -s -pthread"));
  const resolving = (text: string) => () => resolveSites(program, parseLocation(text));
  expect(resolving("syscall:opnat")).toThrow(
    expect.objectContaining({ hints: expect.arrayContaining([expect.stringContaining("`openat`")]) }),
  );
  expect(resolving("syscall:exit_group%return")).toThrow("never returns");
  expect(resolving("syscall:rt_sigreturn")).toThrow("cannot be traced");
  expect(listMatching(program, "syscall:getpp*")).toMatchObject([{ kind: "syscall", name: "getppid", number: 110 }]);
  program.close();
});

test("numbers, constants and structures agree with the system's headers", () => {
  const header = readFileSync("/usr/include/x86_64-linux-gnu/asm/unistd_64.h", "utf8");
  const numbered = Array.from(
    header.matchAll(/__NR_(\w+) (\d+)/g),
    ([, name, number]) => [name, Number(number)] as const,
  );
  expect(numbered.length).toBeGreaterThan(300);
  expect(numbered.filter(([name, number]) => systemCalls().get(number)?.name !== name)).toEqual([]);

  // glibc defines O_LARGEFILE as zero, and lacks the other two.
  const constants = Object.values(CONSTANT_TYPES)
    .flatMap(({ enumerators }) => enumerators)
    .filter(({ name }) => !["O_LARGEFILE", "STATX_DIOALIGN", "FICLONE"].includes(name));
  const claims = [
    ...constants.map(({ name, value }) => `(int)(${name}) == (int)${value}`),
    ...Object.values(STRUCTURES).flatMap(({ name, size, members }) => [
      `sizeof(${name}) == ${size}`,
      ...members.map((member) => `offsetof(${name}, ${member.name}) == ${member.offset}`),
    ]),
  ];
  const headers =
    `errno fcntl sched signal stddef stdio time unistd asm/prctl linux/futex netinet/in netinet/tcp netinet/udp poll
    sys/epoll sys/eventfd sys/file sys/inotify sys/ioctl sys/mman sys/prctl sys/random sys/resource sys/signalfd sys/socket
    sys/stat sys/time sys/timerfd sys/wait`.split(/\s+/);
  const input = [
    ...headers.map((it) => `#include <${it}.h>`),
    ...claims.map((it) => `_Static_assert(${it}, "${it}");`),
  ].join("\n");
  expect(() => execFileSync("gcc", ["-D_GNU_SOURCE", "-fsyntax-only", "-xc", "-"], { input })).not.toThrow();
});
