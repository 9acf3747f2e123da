// The ways through a function's code, forwards and backwards, which end at the calls that never return.

import { cached, RecentCache } from "../../model/memo.js";
import { WORD } from "../../model/record-layout.js";
import type { FunctionCopy } from "../../symbols/dwarf/functions.js";
import { calleeNames, codeOf, NEVER_RETURNING } from "../../symbols/module-code.js";
import type { ObjectFile } from "../../symbols/object-file.js";
import { destinationOf, type Instruction, readJumpTables, successorsOf } from "../../x86/index.js";
import { exitsOf } from "./exits.js";

/** Go's checks jump through this many functions to the one that panics. */
const MOST_JUMPS_FOLLOWED = 2;

function neverReturns(module: ObjectFile, target: number, jumps = MOST_JUMPS_FOLLOWED): boolean {
  if (calleeNames(module, { target }).some((name) => NEVER_RETURNING.test(name))) return true;
  const code = module.file.isStub(target) ? undefined : codeOf(module).functionAt(target);
  if (code?.start !== target || code.opaque || code.undecodedFrom !== undefined) return false;
  if (code.instructions.some(({ flow }) => flow === "return")) return false;
  return exitsOf(module, target)!.every(
    ({ to }) => to !== "caller" && to.target !== undefined && jumps > 0 && neverReturns(module, to.target, jumps - 1),
  );
}

/** By the address of each call, where it leads. rustc calls other crates through slots, even in one program. */
function calleesOf(module: ObjectFile, instructions: readonly Instruction[]): Map<number, number | undefined> {
  const calls = instructions.filter(({ flow }) => flow === "call");
  const slots = calls.map((it) => (it.target === undefined ? destinationOf(codeOf(module), it).slot : undefined));
  const places = new Set(slots.filter((it) => it !== undefined));
  const relocated = places.size > 0 ? module.dynamic().pointersAt(places) : undefined;
  // The program may change a pointer that lies elsewhere.
  const table = module.file.section(".got");
  const inSlot = (slot: number | undefined): number | undefined => {
    if (slot === undefined || !table || slot < table.start || slot >= table.start + table.size) return undefined;
    const target = relocated?.get(slot) ?? module.file.readAt(slot, WORD).u64();
    return target > 0 && module.file.isCode(target) ? target : undefined;
  };
  return new Map(calls.map(({ address, target }, index) => [address, target ?? inSlot(slots[index])]));
}

/** The addresses that `step` leads to from `starts`, those included. */
export function closure(starts: Iterable<number>, step: (address: number) => readonly number[]): Set<number> {
  const reached = new Set(starts);
  for (const address of reached) for (const next of step(address)) reached.add(next);
  return reached;
}

/** How control passes through an out-of-line function and its cold pieces, when nothing is thrown. */
export class Flow {
  readonly instructions = new Map<number, Instruction>();
  readonly callees: ReadonlyMap<number, number | undefined>;
  readonly #successors = new Map<number, readonly number[]>();
  readonly #predecessors = new Map<number, number[]>();
  readonly #tables: ReadonlyMap<number, readonly number[]>;
  /** These lead to a return or round a loop, and not only to a call that never returns. */
  readonly goingOn: ReadonlySet<number>;

  constructor(module: ObjectFile, outer: FunctionCopy) {
    const pieces = new Set(outer.ranges.flatMap(({ start }) => codeOf(module).functionAt(start) ?? []));
    const all = [...pieces].flatMap((piece) => piece.instructions);
    for (const instruction of all) this.instructions.set(instruction.address, instruction);
    this.#tables = readJumpTables(module.file, all);
    this.callees = calleesOf(module, all);
    const isFinal = new Map<number, boolean>();
    for (const instruction of all) {
      const { address, role } = instruction;
      const callee = this.callees.get(address);
      const stops = callee !== undefined && cached(isFinal, callee, () => neverReturns(module, callee));
      const targets = stops ? [] : (this.#tables.get(address) ?? successorsOf(instruction));
      const within = [...new Set(targets)].filter((it) => this.instructions.has(it));
      this.#successors.set(address, within);
      // Nothing comes to the padding after a jump.
      if (role === "filler" && !this.#predecessors.has(address)) continue;
      for (const next of within) cached(this.#predecessors, next, () => []).push(address);
    }
    const leaving = all.filter((it) => this.leavesAt(it)).map(({ address }) => address);
    this.goingOn = closure([...leaving, ...this.beforeLoops(new Set(this.instructions.keys()))], this.before);
  }

  readonly after = (address: number): readonly number[] => this.#successors.get(address) ?? [];
  readonly before = (address: number): readonly number[] => this.#predecessors.get(address) ?? [];
  readonly isCall = (address: number): boolean => this.instructions.get(address)?.flow === "call";

  /** By a return, or by a jump that cannot be followed. */
  leavesAt({ address, flow, role, target }: Instruction): boolean {
    if (flow === "return") return role !== "retpoline-end";
    if (flow === "indirect-jump") return !this.#tables.has(address);
    return flow !== "call" && target !== undefined && !this.instructions.has(target);
  }

  /** Those of `some` that are in a loop among themselves, or lead to one. */
  beforeLoops(some: ReadonlySet<number>): Set<number> {
    const left = new Set(some);
    const isEnd = (address: number): boolean => left.has(address) && !this.after(address).some((it) => left.has(it));
    for (const waiting = [...some]; waiting.length > 0;) {
      const address = waiting.pop()!;
      if (isEnd(address) && left.delete(address)) waiting.push(...this.before(address));
    }
    return left;
  }
}

const flows = new RecentCache<FunctionCopy, Flow>(20);

/** Of the out-of-line function that holds `copy`. */
export function flowIn(module: ObjectFile, { outermost }: FunctionCopy): Flow {
  return cached(flows, outermost, () => new Flow(module, outermost));
}
