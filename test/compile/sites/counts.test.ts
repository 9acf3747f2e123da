import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { ON_NEW_GLIBC } from "../../support/libc.js";
import { attachTo, readTrace, record, Started, tracepin, until, valuesOf } from "../../support/tracepin.js";
import { lineWith } from "../../symbols/support/hits.js";

function line(source: string, text: string) {
  const { file, line } = lineWith(source, text);
  return `${file}:${line}`;
}

/** Each tracepoint's snapshots, in the order given. */
function hitsBy(tracepoints: string[], path: string) {
  const run = record(tracepoints, path);
  expect(run.status).toBe(0);
  const hits = tracepoints.map((_, index) => run.snapshots.filter((it) => it.tracepoint === index + 1));
  return { hits, stderr: run.stderr };
}

const LOOPS = "counts/loops.c";

test.each(["clang -O2 -g", "gcc -O3 -g"])("each turn of an unrolled loop is a hit, built by %s", (command) => {
  const lines = [line(LOOPS, "// unrolled"), line(LOOPS, "// unrolled whole")];
  const { hits, stderr } = hitsBy(lines, compile(LOOPS, command));
  expect(hits[0]).toHaveLength(1003);
  expect(valuesOf(hits[1], "turn")).toEqual([0, 1, 2, 3]);
  expect(stderr).not.toContain("warning");
});

test.each(["clang -O2 -g", "gcc -O3 -g"])("`scope` and the run tell of a vectorised loop, built by %s", (command) => {
  const [path, location] = [compile(LOOPS, command), line(LOOPS, "// vectorised")];
  expect(tracepin(["scope", path, location]).stdout).toContain("warning: it is in vectorised code");
  expect(record(location, path).stderr).toContain(`${location}: it is in vectorised code`);
});

test("a statement whose mark has the address of a label is not hit by the jumps to that label", () => {
  const names = ["ends a block", "follows a block", "precedes a loop", "opens a loop"];
  const source = "counts/labels.c";
  const path = compile(source, "gcc -O2 -g -fno-align-loops");
  const { hits, stderr } = hitsBy(
    names.map((it) => line(source, `// ${it}`)),
    path,
  );
  expect(hits.map((it) => it.length)).toEqual([5, 20, 1, 12]);
  expect(valuesOf(hits[0], "i")).toEqual([1, 5, 9, 13, 17]);
  expect(stderr).not.toContain("warning");
  expect(tracepin(["scope", path, line(source, "// follows a store")]).stdout).toContain("hits may be extra");
});

test.each(["gcc", "clang"])("only a function that calls itself is said to, built by %s", (compiler) => {
  const { stderr } = record(["divisor", "declaring", "jumping"], compile("counts/recursion.c", `${compiler} -O2 -g`));
  expect(stderr.match(/warning: .*/g)).toEqual([
    expect.stringContaining("`divisor`: the compiler has turned its calls"),
  ]);
});

test("a Fortran statement on an array is one hit, or is said not to be", () => {
  const source = "counts/arrays.f90";
  const [printed, assigned, inLoop] = ["printed", "assigned", "in a loop"].map((it) => line(source, `! ${it}`));
  const path = compile(source, "gfortran -O2 -g -fno-inline");
  const { hits, stderr } = hitsBy([printed, inLoop], path);
  expect(hits.map((it) => it.length)).toEqual([3, 12]);
  expect(stderr).not.toContain("warning");
  expect(tracepin(["scope", path, assigned]).stdout).toContain("may hit for each element");
});

test("a run says that it has too many inlined sites to examine", () => {
  const { hits, stderr } = hitsBy(["bump"], compile("counts/crowd.c", "gcc -O0 -g"));
  expect(hits[0]).toHaveLength(512);
  expect(stderr).toContain("over 300 sites is not checked");
});

test("a loop that became a call of memset is told from a call that was written", () => {
  const scopeOf = (text: string) => tracepin(["scope", compile(LOOPS, "clang -O2 -g"), line(LOOPS, text)]).stdout;
  expect(scopeOf("// replaced")).toContain("replaced a loop around it by a call of `memset`");
  expect(scopeOf("// written")).toMatch(/^0x(?![^]*warning)/);
});

