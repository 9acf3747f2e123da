// Works out what a register may hold at an instruction, by following the function's flow backwards.

import iced = require("iced-x86");
import { endOf, type Instruction, isImmediate, wholeOf, withFirstInstruction } from "./decode.js";
import { FlowGraph } from "./flow-graph.js";
import type { FunctionCode, ModuleCode } from "./module-code.js";
import { writtenBy } from "./register-use.js";

const { Mnemonic, OpKind, Register, RegisterExt } = iced;

/** A number, or the word that was loaded from a fixed address. */
export type Origin = { readonly constant: number } | { readonly loadedFrom: number };

/** What one instruction does to a register. */
type Effect = Origin | { readonly copyOf: iced.Register } | "kept" | "unknown";

/** Code reads another register after a call only where the callee is known to keep it, or never to return. */
const SET_BY_CALLS = [Register.RAX, Register.RDX];
const LOST_IN_SYSTEM_CALLS = [Register.RAX, Register.RCX, Register.R11];
/** A narrower write leaves the rest of the register as it was. */
const SMALLEST_WHOLE_WRITE = 4;

function effectOf(instruction: iced.Instruction, register: iced.Register): Effect {
  if (!writtenBy(instruction).some((it) => wholeOf(it) === register)) return "kept";
  const { mnemonic, op0Register, op1Kind, op1Register } = instruction;
  if (instruction.op0Kind !== OpKind.Register || RegisterExt.size(op0Register) < SMALLEST_WHOLE_WRITE) return "unknown";
  if (mnemonic === Mnemonic.Xor && op1Kind === OpKind.Register && op0Register === op1Register) return { constant: 0 };
  if (mnemonic !== Mnemonic.Mov) return "unknown";
  if (isImmediate(op1Kind)) return { constant: Number(instruction.immediate(1)) };
  if (op1Kind === OpKind.Register) return { copyOf: wholeOf(op1Register) };
  return instruction.isIpRelMemoryOperand ? { loadedFrom: Number(instruction.ipRelMemoryAddress) } : "unknown";
}

export class FunctionFlow extends FlowGraph {
  constructor(
    readonly module: ModuleCode,
    readonly code: FunctionCode,
  ) {
    super(code.instructions, code.start);
  }

  /** All that the low half of a register may hold before an instruction. Undefined where that could be anything. */
  originsOf(register: iced.Register, index: number): Origin[] | undefined {
    const origins: Origin[] = [];
    const questions = new Map([[`${register} ${index}`, { register, index }]]);
    for (const question of questions.values()) {
      const earlier = this.#predecessors(question.index);
      if (earlier.length === 0) return undefined;
      for (const index of earlier) {
        const effect = this.#effect(this.code.instructions[index]!, question.register);
        if (effect === "unknown") return undefined;
        const register = effect === "kept" ? question.register : "copyOf" in effect ? effect.copyOf : undefined;
        if (register === undefined) origins.push(effect as Origin);
        else questions.set(`${register} ${index}`, { register, index });
      }
    }
    return origins;
  }

  /** The numbers that a register may hold. Undefined where it may hold anything else. */
  constantsIn(register: iced.Register, index: number): number[] | undefined {
    const origins = this.originsOf(register, index);
    const constants = origins?.flatMap((origin) => ("constant" in origin ? [origin.constant] : []));
    return constants && constants.length === origins?.length ? [...new Set(constants)] : undefined;
  }

  /** Empty where control comes from outside the function. */
  #predecessors(index: number): readonly number[] {
    if (index === 0) return [];
    const { module, code } = this;
    const direct = this.branchesTo(code.instructions[index]!.address);
    const known = this.isFallenInto(index) ? [index - 1, ...direct] : direct;
    if (this.computedJumps.length === 0 || direct.length > 0) return known;
    const mayBeCase =
      known.length === 0 || (code.instructions[index - 1]!.flow !== "call" && module.isBranchTarget(code, index));
    return mayBeCase ? [...known, ...this.computedJumps] : known;
  }

  #effect(instruction: Instruction, register: iced.Register): Effect {
    if (instruction.flow === "call") return SET_BY_CALLS.includes(register) ? "unknown" : "kept";
    if (instruction.flow === "system-call") return LOST_IN_SYSTEM_CALLS.includes(register) ? "unknown" : "kept";
    return withDecoded(this.module, instruction, (decoded) => effectOf(decoded, register));
  }
}

/** What `look` makes of an instruction, which does not outlive the call. */
export function withDecoded<T>(
  module: ModuleCode,
  instruction: Instruction,
  look: (decoded: iced.Instruction) => T,
): T {
  return withFirstInstruction(module.bytes(instruction.address, endOf(instruction)), instruction.address, look);
}
