// What a function's machine code tells about its stack frame, where unwind data and debug information do not.

import iced = require("iced-x86");
import { WORD } from "../model/record-layout.js";
import { REGISTER } from "./abi.js";
import { type CodeRange, type CodeSource, instructionAt, visitCode } from "./decode.js";
import { dwarfNumberOf } from "./register-use.js";

const { FlowControl, MemorySizeExt, Mnemonic, OpKind, Register } = iced;
const MOST_INSTRUCTIONS = 4000;
const MOST_BYTES_WITHOUT_JUMP = 8 << 10;
const LONGEST_PROLOGUE = 256;
const STACK_ALIGNMENT_AT_CALL = 16;
/** The commonest first. */
const CALL_LENGTHS = [5, 2, 3, 4, 6, 7, 8];

/** An address, as an offset from what a register holds where the search begins. */
interface Place {
  readonly register: number;
  readonly offset: number;
}

/** Where a function keeps its return address, and its caller's frame pointer unless that is still in its register. */
interface SavedSlots {
  readonly returnAddress: Place;
  readonly framePointer: Place | undefined;
}

/** One path through the code, with its stack and frame pointers. A pointer is undefined once it cannot be told. */
interface Path {
  address: number;
  stack: Place | undefined;
  frame: Place | undefined;
  /** Where the caller's frame pointer is kept. */
  savedFrame?: Place | undefined;
  /** The stack pointer at the first call on the path. */
  atCall?: Place | undefined;
}

const moved = (place: Place | undefined, by: number): Place | undefined =>
  place && { register: place.register, offset: place.offset + by };
const signed = (word: bigint): number => Number(BigInt.asIntN(64, word));

/** What an instruction gives its first operand, where that can be told. */
function resultOf(instruction: iced.Instruction, path: Path): Place | undefined {
  const heldBy = (register: iced.Register): Place | undefined =>
    register === Register.RSP ? path.stack : register === Register.RBP ? path.frame : undefined;
  const { mnemonic, op0Register, op1Register, op1Kind } = instruction;
  if (mnemonic === Mnemonic.Mov) return heldBy(op1Register);
  if (mnemonic === Mnemonic.Lea && instruction.memoryIndex === Register.None)
    return moved(heldBy(instruction.memoryBase), signed(instruction.memoryDisplacement));
  const isConstant = op1Kind === OpKind.Immediate8to64 || op1Kind === OpKind.Immediate32to64;
  if (!isConstant || (mnemonic !== Mnemonic.Add && mnemonic !== Mnemonic.Sub)) return undefined;
  return moved(heldBy(op0Register), (mnemonic === Mnemonic.Add ? 1 : -1) * signed(instruction.immediate(1)));
}

function apply(instruction: iced.Instruction, path: Path): void {
  const { mnemonic, op0Register } = instruction;
  if (mnemonic === Mnemonic.Cmp || mnemonic === Mnemonic.Test) return;
  if (mnemonic === Mnemonic.Leave) path.stack = path.frame;
  if (mnemonic === Mnemonic.Leave || (mnemonic === Mnemonic.Pop && op0Register === Register.RBP)) {
    // What lies under the stack pointer was pushed on this path, and is still in its register.
    path.savedFrame = path.stack?.register === REGISTER.rsp && path.stack.offset < 0 ? undefined : path.stack;
    [path.stack, path.frame] = [moved(path.stack, WORD), undefined];
  } else if (instruction.isStackInstruction) path.stack = moved(path.stack, instruction.stackPointerIncrement);
  else if (op0Register === Register.RSP) path.stack = resultOf(instruction, path);
  else if (op0Register === Register.RBP || op0Register === Register.EBP) path.frame = resultOf(instruction, path);
}

/** After a call that never returns, a path runs on into the next function. The stack is then out of step by a word. */
function slotsAtReturn({ stack, savedFrame, atCall }: Path): SavedSlots | undefined {
  if (!stack || stack.offset < 0) return undefined;
  const popped = atCall?.register === stack.register ? stack.offset + WORD - atCall.offset : 0;
  return popped % STACK_ALIGNMENT_AT_CALL === 0 ? { returnAddress: stack, framePointer: savedFrame } : undefined;
}

