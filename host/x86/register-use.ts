// Which registers instructions read and write, by their DWARF numbers.

import iced = require("iced-x86");
import { once } from "../model/memo.js";
import { GENERAL_REGISTERS } from "../model/registers.js";
import { REGISTER } from "./abi.js";
import { type CodeRange, type CodeSource, summarize, visitCode, wholeOf, withInstructionAt } from "./decode.js";
import { successorsOf } from "./flow-graph.js";

const { Mnemonic, OpAccess, Register, RegisterExt } = iced;

/** Arguments are used or saved early. */
const LONGEST_WALK = 100;
/** These instructions name a register whose value may not matter: to align the stack, or to spread a flag. */
const IGNORES_VALUE = /^(Push|Sbb|Nop)$/;
/** Other vector instructions may merge their result into a register that holds nothing. */
const USES_EVERY_VECTOR = /^V?(add|sub|mul|div|min|max|u?comi)[sp][sd]$/i;
const NOT_WRITING = [OpAccess.None, OpAccess.Read, OpAccess.CondRead, OpAccess.NoMemAccess];

const factory = once(() => new iced.InstructionInfoFactory());

/** DWARF's number for the whole of one of iced's registers. */
export function dwarfNumberOf(register: iced.Register): number {
  if (RegisterExt.isVectorRegister(register)) return REGISTER.xmm0 + RegisterExt.number(register);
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

/** Some of the registers that are live at `start`: the code `within` reads them before it writes them. */
export function liveRegisters(
  code: CodeSource,
  within: { covers(address: number): boolean },
  start: number,
): Set<number> {
  const [live, overwritten] = [new Set<number>(), new Set<number>()];
  let address: number | undefined = start;
  for (let steps = 0; steps < LONGEST_WALK && address !== undefined && within.covers(address); steps++) {
    address = withInstructionAt(code, address, (it): number | undefined => {
      for (const register of readBy(it).map(dwarfNumberOf)) if (!overwritten.has(register)) live.add(register);
      for (const register of writtenBy(it)) overwritten.add(dwarfNumberOf(register));
      const instruction = summarize(it, Number(it.ip));
      return ["next", "branch", "jump"].includes(instruction.flow) ? successorsOf(instruction)[0] : undefined;
    });
  }
  return live;
}
