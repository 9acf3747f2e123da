// A function that uses what a register held when it was entered can rely on every caller to have set it.

import iced = require("iced-x86");
import { once } from "../../model/memo.js";
import { GENERAL_REGISTERS } from "../../model/registers.js";
import { REGISTER } from "../dwarf/constants.js";
import type { FunctionCopy } from "../dwarf/functions.js";
import { withInstruction } from "../instructions.js";
import type { Module } from "../module.js";

/** Arguments are used or saved early. */
const LONGEST_WALK = 100;
/** These name a register whose value may not matter: to align the stack, or to spread a flag. */
const CARELESS = /^(Push|Sbb|Nop)$/;
/** Other vector instructions may merge their result into a register that holds nothing. */
const USES_EVERY_VECTOR = /^V?(add|sub|mul|div|min|max|u?comi)[sp][sd]$/i;

const factory = once(() => new iced.InstructionInfoFactory());

/** DWARF's number for the whole of one of iced's registers. */
function numberOf(register: number): number {
  const { Register, RegisterExt } = iced;
  const whole = RegisterExt.fullRegister(register) as number;
  if (RegisterExt.isVectorRegister(register)) return REGISTER.xmm0 + RegisterExt.number(register);
  return GENERAL_REGISTERS.findIndex((it) => it.toUpperCase() === Register[whole]);
}

export function accessesOf(instruction: iced.Instruction): { used: number[]; written: number[] } {
  const { Mnemonic, OpAccess, RegisterExt } = iced;
  const mnemonic = Mnemonic[instruction.mnemonic];
  const source = instruction.opCount > 0 ? instruction.opRegister(instruction.opCount - 1) : undefined;
  const info = factory().info(instruction);
  const [used, written]: [number[], number[]] = [[], []];
  for (const entry of info.usedRegisters() as iced.UsedRegister[]) {
    const { register, access } = entry;
    entry.free();
    const matters = RegisterExt.isVectorRegister(register)
      ? USES_EVERY_VECTOR.test(mnemonic) ||
        (register === source && access === OpAccess.Read && source !== instruction.op0Register)
      : !CARELESS.test(mnemonic);
    if (matters && [OpAccess.Read, OpAccess.ReadWrite].includes(access)) used.push(numberOf(register));
    if (![OpAccess.Read, OpAccess.CondRead].includes(access)) written.push(numberOf(register));
  }
  info.free();
  return { used, written };
}

/** Some of the registers that a function reads before it writes them, by their DWARF numbers. */
export function incomingRegisters(module: Module, copy: FunctionCopy, entry: number): Set<number> {
  const { FlowControl } = iced;
  const [incoming, overwritten] = [new Set<number>(), new Set<number>()];
  let address: number | undefined = entry;
  for (let steps = 0; steps < LONGEST_WALK && address !== undefined && copy.covers(address); steps++) {
    address = withInstruction(module.file, address, (it): number | undefined => {
      const { used, written } = accessesOf(it);
      for (const register of used) if (!overwritten.has(register)) incoming.add(register);
      for (const register of written) overwritten.add(register);
      if (it.flowControl === FlowControl.UnconditionalBranch) return Number(it.nearBranchTarget);
      return [FlowControl.Next, FlowControl.ConditionalBranch].includes(it.flowControl) ? Number(it.nextIP) : undefined;
    });
  }
  return incoming;
}
