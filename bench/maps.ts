// What it costs to collect a map of ten strings in each language, beside a debugger that prints it at a breakpoint.

import { execFileSync, spawnSync } from "node:child_process";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { openTrace } from "tracepin";
import { DELVE, debuggerEnvironment, GO_ENVIRONMENT } from "./go-tools.js";
import { judge, median, nanosecondsIn, ROOT, ROUNDS, SCRATCH, tracepin } from "./measure.js";
import { FLOOR, measurePeer } from "./peers.js";

const CALLS = 2e6;
const DEBUGGER_CALLS = 200;
const ENTRIES = 10;
const MOST_FLOORS = 30;
const DEBUGGER_SHARE = 1 / 100;
/** The debugger's output has this once for each call. */
const ONE_VALUE = /the value of header 7/g;

const source = (name: string): string => join(ROOT, "bench/maps", name);

function written(name: string, lines: readonly string[]): string {
  writeFileSync(join(SCRATCH, name), lines.join("\n") + "\n");
  return join(SCRATCH, name);
}

function inGdb(command: string, at: string, shown: string): (program: string) => string[] {
  const script = [`break ${at}`, "commands", "silent", `print ${shown}`, "continue", "end", `run ${DEBUGGER_CALLS}`];
  return (program) => [
    command,
    "-nx",
    "-batch",
    "-iex",
    "set debuginfod enabled off",
    "-x",
    written("map.gdb", script),
    program,
  ];
}

const LANGUAGES = [
  {
    name: "C++",
    build: ["g++", "-O2", "-g", source("map.cc"), "-o"],
    at: "handle",
    peer: inGdb("gdb", "handle", "headers"),
  },
  {
    name: "Rust",
    build: ["rustc", "-O", "-g", "--edition=2021", source("map.rs"), "-o"],
    at: "handle",
    // At the function's name, GDB would stop in the inlined call that opens it.
    peer: inGdb("rust-gdb", "map.rs:9", "*headers"),
  },
  {
    name: "Go",
    build: ["go", "build", "-C", source(""), "-o"],
    after: "map.go",
    at: "main.handle",
    peer: (program: string): string[] => {
      const script = written("map.dlv", ["trace shown main.handle", "on shown print headers", "continue", "exit"]);
      const flags = ["--check-go-version=false", "--allow-non-terminal-interactive", "--init", script];
      return [DELVE, "exec", ...flags, program, "--", String(DEBUGGER_CALLS)];
    },
  },
];

function measure(program: string, at: string): number {
  const file = join(SCRATCH, "maps.tpin");
  rmSync(file, { force: true });
  const { stderr } = tracepin(
    "record",
    "-o",
    file,
    "--on-full",
    "wait",
    "-e",
    `${at} collect headers`,
    "--",
    program,
    String(CALLS),
  );
  const trace = openTrace(file);
  const [last] = trace.snapshots({ from: CALLS - 1 });
  trace.close();
  if (Object.keys(last?.values.headers ?? {}).length !== ENTRIES)
    throw new Error(`snapshots or entries were lost:\n${stderr}`);
  return nanosecondsIn(stderr);
}

function measureDebugger([command, ...flags]: readonly string[]): number {
  const { stdout, stderr } = spawnSync(command!, flags, { encoding: "utf8", env: debuggerEnvironment(), cwd: SCRATCH });
  if (((stdout + stderr).match(ONE_VALUE)?.length ?? 0) < DEBUGGER_CALLS)
    throw new Error(`${command} did not print the map:\n${stdout}${stderr}`);
  return nanosecondsIn(stderr);
}

export function benchmarkMaps(): void {
  for (const { name, build, after = [], at, peer } of LANGUAGES) {
    const program = join(SCRATCH, `map-${name}`);
    execFileSync(build[0]!, [...build.slice(1), program].concat(after), { env: GO_ENVIRONMENT });
    const rounds = Array.from({ length: ROUNDS }, () => ({
      floor: Number(measurePeer(FLOOR)),
      cost: measure(program, at),
    }));
    const [floor, cost] = [median(rounds.map((it) => it.floor)), median(rounds.map((it) => it.cost))];
    const debuggers = measureDebugger(peer(program));
    const inFloors = `${cost.toFixed(0)} ns against ${floor.toFixed(1)}: ${(cost / floor).toFixed(1)}`;
    judge(`a map of ten strings in ${name}, at most ${MOST_FLOORS} floors`, inFloors, cost <= MOST_FLOORS * floor);
    const share = `${debuggers.toFixed(0)} ns: ${(cost / debuggers).toPrecision(2)}`;
    judge(`the same, under ${DEBUGGER_SHARE} of a debugger printing it`, share, cost < DEBUGGER_SHARE * debuggers);
  }
}