test.each(["clang -O2 -g", "gcc -O2 -g", "gcc -Os -g"])(
  "an inlined call is one hit, whether a loop is its own or its caller's, built by %s",
  (command) => {
    const { hits } = hitsBy(["skip_word", "loops.c:step"], compile(LOOPS, command));
    expect(hits.map((it) => it.length)).toEqual([2, 6]);
  },
);

test.each([
  "gcc -O2 -g",
  ...["gold", "lld", "mold"].map((it) => `clang -O2 -g -ffunction-sections -fuse-ld=${it} -Wl,--icf=all`),
])("functions that were folded are named, built by %s", (command) => {
  const path = compile("counts/twins.c", command);
  const said = "its code is that of `read_cost` and `write_cost` alike";
  expect(record("write_cost%return", path).stderr).toContain(said);
  expect(tracepin(["scope", path, "read_cost"]).stdout).toContain(said);
});

test.each(["g++ -O0", "g++ -O2", "clang++ -O2"])("to resume a coroutine is not to call it, built by %s", (compiler) => {
  const source = "counts/coroutine.cpp";
  const tracepoints = ["climb", "climb%return", line(source, "// each resumption")];
  const { hits } = hitsBy(tracepoints, compile(source, `${compiler} -g -w -std=c++20`));
  // It never completes.
  expect(hits.map((it) => it.length)).toEqual([2, 0, 6]);
});

test.each([
  "gcc -mindirect-branch=thunk -mfunction-return=thunk -fjump-tables -fno-plt",
  "gcc -mindirect-branch=thunk-inline -mfunction-return=thunk-inline",
  "clang -mretpoline -fno-plt",
  "clang -mretpoline -fuse-ld=lld -Wl,-z,retpolineplt",
  "clang -mretpoline -fuse-ld=lld -Wl,-z,retpolineplt,-z,now",
  "clang -fbasic-block-sections=all",
])("returns and library calls are seen, built by %s", (command) => {
  const tracepoints = ["choose%return", "plt:strtol collect $arg2", "plt:strtol%return"];
  const { hits } = hitsBy(tracepoints, compile("counts/indirect.c", `${command} -O2 -g`));
  expect(valuesOf(hits[0], "$retval")).toEqual([100, 12, 19, 103, 104, -1]);
  expect(valuesOf(hits[1], "$arg2")).toEqual([10, 16]);
  expect(valuesOf(hits[2], "$retval")).toEqual([12, 18]);
});

test("a function without a size has its entry and its returns", () => {
  const { hits } = hitsBy(["halve", "halve%return"], compile("counts/assembly.s", "gcc"));
  expect([valuesOf(hits[0], "$arg0"), valuesOf(hits[1], "$retval")]).toEqual([
    [84, -3],
    [42, -1],
  ]);
});

test("code that cannot be decoded is not said never to return", () => {
  const { stderr } = tracepin(["scope", compile("counts/assembly.s", "gcc"), "extended%return"]);
  expect(stderr).toContain("`extended` cannot be decoded");
});

test.for([
  { libc: "a new glibc", compiler: `gcc -O2 ${ON_NEW_GLIBC}`, args: [] },
  { libc: "a new glibc with threads", compiler: `gcc -O2 ${ON_NEW_GLIBC}`, args: ["threaded"] },
  { libc: "musl", compiler: "musl-gcc -O2", args: ["threaded"] },
])("a read that is under way has its return, on $libc", async ({ compiler, args }) => {
  const program = await new Started([compile("counts/reader.c", compiler), ...args]).printed("ready");
  await until(() => readFileSync(`/proc/${program.pid}/syscall`, "utf8").startsWith("0 0x0 "));
  const tracing = await attachTo(program.pid, ["syscall:read%return", "syscall:write%return"]);
  program.send("ab");
  expect(await program.ended).toMatchObject({ status: 0 });
  await tracing.ended;
  expect(readTrace(tracing.file).snapshots.map((it) => it.values)).toMatchObject([
    { $syscall: "read", buf: "a", $retval: 1, $duration: null },
    { $syscall: "read", buf: "b", $retval: 1, $duration: expect.any(Number) },
  ]);
});
