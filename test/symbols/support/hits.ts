import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { onTestFinished } from "vitest";
import { usePrinters } from "../../../host/compile/printers/printers.js";
import { fileAddress, type FileAddress, hex, type Range } from "../../../host/model/address.js";
import type { CodeImage } from "../../../host/model/code-image.js";
import { TracepinError } from "../../../host/model/error.js";
import type { Location } from "../../../host/model/location.js";
import { relocate } from "../../../host/model/relocation.js";
import type { Scope, Value } from "../../../host/model/value.js";
import { Program, type ProgramOptions } from "../../../host/symbols/program.js";
import type { Site } from "../../../host/symbols/site.js";
import { ProcessMemory } from "../../../host/system/process-memory.js";
import { PROGRAMS } from "../../support/compile.js";
import { Gdb, type Registers } from "./gdb.js";
import { Missing, StoppedThread } from "./stopped-thread.js";

// A developer's own setting must not send these tests to a server.
delete process.env.DEBUGINFOD_URLS;

export function named(name: string, module?: string): Location {
  return { kind: "function", name, module };
}

/** The line of a source under test/programs that holds `text`. */
export function lineWith(source: string, text: string): Location & { kind: "line" } {
  const index = readFileSync(join(PROGRAMS, source), "utf8")
    .split("\n")
    .findIndex((it) => it.includes(text));
  if (index < 0) throw new Error(`${source} has no line with ${text}`);
  return { kind: "line", file: basename(source), line: index + 1 };
}

/** Closed when the test ends. */
export function open(target: string | number, options?: ProgramOptions): Program {
  const program = typeof target === "string" ? Program.ofFile(target, options) : Program.ofProcess(target, options);
  onTestFinished(() => program.close());
  return program;
}

/** The message and hints of the error that `action` must end in. */
export function refusal(action: () => unknown): string {
  try {
    action();
  } catch (error) {
    if (error instanceof TracepinError) return [error.message, ...error.hints].join("\n");
    throw error;
  }
  throw new Error("nothing was refused");
}

export interface Request {
  readonly at: Location | ((program: Program) => Location);
  /** By default the parameters. */
  readonly read?: (scope: Scope) => Record<string, Value | undefined>;
}

export function variables(scope: Scope): Record<string, Value> {
  return Object.fromEntries([...scope.parameters, ...scope.locals.toReversed()].map((it) => [it.name, it]));
}

const parameters = (scope: Scope) => Object.fromEntries(scope.parameters.map((it) => [it.name, it]));

/** Runs a program under GDB from the function `from` on, and gives each request's values at each of its hits. */
export function hitsOf<Key extends string>(
  command: string[],
  requests: Record<Key, Request | Location>,
  from = "main",
) {
  const gdb = new Gdb(command);
  try {
    gdb.runTo(from);
    const program = Program.ofProcess(gdb.pid);
    usePrinters(program);
    const memory = new ProcessMemory(gdb.pid, "r");
    const hits = {} as Record<Key, Record<string, unknown>[]>;
    const stops = (Object.keys(requests) as Key[]).flatMap((key) => {
      const given: Request | Location = requests[key];
      const { at, read = parameters }: Request = "at" in given ? given : { at: given };
      hits[key] = [];
      return program
        .resolve(typeof at === "function" ? at(program) : at)
        .map((site) => ({ key, site, values: relocate(read(site.scope()), program.image.loaded) }));
    });
    const live = (site: Site, address = site.address) => address + program.image.biasOf(site.module);
    const addresses = stops.flatMap(({ site }) => [live(site), live(site, site.functionEntry())]);
    for (const address of new Set(addresses)) gdb.execute(`break *${hex(address)}`);
    const latest = new Map<bigint, Registers>();
    for (let registers; (registers = gdb.resume());) {
      latest.set(registers.rip, registers);
      for (const { key, site, values } of stops) {
        if (live(site) !== registers.rip) continue;
        const thread = new StoppedThread(memory, registers, latest.get(live(site, site.functionEntry())));
        hits[key].push(Object.fromEntries(Object.entries(values).map(([name, it]) => [name, it && thread.show(it)])));
      }
    }
    memory.close();
    program.close();
    return hits;
  } finally {
    gdb.close();
  }
}

/** `expected`, with the gaps that `found` has. */
export function withGapsOf(found: unknown, expected: unknown): unknown {
  if (found instanceof Missing) return found;
  if (typeof expected !== "object") return expected;
  const parts = found as Record<string, unknown>;
  return Object.fromEntries(Object.entries(expected!).map(([name, it]) => [name, withGapsOf(parts[name], it)]));
}

/** The values at each instruction of a function, each time that it runs. */
export function hitsAtEveryInstruction(path: string, name: string, from?: string) {
  const command = ["-nx", "-batch", "-iex", "set auto-load off", "-ex", `disassemble '${name}'`, path];
  const offsets = Array.from(execFileSync("gdb", command, { encoding: "utf8" }).matchAll(/<\+(\d+)>:/g), (it) => it[1]);
  const requests = offsets.map((it) => [it, { kind: "offset", name, offset: BigInt(it) }] as const);
  const hits = Object.values(hitsOf([path], Object.fromEntries(requests), from)).flat();
  return { hits, instructions: offsets.length };
}

export function functionsOf({ functions: { starts, ends } }: CodeImage): Range<FileAddress>[] {
  return Array.from(starts, (start, index) => ({ start: fileAddress(start), end: fileAddress(ends[index]!) }));
}
