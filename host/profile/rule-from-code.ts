// An unwind rule for code that has no unwind data, as musl has none. The code is followed to a return, and what it would
// take off the stack on the way shows where the return address is.

import iced = require("iced-x86");
import type { ElfFile } from "../debuginfo/elf/elf-file.js";
import { instructionsIn } from "../debuginfo/instructions.js";
import { WORD } from "../model/record-layout.js";
import { REGISTER, type UnwindRule, type Walk } from "./unwind-rules.js";

const { FlowControl, Mnemonic, OpKind, Register } = iced;
const MOST_INSTRUCTIONS = 4000;
/** Of code without a jump. */
const MOST_STRAIGHT_BYTES = 8 << 10;
/** Of the stack at a call. */
const ALIGNMENT = 16;

/** An address, as an offset from what a register holds where the search begins. */
interface Place {
  readonly register: number;
  readonly offset: number;
}

/** One way through the code. A pointer is undefined once it cannot be told. */
interface Way {
  address: number;
  stack: Place | undefined;
  frame: Place | undefined;
  /** Where the caller's frame pointer is kept. */
  savedFrame?: Place | undefined;
  /** The stack pointer at the first call on the way. */
  atCall?: Place | undefined;
}

const moved = (place: Place | undefined, by: number): Place | undefined =>
  place && { register: place.register, offset: place.offset + by };
const signed = (word: bigint): number => Number(BigInt.asIntN(64, word));

/** What an instruction gives its first operand, where that can be told. */
function resultOf(instruction: iced.Instruction, way: Way): Place | undefined {
  const heldBy = (register: iced.Register): Place | undefined =>
    register === Register.RSP ? way.stack : register === Register.RBP ? way.frame : undefined;
  const { mnemonic, op0Register, op1Register, op1Kind } = instruction;
  if (mnemonic === Mnemonic.Mov) return heldBy(op1Register);
  if (mnemonic === Mnemonic.Lea && instruction.memoryIndex === Register.None)
    return moved(heldBy(instruction.memoryBase), signed(instruction.memoryDisplacement));
  const isConstant = op1Kind === OpKind.Immediate8to64 || op1Kind === OpKind.Immediate32to64;
  if (!isConstant || (mnemonic !== Mnemonic.Add && mnemonic !== Mnemonic.Sub)) return undefined;
  return moved(heldBy(op0Register), (mnemonic === Mnemonic.Add ? 1 : -1) * signed(instruction.immediate(1)));
}

function apply(instruction: iced.Instruction, way: Way): void {
  const { mnemonic, op0Register } = instruction;
  if (mnemonic === Mnemonic.Cmp || mnemonic === Mnemonic.Test) return;
  if (mnemonic === Mnemonic.Leave) way.stack = way.frame;
  if (mnemonic === Mnemonic.Leave || (mnemonic === Mnemonic.Pop && op0Register === Register.RBP)) {
    // What lies under the stack pointer was pushed on this way, and is still in its register.
    way.savedFrame = way.stack?.register === REGISTER.rsp && way.stack.offset < 0 ? undefined : way.stack;
    [way.stack, way.frame] = [moved(way.stack, WORD), undefined];
  } else if (instruction.isStackInstruction) way.stack = moved(way.stack, instruction.stackPointerIncrement);
  else if (op0Register === Register.RSP) way.stack = resultOf(instruction, way);
  else if (op0Register === Register.RBP || op0Register === Register.EBP) way.frame = resultOf(instruction, way);
}

/** After a call that never returns, a way runs on into the next function. The stack is then out of step by a word. */
function ruleAtReturn({ stack, savedFrame, atCall }: Way): UnwindRule | undefined {
  if (!stack || stack.offset < 0) return undefined;
  if (atCall?.register === stack.register && (stack.offset + WORD - atCall.offset) % ALIGNMENT !== 0) return undefined;
  const addressOf = (place: Place) => (walk: Walk) => walk.registers[place.register]! + place.offset;
  return {
    frame: addressOf(moved(stack, WORD)!),
    saved: [
      { register: REGISTER.pc, isInMemory: true, formula: addressOf(stack) },
      ...(savedFrame ? [{ register: REGISTER.rbp, isInMemory: true, formula: addressOf(savedFrame) }] : []),
    ],
  };
}

/** Follows a way as far as it goes straight on, and adds its branches to `ways`. True where it returns. */
function follow(file: ElfFile, way: Way, ways: Way[], seen: Set<number>): boolean {
  const code = { start: way.address, end: way.address + MOST_STRAIGHT_BYTES };
  for (const instruction of instructionsIn(file, code)) {
    const [address, flow] = [Number(instruction.ip), instruction.flowControl];
    if (seen.has(address) || seen.size >= MOST_INSTRUCTIONS || instruction.mnemonic === Mnemonic.Hlt) return false;
    seen.add(address);
    // A jump through the global offset table is a tail call.
    if (flow === FlowControl.Return || (flow === FlowControl.IndirectBranch && instruction.isIpRelMemoryOperand))
      return true;
    if (flow === FlowControl.UnconditionalBranch || flow === FlowControl.ConditionalBranch)
      ways.push({ ...way, address: Number(instruction.nearBranchTarget) });
    if (instruction.mnemonic === Mnemonic.Call) way.atCall ??= way.stack;
    else if (flow === FlowControl.Next) apply(instruction, way);
    else if (flow !== FlowControl.ConditionalBranch && instruction.mnemonic !== Mnemonic.Syscall) return false;
  }
  return false;
}

/** `address` is that of the next instruction to run. Undefined where no way from it is seen to return. */
export function ruleFromCode(file: ElfFile, address: number, isAfterCall: boolean): UnwindRule | undefined {
  const [stack, frame] = [REGISTER.rsp, REGISTER.rbp].map((register) => ({ register, offset: 0 }));
  const ways: Way[] = [{ address, stack, frame, atCall: isAfterCall ? stack : undefined }];
  const seen = new Set<number>();
  for (const way of ways) {
    const rule = file.isCode(way.address) && follow(file, way, ways, seen) && ruleAtReturn(way);
    if (rule) return rule;
  }
  return undefined;
}
