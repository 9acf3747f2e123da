// A restorer is the code that signal handlers return into. It is hooked, so that a context which a handler has parked can
// be led round the patches. Where it has no unwind data, as in musl, libgcc's unwinder knows it by its bytes: a first one,
// and then a word. So the patch spares the first byte, which becomes a prefix of the jump, and the unwinder's comparison
// of the word is hooked too.

import iced = require("iced-x86");
import { NATIVE } from "../generated/layout.js";
import { onceEach } from "../model/memo.js";
import type { RestorerTest } from "../model/plan.js";
import { WORD } from "../model/record-layout.js";
import { GENERAL_REGISTERS } from "../model/registers.js";
import { sigreturnCode } from "./abi.js";
import { general } from "./codegen/operands.js";
import { type Instruction, summarize, visitInstructions } from "./decode.js";
import { SYSCALL_BYTES } from "./function-ranges.js";
import { type FunctionCode, indexOfInstruction, type ModuleCode } from "./module-code.js";
import { startsInstruction } from "./watched-calls.js";

const { Code, FlowControl, Mnemonic } = iced;

/** Of a `movabs`, before its word. */
const OPCODE_SIZE = 2;
/** A compiler may put other instructions between the word and its comparison. */
const NEARBY = 32;

/** It takes no tracepoint, so `functionAt` gives it no instructions. These start after the byte that is spared. */
export interface Restorer extends FunctionCode {
  readonly hasUnwindData: boolean;
}

/** Where the module has bytes that end as a `syscall` does. */
const startsOf = (module: ModuleCode, bytes: Buffer): number[] =>
  module.systemCallBytes
    .map((call) => call + SYSCALL_BYTES.length - bytes.length)
    .filter((start) => bytes.equals(module.bytes(start, start + bytes.length)));

function isInstruction(module: ModuleCode, address: number): boolean {
  const range = module.rangeAt(address);
  return (
    !!range && startsInstruction(module.bytes(Number(range.start), Number(range.end)), Number(range.start), address)
  );
}

export const findRestorers = onceEach((module: ModuleCode): readonly Restorer[] =>
  startsOf(module, sigreturnCode()).flatMap((first) => {
    // Its unwind data starts a byte early.
    const hasUnwindData = module.image.functions.starts.includes(first - 1);
    if (!hasUnwindData && !isInstruction(module, first)) return [];
    const [start, end] = [first + NATIVE.RESTORER_PREFIX_SIZE, first + sigreturnCode().length];
    const instructions: Instruction[] = [];
    module.visit(start, end, (decoded, address) => instructions.push(summarize(decoded, address)) > 0);
    return { start, end, instructions, targets: new Set<number>(), opaque: false, hasUnwindData };
  }),
);

/** The instructions that compare a register, which holds a restorer's word, with the code at a return address. */
export function findRestorerTests(module: ModuleCode): RestorerTest[] {
  return startsOf(module, sigreturnCode().subarray(-WORD)).flatMap((word) => {
    const [load, found]: [number, RestorerTest[]] = [word - OPCODE_SIZE, []];
    const code = module.functionAt(load);
    if (!code || indexOfInstruction(code, load) < 0) return [];
    visitInstructions(module.bytes(load, word + NEARBY), load, (instruction, address) => {
      if (address === load) return instruction.code === Code.Mov_r64_imm64;
      const base = GENERAL_REGISTERS.find((name) => general[name].id === instruction.memoryBase);
      const isAfterPrefix = Number(instruction.memoryDisplacement) === NATIVE.RESTORER_PREFIX_SIZE;
      if (instruction.mnemonic === Mnemonic.Cmp && base && isAfterPrefix)
        found.push({ hookedAt: address, next: address + instruction.length, base });
      return found.length === 0 && instruction.flowControl === FlowControl.Next;
    });
    return found;
  });
}
