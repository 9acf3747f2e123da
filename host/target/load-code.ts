// Turns a blueprint into trampolines and tables in the process's memory. Nothing leads to them yet.

import { MODULE, NATIVE, PATCH, SETTINGS, TRAP } from "../generated/layout.js";
import { advance, type LiveAddress, PAGE_SIZE, type Range, roundUp, toLive, fileAddress } from "../model/address.js";
import { WORD } from "../model/record-layout.js";
import { type Term, TermNumbering } from "../model/term.js";
import { PROT } from "../system/libc.js";
import { type Mapping, readMappings } from "../system/maps.js";
import { readCpuFlags } from "../system/proc.js";
import { endOf } from "../x86/decode.js";
import type { Surroundings } from "../x86/hit-frame.js";
import { emitEntryValues, emitGuardedCall, emitHit } from "../x86/hooks.js";
import { type Hook, type LinkedTrampolines, type Patch, Trampolines } from "../x86/trampolines.js";
import { placesNear } from "./address-space.js";
import type { Agent } from "./agent.js";
import type { Blueprint } from "./blueprint.js";
import { errors } from "./errors.js";
import type { OnFull } from "./options.js";
import { mappingAt } from "./ptrace/signal-frames.js";
import type { SharedBuffer } from "./shared-buffer.js";
import type { ModulePlan } from "./site-planner.js";
import { packStruct } from "./struct.js";

export interface LoadedCode extends Pick<LinkedTrampolines, "traps" | "movesIn" | "movesOut"> {
  /** The runtime and the trampolines. */
  readonly ranges: readonly Range<LiveAddress>[];
}

export interface Loading {
  readonly agent: Agent;
  readonly blueprint: Blueprint;
  readonly buffer: SharedBuffer;
  /** Where the process has the buffer. */
  readonly bufferAddress: LiveAddress;
  readonly onFull: OnFull;
}

const ON_FULL = { drop: NATIVE.ON_FULL_DROP, wait: NATIVE.ON_FULL_WAIT, stop: NATIVE.ON_FULL_STOP };
const GUARD = { none: NATIVE.GUARD_NONE, faults: NATIVE.GUARD_FAULTS, traps: NATIVE.GUARD_TRAPS };

const byAddress = (a: { address: bigint }, b: { address: bigint }): number => Number(a.address - b.address);

function surroundingsOf({ agent: { runtime }, blueprint, buffer, bufferAddress }: Loading): Surroundings {
  return {
    addressOf: (symbol) => runtime.addressOf(symbol),
    tidOffset: runtime.tidOffset,
    countersOf: (tracepoint) => advance(bufferAddress, buffer.countersOf(tracepoint)),
    stateVariable: (name) =>
      advance(bufferAddress, buffer.layout.stateVariables + WORD * blueprint.stateVariables.indexOf(name)),
    cpuFlags: readCpuFlags(),
  };
}

/** Numbers each register that a function's entry keeps, across all modules. */
class EntrySlots {
  readonly #numbering = new TermNumbering();
  readonly #slots = new Map<string, number>();

