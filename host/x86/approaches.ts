// Stands in for a site on an instruction with sites on the ways that lead to it.

import iced = require("iced-x86");
import { binary } from "../model/arithmetic.js";
import type { GeneralRegister } from "../model/registers.js";
import { constant, missing, register, type Term } from "../model/term.js";
import { type Instruction, wholeOf } from "./decode.js";
import type { ModuleCode } from "./module-code.js";
import { type FunctionFlow, withDecoded } from "./register-origins.js";
import { writtenBy } from "./register-use.js";
import { conditionOf, registerNamed, registersAfter } from "./step-terms.js";

/** A place that control passes just before an instruction. */
export interface Approach {
  readonly address: number;
  /** Control goes on to the instruction only where this term is not zero. */
  readonly when?: Term | undefined;
  /** What a register will hold at the instruction. */
  readonly registerAt: (name: GeneralRegister) => Term;
}

/** Undefined for an instruction that changes more than general registers and the flags. */
function registersKeptBy(
  module: ModuleCode,
  instruction: Instruction,
  why: string,
): Approach["registerAt"] | undefined {
  if (instruction.flow !== "next") return undefined;
  return withDecoded(module, instruction, (decoded) => {
    const written = writtenBy(decoded).map(wholeOf);
    const isCompare = decoded.mnemonic === iced.Mnemonic.Cmp || decoded.mnemonic === iced.Mnemonic.Test;
    const stores = !isCompare && decoded.op0Kind !== iced.OpKind.Register;
    if (stores || written.some((it) => it === iced.Register.RSP || !iced.RegisterExt.isGPR(it))) return undefined;
    return (name: GeneralRegister): Term => (written.includes(registerNamed(name)) ? missing(why) : register(name));
  });
}

/**
 * One for each direct way into an instruction, by the address of the instruction that it comes from. A way is undefined
 * where its outcome cannot be foreseen. With `whyUnset`, a register that the way has yet to compute is missing instead.
 */
export function waysInto(flow: FunctionFlow, index: number, whyUnset?: string): Map<number, Approach | undefined> {
  const { module, code } = flow;
  const ways = new Map<number, Approach | undefined>();
  for (const from of flow.branchesTo(code.instructions[index]!.address)) {
    const branch = code.instructions[from]!;
    const [{ address }, when] = [branch, conditionOf(module, branch)];
    ways.set(address, branch.flow === "jump" || when ? { address, when, registerAt: register } : undefined);
  }
  if (!flow.isFallenInto(index)) return ways;
  const previous = code.instructions[index - 1]!;
  const { address } = previous;
  if (ways.has(address)) return ways.set(address, { address, registerAt: register });
  const taken = conditionOf(module, previous);
  const when = taken && binary("xor", taken, constant(1));
  const registerAt = when
    ? register
    : (registersAfter(module, previous) ?? (whyUnset ? registersKeptBy(module, previous, whyUnset) : undefined));
  return ways.set(address, registerAt && { address, when, registerAt });
}
