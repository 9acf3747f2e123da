import { execFileSync } from "node:child_process";
import { copyFileSync, mkdirSync, readdirSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { compile, PROGRAMS, scratchDirectory } from "../support/compile.js";
import { NEW_GLIBC, ON_NEW_GLIBC } from "../support/libc.js";
import {
  attachTo,
  jsonLines,
  newTracePath,
  readTrace,
  record,
  Started,
  tracepin,
  valuesOf,
} from "../support/tracepin.js";
import { lineWith, named, open } from "./support/hits.js";

const NEST = "builds/nest.c";
const lineOf = (source: string, text: string) => `${source.split("/")[1]}:${lineWith(source, text).line}`;
const functionsOf = (stack: { function: string }[]) => stack.map((frame) => frame.function);

/** Runs the commands in a new directory that holds the sources. Gives the directory. */
function build(...commands: string[]) {
  const cwd = scratchDirectory();
  for (const name of readdirSync(join(PROGRAMS, "builds")))
    copyFileSync(join(PROGRAMS, "builds", name), join(cwd, name));
  execFileSync("sh", ["-ec", commands.join("\n")], { cwd });
  return cwd;
}

function adviceAt(path: string, name: string, debugDirectories: string[] = []) {
  return open(path, { debugDirectories }).resolve(named(name))[0].scope().debugInfoAdvice?.().join("\n");
}

const shop = (compiler: string, link = "") => [
  `${compiler} -O2 -g -c shop.cc stock.cc`,
  `g++ shop.o stock.o ${link} -o shop`,
];
const packed = (tool: string) => [`${tool} shop.dwo stock.dwo -o shop.dwp`, "rm *.dwo"];

function expectShopRead(path: string) {
  const sold = `${lineOf("builds/shop.cc", "// sold")} collect left, count`;
  const tracepoints = ["restock collect *item, count, shelf", "doubled collect amount", sold];
  const { snapshots } = record(tracepoints, path);
  const of = (number: number) => snapshots.filter((it) => it.tracepoint === number).map((it) => it.values);
  const shelf = { row: 4, fee: { whole: 1, cents: 25 } };
  expect(of(1)).toEqual(
    [0, 1].flatMap((turn) =>
      [9, 10].map((count) => ({
        "*item": { id: 7 + turn, price: { whole: 3, cents: 50 + turn } },
        count: count + turn,
        shelf,
      })),
    ),
  );
  expect(of(2)).toEqual([16, 17, 18, 19].map((amount) => ({ amount })));
  expect(of(3)).toEqual([
    { left: 36, count: 10 },
    { left: 40, count: 11 },
  ]);
}

const TYPES = "-fdebug-types-section";

// prettier-ignore
test.each([
  ["zstd", shop("g++", "-Wl,--compress-debug-sections=zstd")],
  ["type units of DWARF 4", shop(`g++ -gdwarf-4 ${TYPES}`)],
  ["type units of DWARF 5", shop(`clang++ -gdwarf-5 ${TYPES}`)],
  ["gcc's split type units of DWARF 4", shop(`g++ -gdwarf-4 -gsplit-dwarf ${TYPES}`)],
  ["gcc's split type units of DWARF 5, in zstd", [...shop(`g++ -gsplit-dwarf ${TYPES}`), "objcopy --compress-debug-sections=zstd stock.dwo"]],
  ["split units that stay in object files", shop("clang++ -gsplit-dwarf=single")],
  ["64-bit split DWARF", shop("g++ -gsplit-dwarf -gdwarf64")],
  ["dwp's package of gcc's DWARF 4", [...shop(`g++ -gdwarf-4 -gsplit-dwarf ${TYPES}`), ...packed("dwp")]],
  ["llvm-dwp's package of gcc's DWARF 5", [...shop("g++ -gsplit-dwarf"), ...packed("llvm-dwp")]],
  ["llvm-dwp's package of clang's DWARF 4", [...shop(`clang++ -gdwarf-4 -gsplit-dwarf -fsplit-dwarf-inlining ${TYPES}`), ...packed("llvm-dwp")]],
  ["llvm-dwp's package of clang's DWARF 5", [...shop(`clang++ -gdwarf-5 -gsplit-dwarf -ffunction-sections ${TYPES}`), ...packed("llvm-dwp")]],
])("values are read from %s", (_, commands) => expectShopRead(join(build(...commands), "shop")));

test("DWARF 5's form of dwz's file is refused, and not misread", () => {
  const directory = build(...shop("g++"), "cp shop other", "dwz --dwarf-5 -m shared shop other");
  expect(adviceAt(join(directory, "shop"), "sell")).toContain("run dwz without --dwarf-5");
});

test("values are read from rustc's package", () => {
  const directory = build("rustc -g -O -C split-debuginfo=packed orders.rs");
  const { snapshots } = record(
    ["ship collect *order, count", "ship%return collect $retval"],
    join(directory, "orders"),
  );
  expect(snapshots.map((it) => it.values)).toEqual(
    [1, 2].flatMap((id) => [{ "*order": { id, name: `crate ${id}` }, count: 10 }, { $retval: 10 * id + 7 }]),
  );
});

describe("a file that is elsewhere", () => {
  const SEPARATE = ["objcopy --only-keep-debug shop shop.dbg", "objcopy -g --add-gnu-debuglink=shop.dbg shop"];

  test.each([
    ["shop.dbg", [...shop("g++"), ...SEPARATE], "renamed"],
    ["shared", [...shop("g++"), "cp shop other", "dwz -m shared shop other"], "renamed"],
    ["shop.dwp", [...shop("g++ -gdwarf-4 -gsplit-dwarf"), ...packed("dwp")], "renamed.dwp"],
    ["shop.dwo", shop("g++ -gsplit-dwarf"), "shop.dwo"],
  ])("is named, and found through --debug-dir: %s", (name, commands, newName) => {
    const [directory, elsewhere] = [build(...commands), scratchDirectory()];
    const [path, moved] = [join(directory, "shop"), join(elsewhere, "deeper", newName)];
    mkdirSync(join(elsewhere, "deeper"));
    renameSync(join(directory, name), moved);
    expect(adviceAt(path, "sell")).toContain(name);
    for (const given of [elsewhere, moved]) {
      const [site] = open(path, { debugDirectories: [given] }).resolve(named("sell"));
      expect(site.scope().parameters.map((it) => it.type.name)).toEqual(["const store::Item *", "int"]);
    }
  });

  test("is refused and named if it is from another build", () => {
    const [path, other] = ["g++", "g++ -fno-inline"].map((it) => join(build(...shop(it), ...SEPARATE), "shop"));
    rmSync(`${path}.dbg`);
    expect(adviceAt(path, "sell", [`${other}.dbg`])).toContain(`${other}.dbg is from another build`);
  });
});

test.each([
  ["MiniDebugInfo", ["xz symbols", "objcopy --add-section .gnu_debugdata=symbols.xz nest"]],
  ["a debug file without DWARF", ["mv symbols nest.debug"]],
])("a stripped program's functions are named by %s", (_, commands) => {
  const directory = build(
    "gcc -O2 nest.c -o nest",
    "objcopy --only-keep-debug nest symbols",
    "strip nest",
    ...commands,
  );
  const [{ values }] = record("middle collect (int)$arg1, $stack", join(directory, "nest")).snapshots;
  expect(values["(int)$arg1"]).toBe(41);
  expect(functionsOf(values.$stack).slice(0, 3)).toEqual(["middle", "outer", "main"]);
});

test.each(["gcc -O2 -g1", "clang -O2 -gline-tables-only -fdebug-info-for-profiling"])(
  "%s gives registers and results",
  (command) => {
    const path = compile(NEST, command);
    const { snapshots } = record(["middle", "middle%return"], path);
    expect(snapshots).toMatchObject([
      { file: "nest.c", values: { $arg0: 2, $arg1: 41 } },
      { values: { $retval: 167 } },
    ]);
    expect(record("main collect *(long *)&kept", path).snapshots[0].values).toEqual({ "*(long *)&kept": 0 });
    expect(adviceAt(path, "middle")).toContain("build it with -g");
  },
);

describe("unwind data that is only in .debug_frame", () => {
  const FLAGS = "-O2 -g -fno-asynchronous-unwind-tables";
  const CALLERS = ["inner", "middle", "outer", "main"];

  test.each([
    [[`gcc ${FLAGS} nest.c -o nest`]],
    [[`gcc ${FLAGS} -static-pie -gz nest.c -o nest`]],
    [[`clang ${FLAGS} -no-pie -fuse-ld=lld nest.c -o nest`, "objcopy --only-keep-debug nest nest.debug", "strip nest"]],
  ])("gives stacks and variables: %s", (commands) => {
    const tracepoints = ["getpgid collect $stack", `${lineOf(NEST, "// unwound")} collect spilled`];
    const [first, second] = record(tracepoints, join(build(...commands), "nest")).snapshots;
    expect(functionsOf(first.values.$stack).slice(1, 5)).toEqual(CALLERS);
    expect(first.truncated).toBeUndefined();
    expect(second.values).toEqual({ spilled: 123 });
  });

  test("serves heap", () => {
    const file = newTracePath();
    tracepin(["heap", "-o", file, "--", compile(NEST, `gcc ${FLAGS}`)]);
    expect(tracepin(["report", file]).stdout).toMatch(new RegExp(CALLERS.join("[^]*")));
  });

  test("serves profile, whose waits begin at the call on a new glibc too", () => {
    const file = newTracePath();
    tracepin(["profile", "-o", file, "--", compile(NEST, `gcc ${FLAGS} ${ON_NEW_GLIBC}`)]);
    const stacks = readTrace(file)
      .snapshots.filter((it) => it.values.$preempted === false)
      .map((it) => functionsOf(it.values.$stack));
    expect(stacks.find((it) => it.includes("inner"))?.join(" ")).toMatch(
      /^\w*clock_nanosleep .*usleep inner middle outer main/,
    );
  });
});

test("a frame without a name has its module and offset, in every reader", () => {
  const [full, path] = [compile(NEST, "gcc -O2 -g"), join(scratchDirectory(), "bare")];
  execFileSync("strip", [full, "-o", path]);
  const { file, snapshots } = record("getpgid collect $stack", path);
  const name = snapshots[0].values.$stack[2].function;
  const [, offset] = /^bare\+(0x\w+)$/.exec(name)!;
  expect(execFileSync("addr2line", ["-fe", full, offset], { encoding: "utf8" })).toMatch(/^middle\n/);
  expect(tracepin(["dump", file]).stdout).toContain(name);
  expect(tracepin(["replay", file], { input: "tfind start\nbacktrace\n" }).stdout).toContain(name);
  expect(JSON.stringify(jsonLines(tracepin(["query", "--json", file, "select * from tp1"]).stdout))).toContain(name);
});

test.each([
  ["/lib64/ld-linux-x86-64.so.2", "gcc -O2 -g"],
  [`${NEW_GLIBC}/ld-linux-x86-64.so.2`, `gcc -O2 -g -no-pie ${ON_NEW_GLIBC}`],
  ["/lib/ld-musl-x86_64.so.1", "musl-gcc -O2 -g"],
  ["/lib/ld-musl-x86_64.so.1", "musl-gcc -O2 -g -no-pie"],
])("a program is launched through %s, built by %s", (loader, command) => {
  const { snapshots, stdout, status } = record(
    ["plt:malloc collect $arg0", "outer%return collect $retval"],
    [loader, compile(NEST, command)],
  );
  expect(snapshots.map((it) => it.values)).toEqual([{ $arg0: 41 }, { $retval: 168 }]);
  expect({ stdout, status }).toEqual({ stdout: "168\n", status: 0 });
});

test.each([
  ["/lib64/ld-linux-x86-64.so.2", "gcc -O2 -g"],
  ["/lib/ld-musl-x86_64.so.1", "musl-gcc -O2 -g"],
])("a program that was started through %s is attached to, by its name", async (loader, command) => {
  const name = `loaded-${process.pid}`;
  const path = join(scratchDirectory(), name);
  copyFileSync(compile(NEST, command), path);
  const program = await new Started([loader, "--library-path", "/lib", path, "wait"]).printed("ready");
  const run = await attachTo(name, "plt:malloc collect $arg0");
  program.send();
  await run.ended;
  expect(valuesOf(readTrace(run.file).snapshots, "$arg0")).toEqual([42]);
});
