// GDB and tracepin look at one and the same hit. tracepin places its patch first, and GDB then puts a breakpoint on a
// jump, or is the first to hear of a trap: GDB sees the thread just before the trampoline does.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { openTrace, type Snapshot } from "../../../host/index.js";
import { hex, type LiveAddress } from "../../../host/model/address.js";
import { Program } from "../../../host/symbols/program.js";
import { ProcessMemory } from "../../../host/system/process-memory.js";
import { compile } from "../../support/compile.js";
import { attachTo, Started } from "../../support/tracepin.js";
import { Gdb } from "../support/gdb.js";
import type { Shown } from "./agreement.js";
import { type Sample, type SampledSite, sampleSites } from "./sample.js";

export interface Subject extends Sample {
  readonly command: readonly string[];
  /** A library that must be there when the sites are chosen, or that stands in for the system's. */
  readonly preload?: string;
}

/** What `shown_by_gdb.py` finds at a hit. */
export interface Seen {
  readonly thread: number;
  readonly shown: readonly Shown[];
  /** By variable: what `info address` says. */
  readonly locations: Readonly<Record<string, string>>;
}

export interface Hit extends Seen {
  readonly site: SampledSite;
  readonly isTrap: boolean;
  readonly snapshot: Snapshot;
}

const JUMP = { opcode: 0xe9, size: 5 };
const SHORT_JUMP = { opcode: 0xeb, size: 2, reach: 128 };
const INT3 = 0xcc;
/** GDB stops at each hit of a trap that stays, and libjvm makes millions. */
const MOST_TRAP_STOPS = 4000;
const ONLY_THE_FIRST = "every 1000000000";

/** The executable memory of a process that no file stands behind. */
function generatedCode(pid: number): [start: bigint, end: bigint][] {
  const lines = readFileSync(`/proc/${pid}/maps`, "utf8").matchAll(/^(\w+)-(\w+) ..x. \w+ \S+ \d+ *(\/(?!memfd:))?/gm);
  return Array.from(lines).flatMap(([, start, end, path]) =>
    path ? [] : [[BigInt(`0x${start}`), BigInt(`0x${end}`)]],
  );
}

/** A patch may begin before its site, and a breakpoint in the middle of it would wreck the program. */
function beginsJump(trampolines: [bigint, bigint][], memory: ProcessMemory, address: LiveAddress): boolean {
  const bytes = memory.read(address, JUMP.size);
  const target = address + BigInt(JUMP.size + bytes.readInt32LE(1));
  return bytes[0] === JUMP.opcode && trampolines.some(([start, end]) => start <= target && target < end);
}

/** Where a site has been moved to make room, the jump at its address is that of a neighbour, who comes by a short jump. */
function isTargetOfShortJump(memory: ProcessMemory, address: LiveAddress): boolean {
  const { opcode, size, reach } = SHORT_JUMP;
  const bytes = memory.read(address - BigInt(reach + size), 2 * (reach + size));
  return bytes.subarray(0, -1).some((byte, at) => byte === opcode && at + bytes.readInt8(at + 1) === reach);
}

/** Addresses, in hex. */
interface Watched {
  readonly jumps: readonly string[];
  /** With the byte that each trap replaced. */
  readonly traps: ReadonlyMap<string, number>;
  readonly entries: ReadonlySet<string>;
  readonly exit: string;
}

function watchWithGdb(target: Started, { jumps, traps, entries, exit }: Watched): Map<string, Seen> {
  const gdb = new Gdb([]);
  try {
    gdb.execute(`source ${join(import.meta.dirname, "shown_by_gdb.py")}`);
    gdb.execute(`attach ${target.pid}`);
    gdb.execute("handle SIGSEGV SIGBUS nostop noprint pass");
    for (const address of jumps) gdb.execute(`tbreak *${address}`);
    // GDB 13 loses track of a process that exits with several threads, so it leaves just before.
    gdb.execute(`tbreak *${exit}`);
    target.send();
    let trapStops = 0;
    const waiting = new Set(jumps);
    const seen = new Map<string, Seen>();
    for (let command = "continue"; ;) {
      gdb.execute(command);
      const pc = gdb.ask<string>("pc");
      if (pc === exit) return seen;
      const isJump = waiting.delete(pc);
      const site = isJump ? pc : hex(BigInt(pc) - 1n);
      if (!isJump && ++trapStops > MOST_TRAP_STOPS) {
        // The thread comes to the trap again once GDB has left.
        gdb.execute(`with language c -- set $pc = ${site}`);
        return seen;
      }
      let found: Seen | null = null;
      if (isJump) found = gdb.ask("seen", entries.has(site));
      else if (traps.has(site) && !seen.has(site)) found = gdb.ask("seen_at_trap", entries.has(site), traps.get(site));
      if (found && !seen.has(site)) seen.set(site, found);
      command = isJump ? "continue" : "signal SIGTRAP";
    }
  } finally {
    gdb.close();
  }
}

/** The first hit of each of up to `count` sites, as both tools saw it. Sites that the program never comes to give none. */
export async function sameHits(subject: Subject, count: number, method: "auto" | "trap"): Promise<Hit[]> {
  const gate = compile("debuginfo/gate.c", "gcc -shared -fPIC", "gate.so");
  const env = { LD_PRELOAD: `${gate} ${subject.preload ?? ""}`, PYTHONHASHSEED: "0", LANG: "C.UTF-8" };
  const target = new Started([...subject.command], { env });
  await target.printed("at the gate");
  const program = Program.ofProcess(target.pid);
  const sites = sampleSites(program, subject, count);
  const memory = new ProcessMemory(target.pid, "r");
  const firstByte = ({ address }: SampledSite) => memory.read(address, 1)[0];
  const originals = new Map(sites.map((it) => [it, firstByte(it)]));
  const tracepoints = sites.map((it) => `${it.location} collect $args, $locals ${ONLY_THE_FIRST}`);
  const run = await attachTo(target.pid, tracepoints, ["--method", method]);
  const trampolines = generatedCode(target.pid);
  const isLent = (address: LiveAddress) =>
    beginsJump(trampolines, memory, address - BigInt(JUMP.size)) && isTargetOfShortJump(memory, address);
  const jumps = sites
    .filter(({ address }) => beginsJump(trampolines, memory, address) && !isLent(address))
    .map((it) => hex(it.address));
  const traps = new Map(
    sites.filter((it) => firstByte(it) === INT3).map((it) => [hex(it.address), originals.get(it)!]),
  );
  const exit = hex(program.image.exported("exit"));
  memory.close();
  program.close();
  const entries = new Set(sites.filter((it) => it.kind === "entry").map((it) => hex(it.address)));
  const seen = watchWithGdb(target, { jumps, traps, entries, exit });
  expect((await target.ended).status).toBe(0);
  expect((await run.ended).status).toBe(0);
  const trace = openTrace(run.file);
  const snapshots = new Map(Array.from(trace.snapshots(), (it) => [it.pc, it] as const).reverse());
  trace.close();
  expect([...seen.keys()].filter((it) => !snapshots.has(it))).toEqual([]);
  return sites.flatMap((site) => {
    const pc = hex(site.address);
    const [found, snapshot] = [seen.get(pc), snapshots.get(pc)!];
    // Another thread may overtake the one that GDB has stopped.
    return found && found.thread === snapshot.tid ? { ...found, site, isTrap: traps.has(pc), snapshot } : [];
  });
}
