// A seeded sample runs by default. TRACEPIN_DIFFERENTIAL=full runs the whole, and lists what was not read.

import { execFileSync } from "node:child_process";
import { realpathSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { groupBy } from "../../../host/model/memo.js";
import { compile, PROGRAMS, ROOT } from "../../support/compile.js";
import { LUA, PYTHON, PYTHON_MODULE } from "../../support/installed.js";
import { judge, type Verdict } from "./agreement.js";
import { type Hit, sameHits, type Subject } from "./same-hit.js";

const IS_FULL = process.env.TRACEPIN_DIFFERENTIAL === "full";
const [SITES_TRIED, LEAST_SITES] = IS_FULL ? [1200, 500] : [100, 60];
/** In the quick sample, one variable of a large function can be half a percent. */
const LEAST_READ = IS_FULL ? 0.995 : 0.99;
const TIMEOUT_MS = IS_FULL ? 900_000 : 120_000;

const IN_LUA = [LUA, join(PROGRAMS, "debuginfo/workload.lua")];
const sources = (suffix: string, names: string) => names.split(" ").map((it) => `${it}.${suffix}`);
const inC = (names: string) => sources("c", names);

const INSTALLED: Record<string, Subject> = {
  python: {
    command: [PYTHON, "-S", join(PROGRAMS, "debuginfo/workload.py")],
    module: PYTHON_MODULE,
    files: inC(
      IS_FULL ? "dictobject listobject floatobject compile symtable marshal dtoa gcmodule" : "symtable marshal",
    ),
  },
  lua: { command: IN_LUA, module: "lua5.4", files: inC("lapi lcode ldo lgc llex lobject lparser lstrlib ltable lvm") },
  libc: {
    command: IN_LUA,
    module: "libc.so.6",
    files: inC("malloc vfprintf-internal printf_fp strtod_l strftime_l fileops genops"),
  },
};

/** These take minutes, so the quick sample has none. */
const LARGE: Record<string, () => Subject> = {
  libjvm() {
    const home = join(realpathSync("/usr/bin/java"), "../..");
    return {
      command: [join(home, "bin/java"), "-Xint", "-Xshare:off", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-version"],
      preload: join(home, "lib/server/libjvm.so"),
      module: "libjvm.so",
      files: sources("cpp", "classFileParser linkResolver klassVtable rewriter symbolTable constantPool signature"),
    };
  },
  "libstdc++": () => ({
    command: [compile("debuginfo/streams.cpp", "g++ -std=c++17 -O1")],
    preload: "/usr/lib/x86_64-linux-gnu/debug/libstdc++.so.6",
    module: "libstdc++.so.6",
    files: [
      ...sources("cc", "tree fs_path fs_dir memory_resource"),
      ...sources("tcc", "locale_facets fstream sstream"),
    ],
  }),
  "a Rust program with dependencies"() {
    const target = join(ROOT, "build/cargo");
    const cwd = join(PROGRAMS, "debuginfo/inventory");
    execFileSync("cargo", ["build", "--quiet", "--locked", "--release", "--target-dir", target], { cwd });
    const files = sources("rs", "main de read ser parse nfa pikevm inner raw");
    return { command: [join(target, "release/inventory")], module: "inventory", files };
  },
};

/** A source, a compiler, and whether the quick sample has it. */
const BUILT = ["0", "2"].flatMap((level): [string, string, boolean][] => [
  ["arguments.c", `gcc -g -O${level}`, false],
  ["arguments.c", `clang -g -O${level}`, level === "0"],
  ["copies.c", `gcc -g -O${level}`, level === "2"],
  ["copies.c", `clang -g -O${level}`, false],
  ["classes.cpp", `g++ -g -O${level}`, false],
  ["classes.cpp", `clang++ -std=c++17 -g -O${level}`, false],
  ["shapes.rs", `rustc -g -A dead_code -C opt-level=${level}`, level === "2"],
]);

function built(source: string, command: string): Subject {
  const path = compile(`debuginfo/${source}`, command);
  // What is inlined from a standard library gives optimised code more variety than the fixture has.
  return { command: [path], module: basename(path), files: [source.endsWith(".cpp") ? "*" : source] };
}

const PROGRAMS_COMPARED: [string, () => Subject][] = [
  ...Object.entries(INSTALLED).map(([name, subject]): [string, () => Subject] => [name, () => subject]),
  ...(IS_FULL ? Object.entries(LARGE) : []),
  ...BUILT.filter(([, , isQuick]) => IS_FULL || isQuick).map(([source, command]): [string, () => Subject] => [
    `${source} by ${command}`,
    () => built(source, command),
  ]),
];

/** Few sites need a trap, so some programs are run again with nothing else. */
const WITH_TRAPS = IS_FULL ? ["lua", ...Object.keys(LARGE)] : ["lua"];

const SUBJECTS = PROGRAMS_COMPARED.flatMap(([name, subject]): [string, () => Promise<Hit[]>][] => [
  [name, () => sameHits(subject(), SITES_TRIED, "auto")],
  ...(WITH_TRAPS.includes(name)
    ? [[`${name}, by traps`, () => sameHits(subject(), SITES_TRIED, "trap")] as [string, () => Promise<Hit[]>]]
    : []),
]);

/** A subject is run once, by whichever test needs it first. */
const comparisons = new Map<string, Hit[]>();

async function hitsOf(name: string, run: () => Promise<Hit[]>) {
  if (!comparisons.has(name)) comparisons.set(name, await run());
  return comparisons.get(name)!;
}

const verdictsOn = (hits: Hit[]) => hits.flatMap((hit) => hit.shown.map((it) => judge(hit, it)));

const details = (verdicts: Verdict[], kind: string) =>
  verdicts.flatMap((it) => ("detail" in it && it.kind === kind ? it.detail : []));

function figures(hits: Hit[], verdicts: Verdict[]): string[] {
  const sites = (holds: (hit: Hit) => boolean) => hits.filter(holds).length;
  const kinds = `${sites((it) => it.site.kind === "entry")} entries, ${sites((it) => it.site.kind === "line")} lines`;
  const counts = ["different", "unread"].map((kind) => `${details(verdicts, kind).length} ${kind}`).join(", ");
  const excused = groupBy(details(verdicts, "excused"), (it) => it);
  return [
    `${hits.length} sites (${kinds}, ${sites((it) => it.isTrap)} traps), ${verdicts.length} scalars, ${counts}`,
    ...Array.from(excused, ([excuse, cases]) => `${cases.length} excused: ${excuse}`),
  ];
}

test.each(SUBJECTS)(
  "no value differs from GDB's in %s",
  async (name, run) => {
    const hits = await hitsOf(name, run);
    const verdicts = verdictsOn(hits);
    if (IS_FULL) console.log([name, ...figures(hits, verdicts), ...details(verdicts, "unread")].join("\n  "));
    expect(verdicts.length).toBeGreaterThan(0);
    expect(details(verdicts, "different")).toEqual([]);
  },
  TIMEOUT_MS,
);

test("nearly all that GDB shows is read", { timeout: SUBJECTS.length * TIMEOUT_MS }, async () => {
  const hits: Hit[] = [];
  for (const [name, run] of SUBJECTS) hits.push(...(await hitsOf(name, run)));
  const verdicts = verdictsOn(hits);
  console.log(figures(hits, verdicts).join("\n  "));
  const shown = verdicts.length - details(verdicts, "excused").length;
  expect(hits.length).toBeGreaterThanOrEqual(LEAST_SITES);
  expect(1 - details(verdicts, "unread").length / shown).toBeGreaterThanOrEqual(LEAST_READ);
});
