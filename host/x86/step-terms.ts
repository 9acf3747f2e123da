// What one simple instruction is about to do, as terms of the state before it.

import iced = require("iced-x86");
import { binary } from "../model/arithmetic.js";
import { HALF_WORD } from "../model/record-layout.js";
import type { GeneralRegister } from "../model/registers.js";
import { constant, register, type Term } from "../model/term.js";
import { branchCondition } from "./branch-terms.js";
import { endOf, type Instruction, isImmediate, wholeOf } from "./decode.js";
import type { ModuleCode } from "./module-code.js";
import { withDecoded } from "./register-origins.js";

const { Mnemonic, OpKind, Register, RegisterExt } = iced;

export const lowHalf = (word: Term): Term => binary("and", word, constant(0xffffffff));

/** Whether it is taken. Undefined for any instruction but a branch on the flags. */
export function conditionOf(module: ModuleCode, branch: Instruction): Term | undefined {
  return branchCondition(module.bytes(branch.address, endOf(branch)));
}

export const registerName = (part: iced.Register): GeneralRegister =>
  Register[wholeOf(part)].toLowerCase() as GeneralRegister;

export const registerNamed = (name: GeneralRegister): iced.Register =>
  Register[name.toUpperCase() as Uppercase<GeneralRegister>];

function movedWord(decoded: iced.Instruction): Term | undefined {
  const { mnemonic, op0Register, op1Kind, op1Register } = decoded;
  const fromRegister = op1Kind === OpKind.Register && RegisterExt.isGPR(op1Register);
  if (mnemonic === Mnemonic.Xor && fromRegister && op0Register === op1Register) return constant(0);
  if (mnemonic !== Mnemonic.Mov) return undefined;
  if (isImmediate(op1Kind)) return constant(decoded.immediate(1));
  return fromRegister ? register(registerName(op1Register)) : undefined;
}

/** Undefined for any instruction but filler, and a move of a register or a number into a register. */
export function registersAfter(
  module: ModuleCode,
  instruction: Instruction,
): ((name: GeneralRegister) => Term) | undefined {
  return withDecoded(module, instruction, (decoded) => {
    if (decoded.mnemonic === Mnemonic.Nop) return register;
    const { op0Kind, op0Register } = decoded;
    const isWhole =
      op0Kind === OpKind.Register && (RegisterExt.isGPR32(op0Register) || RegisterExt.isGPR64(op0Register));
    const word = isWhole ? movedWord(decoded) : undefined;
    if (!word) return undefined;
    const moved = RegisterExt.size(op0Register) === HALF_WORD ? lowHalf(word) : word;
    return (name) => (name === registerName(op0Register) ? moved : register(name));
  });
}
