// The end of an optimised Rust function's prologue may show arguments that its first instruction cannot. But it may
// also be in a loop, on one branch only, or ahead of a store that the scheduler has moved.

import iced = require("iced-x86");
import { splitOffset, type Term } from "../../model/term.js";
import type { Value } from "../../model/value.js";
import { REGISTER } from "../dwarf/constants.js";
import type { FunctionCopy } from "../dwarf/functions.js";
import { WHY } from "../errors.js";
import { instructionsIn } from "../instructions.js";
import type { Module } from "../module.js";
import { hasGap } from "../scope/optimized-arguments.js";
import { registerWord } from "../scope/places.js";
import type { Site } from "../site.js";
import { covers, type Span } from "../span.js";
import { guessedGraph } from "./flow-graph.js";

/** Its span is of offsets from `base`. */
interface Store extends Span {
  readonly base: Term;
  readonly address: number;
}

export function isWaiting({ place }: Value): boolean {
  return place.kind === "missing" && place.why === WHY.unknownConvention;
}

/** The moves into the frame before the function's first branch or call, and where that is. */
function readOpening(module: Module, code: Span): { stores: Store[]; end: number } {
  const { FlowControl, MemorySizeExt, Mnemonic, OpKind, Register } = iced;
  const bases = new Map([
    [Register.RSP, registerWord(REGISTER.rsp)],
    [Register.RBP, registerWord(REGISTER.rbp)],
  ]);
  const stores: Store[] = [];
  for (const instruction of instructionsIn(module.file, code)) {
    const address = Number(instruction.ip);
    if (instruction.flowControl !== FlowControl.Next) return { stores, end: address };
    const base = bases.get(instruction.memoryBase);
    if (!base || instruction.op0Kind !== OpKind.Memory || !/^V?mov/i.test(Mnemonic[instruction.mnemonic])) continue;
    const start = Number(BigInt.asIntN(64, instruction.memoryDisplacement));
    stores.push({ base, address, start, end: start + MemorySizeExt.size(instruction.memorySize) });
  }
  return { stores, end: code.end };
}

/** Whether the value's slot is the caller's, or has had all its first stores before `address`. */
function isFilled({ place, type }: Value, frameAddress: Term, stores: readonly Store[], address: number): boolean {
  if (place.kind !== "memory") return true;
  const [slot, frame] = [splitOffset(place.address), splitOffset(frameAddress)];
  if (slot.base === frame.base && slot.offset >= frame.offset) return true;
  const [start, end] = [Number(slot.offset), Number(slot.offset) + type.size];
  const own = stores.filter((it) => it.base === slot.base && it.start < end && it.end > start);
  const done = own.filter((it) => it.address < address);
  const isStored = (offset: number): boolean => done.some((it) => covers(it, offset));
  return type.size === 0 || (isStored(start) && own.every((it) => isStored(it.start) && isStored(it.end - 1)));
}

/** Whether each call passes `later` just once, and finds there all that `atEntry` has, with nothing false. */
export function readsBetter(module: Module, copy: FunctionCopy, atEntry: readonly Value[], later: Site): boolean {
  const [entry, address] = [copy.entry?.address, Number(later.address)];
  const range = copy.ranges.find((it) => covers(it, address));
  if (entry === undefined || !range || !covers(range, entry)) return false;
  const { stores, end } = readOpening(module, { start: entry, end: range.end });
  if (end < address || guessedGraph(module, copy)?.loopsAt(address) !== false) return false;
  const { parameters, frameAddress } = later.scope();
  return atEntry.every((before, index) => {
    const after = parameters[index];
    if (!after || (hasGap(after.place) && !hasGap(before.place))) return false;
    return !isWaiting(before) || isFilled(after, frameAddress, stores, address);
  });
}
