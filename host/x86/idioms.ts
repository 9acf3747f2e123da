// Recognises short, fixed sequences that compilers and C libraries write.

import iced = require("iced-x86");
import { SYSCALL } from "../generated/layout.js";
import { encode } from "./codegen/encode.js";
import { eax } from "./codegen/operands.js";
import { type CodeRange, type CodeSource, visitCode } from "./decode.js";
import { SYSCALL_BYTES } from "./function-ranges.js";

const { FlowControl, MemorySize, Mnemonic, OpKind, Register } = iced;

/** The offsets of `stackguard0` and `stackguard1` in a goroutine, which r14 points to. */
const STACK_GUARDS = [16n, 24n];
const LONGEST_STACK_CHECK = 128;

type CheckStep = "loadsGoroutine" | "prepares" | "compares" | "branches" | "other";

/** cmd/internal/obj/x86 writes the stack check from these instructions, with r12 as its only scratch register. */
function stepOf({ mnemonic, op0Register, memoryBase, memoryDisplacement, segmentPrefix }: iced.Instruction): CheckStep {
  if (mnemonic === Mnemonic.Jbe) return "branches";
  if (mnemonic === Mnemonic.Cmp) {
    return memoryBase === Register.R14 && STACK_GUARDS.includes(memoryDisplacement) ? "compares" : "other";
  }
  if (mnemonic === Mnemonic.Nop || mnemonic === Mnemonic.Jb) return "prepares";
  if (![Mnemonic.Mov, Mnemonic.Lea, Mnemonic.Sub].includes(mnemonic)) return "other";
  if (op0Register === Register.R14) return segmentPrefix === Register.FS ? "loadsGoroutine" : "prepares";
  return op0Register === Register.R12 ? "prepares" : "other";
}

/** A Go function's stack check, which may be empty. Only a function of ABI0 has to load its goroutine first. */
export function goStackCheck(code: CodeSource, { start, end }: CodeRange): { end: number; loadsGoroutine: boolean } {
  const steps = new Set<CheckStep>();
  let next = start;
  visitCode(code, { start, end: Math.min(end, start + LONGEST_STACK_CHECK) }, (it) => {
    steps.add(stepOf(it));
    next += it.length;
    return !steps.has("branches") && !steps.has("other");
  });
  const isChecked = steps.has("compares") && steps.has("branches");
  return { end: isChecked ? next : start, loadsGoroutine: steps.has("loadsGoroutine") };
}

function storesWordAtPointer(it: iced.Instruction): boolean {
  const isStore = (it.mnemonic === Mnemonic.Mov || it.mnemonic === Mnemonic.And) && it.op0Kind === OpKind.Memory;
  const isWord = it.memorySize === MemorySize.UInt64 || it.memorySize === MemorySize.Int64;
  return (
    isStore &&
    isWord &&
    it.memoryDisplacement === 0n &&
    it.memoryIndex === Register.None &&
    it.memoryBase !== Register.RSP
  );
}

/**
 * For each store of a word to where a register points, the next instruction that branches or is atomic. The stores
 * that the compiler has moved behind it are done by then, and no other thread has been told of them.
 */
export function endsOfWordStores(code: CodeSource, range: CodeRange): number[] {
  const ends: number[] = [];
  let hasStored = false;
  visitCode(code, range, (it, address) => {
    const isAtomic = it.hasLockPrefix || it.mnemonic === Mnemonic.Xchg;
    const isEnd = isAtomic || it.flowControl !== FlowControl.Next;
    if (isEnd && hasStored) ends.push(address);
    hasStored = !isEnd && (hasStored || storesWordAtPointer(it));
    return true;
  });
  return ends;
}

/** For a function that only returns the thread pointer plus a constant, that constant. */
export function threadPointerOffset(code: CodeSource, range: CodeRange): bigint | undefined {
  let offset: bigint | undefined;
  let returned: bigint | undefined;
  visitCode(code, range, (it) => {
    if (it.mnemonic === Mnemonic.Ret) returned = offset;
    if (it.op0Register !== Register.RAX) return it.mnemonic === Mnemonic.Endbr64;
    const isThreadPointer =
      it.segmentPrefix === Register.FS && it.memoryBase === Register.None && it.memoryDisplacement === 0n;
    const addsConstant = it.mnemonic === Mnemonic.Add && it.op1Kind === OpKind.Immediate8to64;
    if (it.mnemonic === Mnemonic.Mov && isThreadPointer) offset = 0n;
    else if (addsConstant && offset !== undefined) offset += it.immediate8to64;
    else return false;
    return true;
  });
  return returned;
}

/** musl's `__set_thread_area` is assembly, and so the same in every build. */
const MUSL_SET_THREAD_AREA = Buffer.from("4889febf02100000b89e0000000f05c3", "hex");
const asksForTid = (): Buffer => Buffer.from(encode("Mov_r32_imm32", [eax, SYSCALL.set_tid_address]));
/** `mov [register + byte], eax`: the opcode, and the ModRM byte without its register. */
const STORE_EAX = { opcode: 0x89, modRM: 0x40, modRMMask: 0xf8, needsSib: 0x44 };
const NEARBY = 64;

export const isMuslCode = (text: Buffer): boolean => text.includes(MUSL_SET_THREAD_AREA);

/** Where musl's main thread stores the result of set_tid_address. */
export function findMuslTidOffset(text: Buffer, candidates: readonly number[]): number | undefined {
  for (let at = 0; (at = text.indexOf(asksForTid(), at)) >= 0; at++) {
    const call = text.subarray(at, at + NEARBY).indexOf(SYSCALL_BYTES);
    const after = call < 0 ? [] : [...text.subarray(at + call, at + call + NEARBY)];
    const offsets = after.map((byte, index) => {
      const modRM = after[index + 1]!;
      const isStore = byte === STORE_EAX.opcode && (modRM & STORE_EAX.modRMMask) === STORE_EAX.modRM;
      return isStore ? after[index + (modRM === STORE_EAX.needsSib ? 3 : 2)] : undefined;
    });
    const found = offsets.find((offset) => candidates.includes(offset!));
    if (found !== undefined) return found;
  }
  return undefined;
}
