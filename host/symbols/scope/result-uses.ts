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

/** Undefined where nothing is known of the function. */
function referencesTo(module: ObjectFile, copy: FunctionCopy): FunctionReference[] | undefined {
  const all = cached(references, module, () => findFunctionReferences(module.code())).get(copy.entry?.address ?? 0);
  return all?.filter(({ kind, end }) => kind !== "jump" || (!copy.covers(end - 1) && endsInstruction(module, end)));
}

const areDirect = (found: readonly FunctionReference[]): boolean =>
  found.length > 0 && found.every(({ kind }) => kind !== "address");

export function hasOnlyDirectCallers(module: ObjectFile, copy: FunctionCopy): boolean {
  return areDirect(referencesTo(module, copy) ?? []);
}

type HandedOn = (caller: FunctionCopy) => readonly number[];

/** For each of some calls, the registers that are seen to be used after it. */
function* usesAfter(
  module: ObjectFile,
  found: readonly FunctionReference[],
  handedOn: HandedOn,
): Generator<Iterable<number>> {
  for (const { kind, end } of found.filter((it) => it.kind !== "address").slice(0, MOST_CALLERS_ASKED)) {
    const caller = module.debugInfo()?.functionAt(end - 1);
    if (!caller) continue;
    const readBeyond = ({ flow, target }: Instruction): readonly number[] =>
      flow === "return" ? handedOn(caller) : argumentsReadAt(module, target);
    yield kind === "call" ? liveRegisters(module.file, caller, end, readBeyond) : handedOn(caller);
  }
}

/** Those of a result's registers that some caller reads after the call. */
export function registersReadByCallers(module: ObjectFile, copy: FunctionCopy): number[] {
  const uses = Array.from(
    usesAfter(module, referencesTo(module, copy) ?? [], () => []),
    (it) => [...it],
  ).flat();
  return [...ABI.results.integers, ...ABI.results.vectors].filter((it) => uses.includes(it));
}

/**
 * Whether each of `registers` is seen to be used after some call of `copy`. `handedOn` gives the registers in which
 * a caller is itself sure to return something.
 */
export function isUsed(
  module: ObjectFile,
  copy: FunctionCopy,
  registers: readonly number[],
  handedOn: HandedOn,
): boolean {
  const found = referencesTo(module, copy);
  if (!found) return false;
  // A function that is called through a pointer keeps its result. So does one that nothing calls directly.
  if (!areDirect(found)) return true;
  const unused = new Set(registers);
  for (const uses of usesAfter(module, found, handedOn)) {
    for (const used of uses) unused.delete(used);
    if (unused.size === 0) return true;
  }
  return false;
}
