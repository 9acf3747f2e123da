// What a branch is about to do, as terms.

import iced = require("iced-x86");
import { binary } from "../model/arithmetic.js";
import type { GeneralRegister } from "../model/registers.js";
import { constant, load, register, type Term } from "../model/term.js";
import { withFirstInstruction } from "./decode.js";

const FLAG_BITS = { carry: 0, parity: 2, zero: 6, sign: 7, overflow: 11 };

function flag(name: keyof typeof FLAG_BITS): Term {
  return binary("and", binary("shiftRightUnsigned", register("eflags"), constant(FLAG_BITS[name])), constant(1));
}

/** Whether a conditional jump is taken. Undefined for those that do not go by the flags, such as `jrcxz`. */
export function branchCondition(bytes: Uint8Array): Term | undefined {
  const less = binary("xor", flag("sign"), flag("overflow"));
  // Each is followed by its opposite, in the processor's numbering.
  const conditions = [
    flag("overflow"),
    flag("carry"),
    flag("zero"),
    binary("or", flag("carry"), flag("zero")),
    flag("sign"),
    flag("parity"),
    less,
    binary("or", less, flag("zero")),
  ].flatMap((term) => [term, binary("xor", term, constant(1))]);
  return withFirstInstruction(bytes, 0, (it) =>
    it.isJccShortOrNear ? conditions[it.conditionCode - iced.ConditionCode.o] : undefined,
  );
}

function valueOf(id: iced.Register): Term {
  return id === iced.Register.None ? constant(0) : register(iced.Register[id].toLowerCase() as GeneralRegister);
}

/** Where an indirect jump goes: by a `term`, or by the word at a `slot` where that is a fixed place in its module. */
export function jumpTarget(bytes: Uint8Array, address: number): { term?: Term; slot?: number } {
  return withFirstInstruction(bytes, address, (jump) => {
    if (jump.op0Kind === iced.OpKind.Register) return { term: valueOf(jump.op0Register) };
    if (jump.isIpRelMemoryOperand) return { slot: Number(jump.ipRelMemoryAddress) };
    const index = binary("multiply", valueOf(jump.memoryIndex), constant(jump.memoryIndexScale));
    const segment = jump.segmentPrefix === iced.Register.FS ? register("fs_base") : constant(0);
    const parts = [valueOf(jump.memoryBase), index, segment, constant(jump.memoryDisplacement)];
    return { term: load(parts.reduce((sum, part) => binary("add", sum, part))) };
  });
}
