// GDB and tracepin look at one and the same hit. tracepin places its jump first, and GDB then puts a breakpoint on that
// jump: GDB sees the thread just before the trampoline does.

import { join } from "node:path";
import { inspect } from "node:util";
import fc from "fast-check";
import { expect } from "vitest";
import { describeSites } from "../../../host/compile/describe-sites.js";
import { openTrace, type Snapshot } from "../../../host/index.js";
import { hex, liveAddress, type LiveAddress } from "../../../host/model/address.js";
import { Program } from "../../../host/symbols/program.js";
import { ProcessMemory } from "../../../host/system/process-memory.js";
import { compile } from "../../support/compile.js";
import { attachTo, Started } from "../../support/tracepin.js";
import { Gdb } from "../support/gdb.js";
import type { Shown } from "./agreement.js";

export interface Subject {
  readonly command: readonly string[];
  readonly module?: string;
  /** The source files whose lines are sampled. */
  readonly files: readonly string[];
}

export interface Hit {
  readonly shown: readonly Shown[];
  readonly snapshot: Snapshot;
}

const SEED = 4;
const JUMP = { opcode: 0xe9, size: 5 };
const ONLY_THE_FIRST = "every 1000000000";

/** Statements past their function's prologue, in which GDB shows slots that are not filled yet. */
function chooseSites(program: Program, { files, module }: Subject, count: number): LiveAddress[] {
  const sites = files.flatMap((file) => program.resolve({ kind: "everyLine", file, module }));
  const shuffle = fc.shuffledSubarray(sites, { minLength: sites.length });
  const chosen: LiveAddress[] = [];
  for (const site of fc.sample(shuffle, { seed: SEED, numRuns: 1 })[0]) {
    const address = program.image.live(site.module, site.address);
    if (site.address === site.functionEntry() || chosen.includes(address)) continue;
    const [survey] = describeSites(program, { kind: "address", address });
    if (survey.method === "jump" && survey.variables.length > 0) chosen.push(address);
    if (chosen.length === count) break;
  }
  return chosen;
}

/**
 * In an inlined function, GDB 13 works out an entry value from the registers of the wrong frame. In python3.11 it
 * shows the `value` of `_PyObjectDict_SetItem` as equal to `key`, and rightly one frame up.
 */
function misreadByGdb(program: Program, address: LiveAddress): string[] {
  if (program.positionsAt(address).length < 2) return [];
  const { parameters, locals } = program.resolve({ kind: "address", address })[0].scope();
  return [...parameters, ...locals]
    .filter((it) => inspect(it.place, { depth: null }).includes("atEntry"))
    .map((it) => it.name);
}

/** A patch may begin before its site, and a breakpoint in the middle of it would wreck the program. */
function beginsPatch(program: Program, memory: ProcessMemory, address: LiveAddress): boolean {
  const bytes = memory.read(address, JUMP.size);
  return bytes[0] === JUMP.opcode && !program.moduleAt(liveAddress(address + BigInt(JUMP.size + bytes.readInt32LE(1))));
}

function watchWithGdb(target: Started, addresses: readonly LiveAddress[], exit: LiveAddress): Map<string, Shown[]> {
  const gdb = new Gdb([]);
  try {
    gdb.execute(`source ${join(import.meta.dirname, "shown_by_gdb.py")}`);
    gdb.execute(`attach ${target.pid}`);
    gdb.execute("handle SIGSEGV SIGBUS nostop noprint pass");
    // The agent's threads run libc too, and their hits are not the program's.
    for (const address of addresses) gdb.execute(`tbreak *${hex(address)} thread 1`);
    // GDB 13 loses track of a process that exits with several threads, so it leaves just before.
    gdb.execute(`tbreak *${hex(exit)}`);
    target.send();
    const waiting = new Set(addresses.map(hex));
    const seen = new Map<string, Shown[]>();
    for (let command = "continue"; ;) {
      gdb.execute(command);
      const pc = gdb.ask<string>("pc");
      if (pc === hex(exit)) return seen;
      const isOwn = waiting.delete(pc);
      const shown = isOwn ? gdb.ask<Shown[] | null>("shown") : null;
      if (shown) seen.set(pc, shown);
      command = isOwn ? "continue" : "signal SIGTRAP";
    }
  } finally {
    gdb.close();
  }
}

/** The first hit of each of up to `count` sites, as both tools saw it. Sites that the program never comes to give none. */
export async function sameHits(subject: Subject, count: number): Promise<Hit[]> {
  const gate = compile("debuginfo/gate.c", "gcc -shared -fPIC", "gate.so");
  const target = new Started([...subject.command], { env: { LD_PRELOAD: gate, PYTHONHASHSEED: "0", LANG: "C.UTF-8" } });
  await target.printed("at the gate");
  const program = Program.ofProcess(target.pid);
  const addresses = chooseSites(program, subject, count);
  const run = await attachTo(
    target.pid,
    addresses.map((it) => `*${hex(it)} collect $args, $locals ${ONLY_THE_FIRST}`),
  );
  const memory = new ProcessMemory(target.pid, "r");
  const watched = addresses.filter((it) => beginsPatch(program, memory, it));
  const exit = program.image.exported("exit");
  const misread = new Map(watched.map((it) => [hex(it), misreadByGdb(program, it)]));
  memory.close();
  program.close();
  const seen = watchWithGdb(target, watched, exit);
  expect((await target.ended).status).toBe(0);
  expect((await run.ended).status).toBe(0);
  const trace = openTrace(run.file);
  const snapshots = new Map(Array.from(trace.snapshots(), (it) => [it.pc, it]));
  trace.close();
  expect([...seen.keys()].filter((it) => !snapshots.has(it))).toEqual([]);
  return Array.from(seen, ([pc, shown]) => ({
    shown: shown.filter(([[name]]) => !misread.get(pc)!.includes(name)),
    snapshot: snapshots.get(pc)!,
  }));
}
