// One instruction's bytes, by iced-x86. Trampolines repeat a few instructions many times, so each is encoded once.

import iced = require("iced-x86");
import { once } from "../../model/memo.js";
import type { Memory, Operand } from "./operands.js";
import { Trie } from "./trie.js";

/** The name of an encoding, such as `Mov_r64_rm64`. */
export type Form = keyof typeof iced.Code;

type Encodings = Trie<Uint8Array>;

const SMALLEST_DISPLACEMENT = 1;
const REGISTER_COUNT = 256;
const encoder = once(() => new iced.Encoder(64));
const encoded = new Trie<Uint8Array>();
const encodedLocked = new Trie<Uint8Array>();
const branches = new Trie<Uint8Array>();

function memoryOperand({ base, offset, segment, index }: Memory): iced.MemoryOperand {
  const displacementSize = base === iced.Register.None ? 8 : offset === 0 ? 0 : SMALLEST_DISPLACEMENT;
  const { id = iced.Register.None, scale = 1 } = index ?? {};
  return new iced.MemoryOperand(base, id, scale, BigInt(offset), displacementSize, false, segment);
}

function create(code: iced.Code, [first, second, third]: readonly Operand[]): iced.Instruction {
  const { Instruction } = iced;
  if (first === undefined) return Instruction.create(code);
  if (typeof first !== "object") return Instruction.createI32(code, Number(first));
  if (first.kind === "memory") {
    if (second === undefined) return Instruction.createMem(code, memoryOperand(first));
    if (typeof second !== "object") return Instruction.createMemI32(code, memoryOperand(first), Number(second));
    if (second.kind === "register") return Instruction.createMemReg(code, memoryOperand(first), second.id);
    throw new TypeError("an instruction has one memory operand at most");
  }
  if (second === undefined) return Instruction.createReg(code, first.id);
  if (typeof second === "bigint") return Instruction.createRegU64(code, first.id, BigInt.asUintN(64, second));
  if (typeof second === "number") return Instruction.createRegI32(code, first.id, second);
  if (second.kind === "register" && third === undefined) return Instruction.createRegReg(code, first.id, second.id);
  if (second.kind === "register") return Instruction.createRegRegI32(code, first.id, second.id, Number(third));
  if (third === undefined) return Instruction.createRegMem(code, first.id, memoryOperand(second));
  return Instruction.createRegMemI32(code, first.id, memoryOperand(second), Number(third));
}

function withOperand(known: Encodings, operand: Operand): Encodings {
  // A form says which of its operands are immediates, so only registers and memory must be told apart.
  if (typeof operand !== "object") return known.at(operand);
  if (operand.kind === "register") return known.at(operand.id);
  const { segment, base, offset, index } = operand;
  const place = known.at(-1 - segment * REGISTER_COUNT - base);
  return (index ? place.at(`${index.id}*${index.scale}`) : place).at(offset);
}

/** Takes ownership of the instruction. */
export function encodeInstruction(instruction: iced.Instruction, address = 0n): Uint8Array {
  encoder().encode(instruction, address);
  instruction.free();
  return encoder().takeBuffer();
}

/** For instructions that mean the same at any address. */
export function encode(form: Form, operands: readonly Operand[], locked = false): Uint8Array {
  let known = (locked ? encodedLocked : encoded).at(form);
  // Addresses differ from run to run, and would pile up.
  for (const operand of operands)
    known = typeof operand === "bigint" ? new Trie<Uint8Array>() : withOperand(known, operand);
  if (!known.value) {
    const instruction = create(iced.Code[form], operands);
    instruction.hasLockPrefix = locked;
    known.value = encodeInstruction(instruction);
  }
  return known.value;
}

/** A branch, with a displacement in its last bytes for the caller to fill in. */
export function encodeBranch(form: Form): Uint8Array {
  return (branches.at(form).value ??= encodeInstruction(iced.Instruction.createBranch(iced.Code[form], 0n)));
}
