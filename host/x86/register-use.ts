// Which registers instructions read and write, by their DWARF numbers.

import iced = require("iced-x86");
import { once } from "../model/memo.js";
import { GENERAL_REGISTERS } from "../model/registers.js";
import { ABI, REGISTER } from "./abi.js";
import {
  type CodeRange,
  type CodeSource,
  type Instruction,
  summarize,
  visitCode,
  wholeOf,
  withInstructionAt,
} from "./decode.js";
import { successorsOf } from "./flow-graph.js";

const { Mnemonic, OpAccess, Register, RegisterExt } = iced;

/** Arguments are used or saved early. */
const LONGEST_WALK = 100;
/** These instructions name a register whose value may not matter: to align the stack, or to spread a flag. */
const IGNORES_VALUE = /^(Push|Sbb|Nop)$/;
/** Other vector instructions may merge their result into a register that holds nothing. */
const USES_EVERY_VECTOR = /^V?(add|sub|mul|div|min|max|u?comi)[sp][sd]$/i;
const NOT_WRITING = [OpAccess.None, OpAccess.Read, OpAccess.CondRead, OpAccess.NoMemAccess];
const NOT_READING = [OpAccess.None, OpAccess.Write, OpAccess.CondWrite];

const factory = once(() => new iced.InstructionInfoFactory());

/** DWARF's number for the whole of one of iced's registers. */
export function dwarfNumberOf(register: iced.Register): number {
  if (RegisterExt.isVectorRegister(register)) return REGISTER.xmm0 + RegisterExt.number(register);
  if (RegisterExt.isST(register)) return REGISTER.st0 + RegisterExt.number(register);
  const name = Register[wholeOf(register)].toLowerCase();
  return GENERAL_REGISTERS.findIndex((it) => it === name);
}

function accessesOf(instruction: iced.Instruction): { register: iced.Register; access: iced.OpAccess }[] {
  const info = factory().info(instruction);
  const entries = info.usedRegisters() as iced.UsedRegister[];
  const accesses = entries.map(({ register, access }) => ({ register, access }));
  for (const it of [...entries, info]) it.free();
  return accesses;
}

export function writtenBy(instruction: iced.Instruction): iced.Register[] {
  return accessesOf(instruction).flatMap(({ register, access }) => (NOT_WRITING.includes(access) ? [] : register));
}

export function readAtAllBy(instruction: iced.Instruction): iced.Register[] {
  return accessesOf(instruction).flatMap(({ register, access }) => (NOT_READING.includes(access) ? [] : register));
}

/** Only the registers whose values surely matter. */
function readBy(instruction: iced.Instruction): iced.Register[] {
  const mnemonic = Mnemonic[instruction.mnemonic];
  const source = instruction.opCount > 0 ? instruction.opRegister(instruction.opCount - 1) : undefined;
  return accessesOf(instruction).flatMap(({ register, access }) => {
    const matters = RegisterExt.isVectorRegister(register)
      ? USES_EVERY_VECTOR.test(mnemonic) ||
        (register === source && access === OpAccess.Read && source !== instruction.op0Register)
      : !IGNORES_VALUE.test(mnemonic);
    return matters && [OpAccess.Read, OpAccess.ReadWrite].includes(access) ? register : [];
  });
}

export function registersWrittenIn(code: CodeSource, range: CodeRange): Set<number> {
  const written = new Set<number>();
  visitCode(code, range, (it) => {
    for (const register of writtenBy(it)) written.add(dwarfNumberOf(register));
    return true;
  });
  return written;
}

/** Before a call with variable arguments, al is set to the number of vector registers that are passed. */
function vectorsAnnouncedBy(instruction: iced.Instruction): number[] | undefined {
  const { mnemonic, op0Register, op1Kind, immediate8 } = instruction;
  const isCount = mnemonic === Mnemonic.Mov && op0Register === Register.AL && op1Kind === iced.OpKind.Immediate8;
  return isCount ? ABI.arguments.vectors.slice(0, immediate8) : undefined;
}

/**
 * Some of the registers that are live at `start`: the code `within` reads them before it writes them. `readBeyond`
 * gives those that are read where a call, a tail call or a return leads.
 */
export function liveRegisters(
  code: CodeSource,
  within: { covers(address: number): boolean },
  start: number,
  readBeyond: (instruction: Instruction) => readonly number[] = () => [],
): Set<number> {
  const [live, overwritten] = [new Set<number>(), new Set<number>()];
  const read = (registers: readonly number[]): void => {
    for (const register of registers) if (!overwritten.has(register)) live.add(register);
  };
  let announced: number[] | undefined;
  let address: number | undefined = start;
  for (let steps = 0; steps < LONGEST_WALK && address !== undefined && within.covers(address); steps++) {
    address = withInstructionAt(code, address, (it): number | undefined => {
      const instruction = summarize(it, Number(it.ip));
      const { flow, target } = instruction;
      const isCall = flow === "call" || (flow === "jump" && !within.covers(target!));
      read(readBy(it).map(dwarfNumberOf));
      if (isCall) read(announced ?? []);
      if (isCall || flow === "return") read(readBeyond(instruction));
      announced = vectorsAnnouncedBy(it) ?? announced;
      for (const register of writtenBy(it)) overwritten.add(dwarfNumberOf(register));
      return ["next", "branch", "jump"].includes(flow) ? successorsOf(instruction)[0] : undefined;
    });
  }
  return live;
}
