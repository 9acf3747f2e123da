// A seeded sample runs by default. TRACEPIN_DIFFERENTIAL=full runs the whole, and lists what was not read.

import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { compile, PROGRAMS } from "../../support/compile.js";
import { LUA, PYTHON, PYTHON_MODULE } from "../../support/installed.js";
import { judge, type Verdict } from "./agreement.js";
import { sameHits, type Subject } from "./same-hit.js";

const IS_FULL = process.env.TRACEPIN_DIFFERENTIAL === "full";
const [SITES_TRIED, LEAST_SITES] = IS_FULL ? [1200, 500] : [100, 60];
const LEAST_READ = 0.99;
const TIMEOUT_MS = IS_FULL ? 900_000 : 120_000;

const IN_LUA = [LUA, join(PROGRAMS, "debuginfo/workload.lua")];
const inC = (names: string) => names.split(" ").map((it) => `${it}.c`);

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

const SUBJECTS: [string, () => Subject][] = [
  ...Object.entries(INSTALLED).map(([name, subject]): [string, () => Subject] => [name, () => subject]),
  ...BUILT.filter(([, , isQuick]) => IS_FULL || isQuick).map(([source, command]): [string, () => Subject] => [
    `${source} by ${command}`,
    () => built(source, command),
  ]),
];

/** A subject is run once, by whichever test needs it first. */
const comparisons = new Map<string, { sites: number; verdicts: Verdict[] }>();

async function compare(name: string, subject: () => Subject) {
  if (!comparisons.has(name)) {
    const hits = await sameHits(subject(), SITES_TRIED);
    const verdicts = hits.flatMap(({ shown, snapshot }) => shown.map((it) => judge(snapshot, it)));
    comparisons.set(name, { sites: hits.length, verdicts });
  }
  return comparisons.get(name)!;
}

const details = (verdicts: Verdict[], kind: string) =>
  verdicts.flatMap((it) => ("detail" in it && it.kind === kind ? it.detail : []));

test.each(SUBJECTS)(
  "no value differs from GDB's in %s",
  async (name, subject) => {
    const { sites, verdicts } = await compare(name, subject);
    const unread = details(verdicts, "unread");
    const figures = `${name}: ${sites} sites, ${verdicts.length} scalars, ${unread.length} not read`;
    if (IS_FULL) console.log([figures, ...unread].join("\n  "));
    expect(verdicts.length).toBeGreaterThan(0);
    expect(details(verdicts, "different")).toEqual([]);
  },
  TIMEOUT_MS,
);

test("nearly all that GDB shows is read", { timeout: SUBJECTS.length * TIMEOUT_MS }, async () => {
  let [sites, shown, read] = [0, 0, 0];
  for (const [name, subject] of SUBJECTS) {
    const comparison = await compare(name, subject);
    sites += comparison.sites;
    shown += comparison.verdicts.length;
    read += comparison.verdicts.length - details(comparison.verdicts, "unread").length;
  }
  console.log(
    `${sites} sites: ${read} of the ${shown} scalars that GDB shows were read (${((100 * read) / shown).toFixed(2)}%)`,
  );
  expect(sites).toBeGreaterThanOrEqual(LEAST_SITES);
  expect(read / shown).toBeGreaterThanOrEqual(LEAST_READ);
});