/** Follows a path as far as it goes straight on, and adds its branches to `paths`. True where it returns. */
function follow(code: CodeSource, path: Path, paths: Path[], seen: Set<number>): boolean {
  let returns = false;
  visitCode(code, { start: path.address, end: path.address + MOST_BYTES_WITHOUT_JUMP }, (instruction, address) => {
    const { mnemonic, flowControl: flow } = instruction;
    if (seen.has(address) || seen.size >= MOST_INSTRUCTIONS || mnemonic === Mnemonic.Hlt) return false;
    seen.add(address);
    // A jump through the global offset table is a tail call.
    returns = flow === FlowControl.Return || (flow === FlowControl.IndirectBranch && instruction.isIpRelMemoryOperand);
    if (flow === FlowControl.UnconditionalBranch || flow === FlowControl.ConditionalBranch)
      paths.push({ ...path, address: Number(instruction.nearBranchTarget) });
    if (mnemonic === Mnemonic.Call) path.atCall ??= path.stack;
    else if (flow === FlowControl.Next) apply(instruction, path);
    else return flow === FlowControl.ConditionalBranch || mnemonic === Mnemonic.Syscall;
    return true;
  });
  return returns;
}

/** Follows the code from `address` to a return, and sees what it pops. Undefined where no path is seen to return. */
export function findSavedSlots(code: CodeSource, address: number, isAfterCall: boolean): SavedSlots | undefined {
  const [stack, frame] = [REGISTER.rsp, REGISTER.rbp].map((register) => ({ register, offset: 0 }));
  const paths: Path[] = [{ address, stack, frame, atCall: isAfterCall ? stack : undefined }];
  const seen = new Set<number>();
  for (const path of paths) {
    const slots = code.isCode(path.address) && follow(code, path, paths, seen) && slotsAtReturn(path);
    if (slots) return slots;
  }
  return undefined;
}

/** Whether the bytes before `address` read as a call. */
export function followsCall(code: CodeSource, address: number): boolean {
  return CALL_LENGTHS.some((length) => {
    const instruction = code.isCode(address - length) ? instructionAt(code, address - length) : undefined;
    return instruction?.flow === "call" && instruction.length === length;
  });
}

/** How far the prologue at `start` moves the stack pointer under the frame pointer. NaN where that varies. */
export function frameSize(code: CodeSource, { start, end }: CodeRange): number {
  let size: number | undefined;
  visitCode(code, { start, end: Math.min(end, start + LONGEST_PROLOGUE) }, (instruction) => {
    const { mnemonic, op0Register, op1Register, op1Kind } = instruction;
    if (size === undefined) {
      if (mnemonic === Mnemonic.Mov && op0Register === Register.RBP && op1Register === Register.RSP) size = 0;
    } else if (instruction.flowControl !== FlowControl.Next) {
      return false;
    } else if (mnemonic === Mnemonic.Push) {
      size += WORD;
    } else if (op0Register === Register.RSP) {
      const isFixed = op1Kind !== OpKind.Register && (mnemonic === Mnemonic.Sub || mnemonic === Mnemonic.Add);
      size += isFixed ? Math.abs(signed(instruction.immediate(1))) : NaN;
    }
    return true;
  });
  return size ?? NaN;
}

/** The instruction at `address` moves a value to the offsets from `start` to `end` from the register `base`. */
export interface FrameStore extends CodeRange {
  readonly base: number;
  readonly address: number;
}

/** The moves into the frame before the first branch or call of `range`, and where that branch or call is. */
export function prologueStores(code: CodeSource, range: CodeRange): { stores: FrameStore[]; end: number } {
  const stores: FrameStore[] = [];
  let end = range.start;
  visitCode(code, range, (it, address) => {
    if (it.flowControl !== FlowControl.Next) return false;
    end += it.length;
    const isInFrame = it.op0Kind === OpKind.Memory && [Register.RSP, Register.RBP].includes(it.memoryBase);
    if (!isInFrame || !/^V?mov/i.test(Mnemonic[it.mnemonic])) return true;
    const start = signed(it.memoryDisplacement);
    stores.push({ base: dwarfNumberOf(it.memoryBase), address, start, end: start + MemorySizeExt.size(it.memorySize) });
    return true;
  });
  return { stores, end };
}
