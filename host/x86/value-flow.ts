// What a function's code shows of the values that it is given, and of those that it returns.

import iced = require("iced-x86");
import { WORD } from "../model/record-layout.js";
import { ABI } from "./abi.js";
import { type CodeRange, type CodeSource, isImmediate, summarize, visitCode } from "./decode.js";
import { dwarfNumberOf, readAtAllBy, writtenBy } from "./register-use.js";

const { MemorySizeExt, Mnemonic, OpKind, Register } = iced;

/** An instruction that reads at an offset from a pointer, or computes that address. */
export interface PointerUse {
  readonly offset: number;
  /** Where the instruction ends. */
  readonly end: number;
  /** Where it only loads one word: DWARF's number for the register that gets it. */
  readonly loadsInto: number | undefined;
}

/** The uses of the pointer that a function gets in `register`. `end` is the first instruction that may lose it. */
export function pointerUses(code: CodeSource, range: CodeRange, register: number): { uses: PointerUse[]; end: number } {
  const uses: PointerUse[] = [];
  let end = range.start;
  const isPointer = (it: iced.Register): boolean => it !== Register.None && dwarfNumberOf(it) === register;
  visitCode(code, range, (it, address) => {
    end = address;
    const isRegister = it.op0Kind === OpKind.Register;
    const use = { end: address + it.length, loadsInto: undefined };
    if (isPointer(it.memoryBase)) {
      const isLoad = it.mnemonic === Mnemonic.Mov && isRegister && MemorySizeExt.size(it.memorySize) === WORD;
      const loadsInto = isLoad && it.memoryIndex === Register.None ? dwarfNumberOf(it.op0Register) : undefined;
      uses.push({ ...use, offset: Number(BigInt.asIntN(64, it.memoryDisplacement)), loadsInto });
    } else if (it.mnemonic === Mnemonic.Add && isRegister && isPointer(it.op0Register) && isImmediate(it.op1Kind)) {
      uses.push({ ...use, offset: Number(it.immediate(1)) });
    }
    return ["next", "branch"].includes(summarize(it, address).flow) && !writtenBy(it).some(isPointer);
  });
  return { uses, end };
}

const RESULT_REGISTERS = [...ABI.results.integers, ...ABI.results.vectors];
/** These write a register that may not be wanted: to align the stack, or beside another result. */
const WRITES_IN_PASSING = /^(Pop|Xchg|Xadd|I?div|Mulx?|Cmpxchg.*)$/i;

/** No result points into the frame. Such a register is for an empty `asm`, as in Rust's `black_box`. */
function takesStackAddress({ mnemonic, memoryBase, op1Kind, op1Register }: iced.Instruction): boolean {
  if (mnemonic === Mnemonic.Lea) return memoryBase === Register.RSP || memoryBase === Register.RBP;
  return mnemonic === Mnemonic.Mov && op1Kind === OpKind.Register && op1Register === Register.RSP;
}

/** The registers of a result that some `ret` finds just written and not yet read, as only a result would be. */
export function registersLeftIn(code: CodeSource, range: CodeRange): Set<number> {
  const left = new Set<number>();
  /** For each such register: whether its instruction also set the flags. */
  const unread = new Map<number, boolean>();
  visitCode(code, range, (it, address) => {
    const { flow } = summarize(it, address);
    if (flow === "return") for (const register of unread.keys()) left.add(register);
    if (flow !== "next") unread.clear();
    if (it.rflagsRead !== 0) for (const [register, setFlags] of unread) if (setFlags) unread.delete(register);
    for (const register of readAtAllBy(it)) unread.delete(dwarfNumberOf(register));
    const mayBeResult = flow === "next" && !WRITES_IN_PASSING.test(Mnemonic[it.mnemonic]) && !takesStackAddress(it);
    const written = mayBeResult ? writtenBy(it) : [];
    const [only, other] = new Set(written.map(dwarfNumberOf));
    if (other === undefined && RESULT_REGISTERS.includes(only!)) unread.set(only!, it.rflagsModified !== 0);
    return true;
  });
  return left;
}