  of(entry: LiveAddress, value: Term): number {
    const key = `${entry} ${this.#numbering.of(value)}`;
    if (!this.#slots.has(key)) this.#slots.set(key, this.#slots.size + 1);
    return this.#slots.get(key)!;
  }
}

function hooksOf(plan: ModulePlan, blueprint: Blueprint, surroundings: Surroundings, slots: EntrySlots): Hook[] {
  const live = (address: number | bigint): LiveAddress => toLive(fileAddress(address), plan.module.bias);
  const entries = Array.from(plan.entries, ([entry, { placed, values }]): Hook => {
    const kept = new Map(values.map((value) => [slots.of(live(entry), value), value]));
    return { ...placed, stage: "call", emit: (code) => emitEntryValues(code, surroundings, kept) };
  });
  const hits = blueprint.probes.flatMap(({ spec, site, program, description, placed }, number): Hook[] => {
    if (site.module !== plan.module) return [];
    const entrySlot = (value: Term): number | undefined => {
      const entry = site.functionEntry();
      return entry !== undefined && plan.entries.has(Number(entry)) ? slots.of(live(entry), value) : undefined;
    };
    const { tracepoint, address: pc, collection } = description;
    const { frameAddress } = collection.scope;
    const probe = { number, tracepoint, pc, program, every: spec.every, limit: spec.limit, frameAddress, entrySlot };
    const stage = site.kind === "call" ? "call" : "instruction";
    return [{ ...placed, stage, emit: (code) => emitHit(code, surroundings, probe) }];
  });
  const signalCalls = plan.signalCalls.map((placed): Hook => {
    const after = live(endOf(placed.instruction));
    return { ...placed, stage: "system-call", emit: (code) => emitGuardedCall(code, surroundings, after) };
  });
  return [...entries, ...hits, ...signalCalls];
}

function journalEntry({ address, original, replacement, leans }: Patch, mappings: readonly Mapping[]): Buffer {
  const first = mappingAt(mappings, address);
  const last = mappingAt(mappings, advance(address, replacement.length - 1));
  if (!first?.executable || !last?.executable) throw errors.codeChanged();
  return packStruct(PATCH, {
    address,
    mapping_start: first.start,
    mapping_size: last.end - first.start,
    protection: Uint8Array.of(PROT.EXEC | (first.readable ? PROT.READ : 0) | (first.writable ? PROT.WRITE : 0)),
    flags: Uint8Array.of(leans ? NATIVE.PATCH_LEANS : 0),
    length: Uint8Array.of(replacement.length),
    original,
    replacement,
  });
}

async function loadSettings(loading: Loading, patches: Patch[], traps: LoadedCode["traps"]): Promise<void> {
  const { agent, blueprint, buffer, bufferAddress, onFull } = loading;
  const { pid, memory, program } = agent.tracee;
  const mappings = readMappings(pid);
  const journal = patches.sort(byAddress).map((patch) => journalEntry(patch, mappings));
  const trapTable = Array.from(traps, ([address, trampoline]) => ({ address, trampoline }))
    .sort(byAddress)
    .map((trap) => packStruct(TRAP, trap));
  const modules = program.modules.map(({ range, unwindIndex = 0n }) =>
    packStruct(MODULE, { ...range, unwind_index: unwindIndex }),
  );

  const tables = Buffer.concat([...journal, ...trapTable, ...modules]);
  const start = await agent.map("data", tables.length);
  const trapsStart = advance(start, journal.length * PATCH.size);
  memory.write(start, tables);
  const { layout } = buffer;
  const settings = packStruct(SETTINGS, {
    control: bufferAddress,
    writers: advance(bufferAddress, layout.writers),
    ring: advance(bufferAddress, layout.ring),
    blocks: advance(bufferAddress, layout.blocks),
    ring_mask: layout.ringLength - 1,
    block_size: layout.blockSize,
    block_count: layout.blockCount,
    on_full: ON_FULL[onFull],
    guard_level: GUARD[blueprint.guard],
    journal: start,
    journal_length: BigInt(journal.length),
    traps: trapsStart,
    trap_count: BigInt(trapTable.length),
    modules: advance(trapsStart, trapTable.length * TRAP.size),
    module_count: BigInt(modules.length),
  });
  agent.runtime.write("settings", settings);
}

export async function loadCode(loading: Loading): Promise<LoadedCode> {
  const { agent, blueprint } = loading;
  const surroundings = surroundingsOf(loading);
  const slots = new EntrySlots();
  const ranges = [agent.runtime.range];
  const linked: LinkedTrampolines[] = [];
  for (const plan of blueprint.modules) {
    const { module } = plan;
    const trampolines = new Trampolines(
      plan.code,
      module.bias,
      plan.plan,
      hooksOf(plan, blueprint, surroundings, slots),
    );
    const size = roundUp(trampolines.size, PAGE_SIZE);
    const places = placesNear(readMappings(agent.tracee.pid), module.range, size);
    if (places.length === 0) throw errors.noRoomNear(module.name);
    const start = await agent.map("code", size, places);
    const result = trampolines.link(start);
    agent.tracee.memory.write(start, result.code);
    ranges.push({ start, end: advance(start, size) });
    linked.push(result);
  }

  const merged = (name: "traps" | "movesIn" | "movesOut"): Map<LiveAddress, LiveAddress> =>
    new Map(linked.flatMap((result) => [...result[name]]));
  const loaded = { ranges, traps: merged("traps"), movesIn: merged("movesIn"), movesOut: merged("movesOut") };
  await loadSettings(
    loading,
    linked.flatMap((result) => result.patches),
    loaded.traps,
  );
  return loaded;
}
