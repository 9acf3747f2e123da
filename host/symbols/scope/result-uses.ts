// Whether the callers of a function use its result. An optimiser that sees them all may drop a result that none uses.

import { cached } from "../../model/memo.js";
import {
  ABI,
  endOf,
  findFunctionReferences,
  type FunctionReference,
  type Instruction,
  instructionsIn,
  liveRegisters,
} from "../../x86/index.js";
import type { FunctionCopy } from "../dwarf/functions.js";
import type { ObjectFile } from "../object-file.js";
import { covers } from "../span.js";

const MOST_CALLERS_ASKED = 16;
const ARGUMENT_REGISTERS = [...ABI.arguments.integers, ...ABI.arguments.vectors];

const references = new WeakMap<ObjectFile, Map<number, FunctionReference[]>>();

/** A short branch is two common bytes, which may be part of any instruction. */
function endsInstruction(module: ObjectFile, end: number): boolean {
  const owner = module.debugInfo()?.functionAt(end - 1);
  const range = owner?.ranges.find((it) => covers(it, end - 1));
  const last = range && instructionsIn(module.file, { start: range.start, end }).at(-1);
  return last?.target !== undefined && endOf(last) === end;
}

function argumentsReadAt(module: ObjectFile, entry: number | undefined): number[] {
  const callee = entry === undefined ? undefined : module.debugInfo()?.functionAt(entry);
  const live = callee && liveRegisters(module.file, callee, entry!);
  return ARGUMENT_REGISTERS.filter((it) => live?.has(it));
}

/**
 * Whether each of `registers` is seen to be used after some call of `copy`. `handedOn` gives the registers in which
 * a caller is itself sure to return something.
 */
export function isUsed(
  module: ObjectFile,
  copy: FunctionCopy,
  registers: readonly number[],
  handedOn: (caller: FunctionCopy) => readonly number[],
): boolean {
  const all = cached(references, module, () => findFunctionReferences(module.code())).get(copy.entry?.address ?? 0);
  if (!all) return false;
  const found = all.filter(
    ({ kind, end }) => kind !== "jump" || (!copy.covers(end - 1) && endsInstruction(module, end)),
  );
  // A function that is called through a pointer keeps its result. So does one that nothing calls directly.
  if (found.length === 0 || found.some(({ kind }) => kind === "address")) return true;
  const unused = new Set(registers);
  for (const { kind, end } of found.slice(0, MOST_CALLERS_ASKED)) {
    const caller = module.debugInfo()?.functionAt(end - 1);
    if (!caller) continue;
    const readBeyond = ({ flow, target }: Instruction): readonly number[] =>
      flow === "return" ? handedOn(caller) : argumentsReadAt(module, target);
    for (const used of kind === "call" ? liveRegisters(module.file, caller, end, readBeyond) : handedOn(caller))
      unused.delete(used);
    if (unused.size === 0) return true;
  }
  return false;
}
