// Compares the trace of a generated program with the program's own log. A sample of seeds runs by default, and many under
// TRACEPIN_DIFFERENTIAL=full. TRACEPIN_SEEDS=FIRST-LAST runs just those, and keeps what fails under build/generated.

import { execFileSync } from "node:child_process";
import { cpSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../support/compile.js";
import { jsonLines, record, tracepin } from "../support/tracepin.js";
import { build, chooseBuild, type Format, PLAIN_FORMAT, SOURCE } from "./builds.js";
import { GeneratedProgram, Random } from "./program.js";

const CHOSEN = process.env.TRACEPIN_SEEDS;
const [FIRST, LAST = FIRST] = (CHOSEN ?? (process.env.TRACEPIN_DIFFERENTIAL === "full" ? "0-399" : "0-7"))
  .split("-")
  .map(Number);
/** A warning or a missing value excuses a difference, so there must not be many of either. */
const [LEAST_COMPARED, LEAST_READ] = [0.7, 0.7];

type Values = Record<string, unknown>;

interface Expectation {
  readonly location: string;
  /** How a warning names it. */
  readonly subject: RegExp;
  readonly hits: Values[];
}

function expectationsOf(
  { functions, lines }: GeneratedProgram,
  { hasOnlySymbols, lacksVariables }: Format,
  log: string,
): Expectation[] {
  const entries = log.split("\n").map((it) => it.split(" "));
  const logged = (kind: string, number: number) =>
    entries.filter((it) => it[0] === kind && it[1] === `${number}`).map((it) => it.slice(2).map(Number));
  const ofFunctions = functions.flatMap(({ name, logged: parameters, isNeverInlined }, index) => {
    if (hasOnlySymbols && !isNeverInlined) return [];
    const calls = logged("call", index).map((it) => Object.fromEntries(parameters.map((name, at) => [name, it[at]])));
    const returns = logged("return", index).map(([$retval]) => ({ $retval }));
    return [
      { location: name, subject: new RegExp(`\`${name}\``), hits: calls },
      { location: `${name}%return`, subject: new RegExp(`\`${name}(%return)?\``), hits: returns },
    ];
  });
  const ofLines = (hasOnlySymbols ? [] : lines).map((line) => ({
    location: `${SOURCE}:${line}`,
    subject: new RegExp(`${SOURCE}:${line}\\b`),
    hits: logged("line", line).map(([i]) => (i < 0 ? {} : { i })),
  }));
  return [...ofFunctions, ...ofLines].map((it) => (lacksVariables ? { ...it, hits: it.hits.map(() => ({})) } : it));
}

const valueAt = (values: Values, path: string) =>
  path.split(".").reduce<unknown>((value, name) => (value as Values | undefined)?.[name], values) ?? undefined;

const differing = (found: Values, logged: Values) =>
  Object.keys(logged).find((path) => (valueAt(found, path) ?? logged[path]) !== logged[path]);

const totals = { tracepoints: 0, compared: 0, values: 0, read: 0 };

/** A variable at each pass through a location's sites, as GDB reads it. */
function shownByGdb(path: string, location: string, name: string) {
  const sites: { address: string }[] = jsonLines(tracepin(["scope", "--json", path, location]).stdout);
  const anchor = /(\w+) . start_log\n/.exec(execFileSync("nm", [path], { encoding: "utf8" }))![1];
  const settings = [
    `$start_log = 0x${anchor}`,
    `$name = "${name}"`,
    `$sites = "${sites.map((it) => it.address).join(" ")}"`,
  ];
  const script = [...settings.flatMap((it) => ["-ex", `set ${it}`]), "-x", join(import.meta.dirname, "described.py")];
  const output = execFileSync("gdb", ["-nx", "-batch", ...script, path], { encoding: "utf8", stdio: "pipe" });
  return Array.from(output.matchAll(/^described (\S+)/gm), (it) => it[1]);
}

function faultsOf(
  buildForGdb: () => string,
  { location, hits }: Expectation,
  found: Values[],
  isExcused: boolean,
): string[] {
  totals.tracepoints++;
  if (isExcused) return [];
  totals.compared++;
  if (found.length !== hits.length) return [`${location}: ${found.length} hits, and ${hits.length} in the log`];
  const values = hits.flatMap((it, index) => Object.keys(it).map((path) => valueAt(found[index], path)));
  totals.values += values.length;
  totals.read += values.filter((it) => it !== undefined).length;
  const wrong = hits.findIndex((it, index) => differing(found[index], it) !== undefined);
  if (wrong < 0) return [];
  const name = differing(found[wrong], hits[wrong])!;
  // Compilers describe some variables wrongly. No reader can know better, and GDB is then wrong at the same hit. Where
  // several sites share an address, its stops are fewer than the hits.
  const texts = name === "$retval" ? [] : shownByGdb(buildForGdb(), location, name);
  const shown = texts.map(Number);
  // Where GDB cannot find the variable at all, nothing tells whose fault the value is.
  const isUndecided = texts.length > 0 && texts.every((it) => it === "unreadable");
  const isWrongToo = !Number.isNaN(shown[wrong]) && shown[wrong] !== hits[wrong][name];
  if (
    isUndecided ||
    (shown.length === hits.length ? isWrongToo : shown.includes(valueAt(found[wrong], name) as number))
  ) {
    totals.compared--;
    return [];
  }
  return [`${location}: hit ${wrong} has ${JSON.stringify(found[wrong])}, and the log ${JSON.stringify(hits[wrong])}`];
}

const cases = Array.from({ length: LAST - FIRST + 1 }, (_, index) => {
  const [seed, random] = [FIRST + index, new Random(FIRST + index)];
  return { seed, program: new GeneratedProgram(random), how: chooseBuild(seed, random) };
});

test.for(cases.map((it) => [it.seed, it.how.name, it] as const))(
  "the trace of program %i is its log, built by %s",
  ([seed, , { program, how }]) => {
    const path = build(program.source, how);
    const buildForGdb = () => build(program.source, { ...how, format: PLAIN_FORMAT });
    const locations = expectationsOf(program, how.format, "").map((it) => `program!${it.location}`);
    // A line without code and a return that is inlined everywhere are errors, which --pending turns into no sites.
    const run = record(locations, path, ["--pending"]);
    expect(run.status).toBe(0);
    const warnings = run.stderr.split("\n").filter((it) => it.includes("warning"));
    const faults = expectationsOf(program, how.format, run.stdout).flatMap((expectation, index) => {
      const found = run.snapshots.filter((it) => it.tracepoint === index + 1).map((it) => it.values);
      const isRefused = run.info.tracepoints[index].sites.length === 0;
      return faultsOf(
        buildForGdb,
        expectation,
        found,
        isRefused || warnings.some((it) => expectation.subject.test(it)),
      );
    });
    if (CHOSEN && faults.length > 0) cpSync(dirname(path), join(ROOT, `build/generated/${seed}`), { recursive: true });
    expect(faults).toEqual([]);
  },
);

// A few chosen seeds are no fair sample.
test.skipIf(CHOSEN)("most tracepoints were compared, and most values were read", () => {
  expect(totals.compared / totals.tracepoints).toBeGreaterThan(LEAST_COMPARED);
  expect(totals.read / totals.values).toBeGreaterThan(LEAST_READ);
});
