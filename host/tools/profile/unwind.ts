// Walks a copy of a thread's stack.

import { basename } from "node:path";
import { isDynamicLoader } from "../../model/dynamic-loader.js";
import { WORD } from "../../model/record-layout.js";
import { readWord } from "../../system/perf/records.js";
import { REGISTER } from "../../x86/index.js";
import { type Code, type Layout, OWN_CODE } from "./layout.js";
import { OUTERMOST, ruleOfDepth, type UnwindRule, type Walk } from "./unwind-rules.js";

export interface ThreadState {
  /** In DWARF's order. One that is not known is NaN. */
  readonly registers: readonly number[];
  /** From the stack pointer up. */
  readonly stack: Buffer;
}

export interface Stack {
  readonly pc: number;
  /** `interrupted` says that `pc` is the instruction itself, and not the one after a call. */
  readonly callers: readonly { readonly pc: number; readonly interrupted: boolean }[];
  /** The outermost frame was reached. */
  readonly complete: boolean;
}

export const NO_STACK: Stack = { pc: 0, callers: [], complete: false };
export const MOST_CALLERS = 1024;

/** The last resort. Just-in-time compilers keep this chain. */
const BY_FRAME_POINTER = ruleOfDepth(REGISTER.rbp, WORD);

class StackWalk implements Walk {
  readonly registers: number[];
  frame = NaN;
  readonly #stack: Buffer;
  readonly #base: number;
  readonly #values: number[] = [];

  constructor({ registers, stack }: ThreadState) {
    this.registers = [...registers];
    this.#stack = stack;
    this.#base = registers[REGISTER.rsp]!;
  }

  read(address: number): number {
    const at = address - this.#base;
    return at >= 0 && at <= this.#stack.length - WORD ? readWord(this.#stack, at) : NaN;
  }

  /** False where the rule leads to no frame further out. */
  leave({ frame, saved, isSignal }: UnwindRule): boolean {
    const { registers } = this;
    this.frame = frame(this);
    if (!(isSignal || this.frame >= registers[REGISTER.rsp]!)) return false;
    // Every value comes from this frame's registers, so none is replaced until all are worked out.
    saved.forEach(({ register, isInMemory, formula }, index) => {
      const place = formula(this);
      // An epilogue's rules still name the slots that it has popped.
      const isPopped = place < this.#base && register !== REGISTER.rip;
      this.#values[index] = !isInMemory ? place : isPopped ? registers[register]! : this.read(place);
    });
    registers[REGISTER.rsp] = this.frame;
    saved.forEach(({ register }, index) => (registers[register] = this.#values[index]!));
    return true;
  }
}

/** A rule that is read from the code is believed only if it leads to a return address. */
function ruleFromCode({ file, bias }: Code, isAfterCall: boolean, walk: Walk, layout: Layout): UnwindRule | undefined {
  const rule = file?.ruleFromCode(walk.registers[REGISTER.rip]! - bias, isAfterCall);
  return rule && layout.followsCall(walk.read(rule.frame(walk) - WORD)) ? rule : undefined;
}

/** /proc gives no frame pointer for a waiting thread. A function that needs one mostly has a frame of a fixed size. */
function guessFramePointer(frameSize: number, walk: Walk, layout: Layout): number {
  const pointer = walk.registers[REGISTER.rsp]! + frameSize;
  return layout.followsCall(walk.read(pointer + WORD)) ? pointer : NaN;
}

export function unwind(state: ThreadState, layout: Layout): Stack {
  const walk = new StackWalk(state);
  const { registers } = walk;
  const callers: Stack["callers"][number][] = [];
  const ending = (complete: boolean): Stack => ({ pc: state.registers[REGISTER.rip]!, callers, complete });
  let instruction = registers[REGISTER.rip]!;
  let code = layout.at(instruction);
  while (code && code.path !== OWN_CODE && callers.length < MOST_CALLERS) {
    const rule =
      code.file?.ruleAt(instruction - code.bias) ??
      ruleFromCode(code, instruction !== registers[REGISTER.rip], walk, layout) ??
      BY_FRAME_POINTER;
    // The dynamic loader's first instructions have no unwind data.
    const isLoadersEntry =
      rule === BY_FRAME_POINTER && registers[REGISTER.rbp] === 0 && isDynamicLoader(basename(code.path));
    if (rule === OUTERMOST || isLoadersEntry) return ending(true);
    if (code.file && Number.isNaN(registers[REGISTER.rbp]) && Number.isNaN(rule.frame(walk)))
      registers[REGISTER.rbp] = guessFramePointer(code.file.frameSizeAt(instruction - code.bias), walk, layout);
    if (!walk.leave(rule)) break;
    const [pc, interrupted] = [registers[REGISTER.rip]!, rule.isSignal === true];
    if (pc === 0) return ending(rule !== BY_FRAME_POINTER);
    // A call may be its function's last instruction, so the rule is that of the byte before its return address.
    instruction = interrupted ? pc : pc - 1;
    code = layout.at(instruction);
    if (code) callers.push({ pc, interrupted });
  }
  return ending(false);
}
