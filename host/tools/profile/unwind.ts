// Walks a copy of a thread's stack. Rules are closures over numbers, since each is applied to thousands of samples.

import { basename } from "node:path";
import { isDynamicLoader } from "../../model/dynamic-loader.js";
import { WORD } from "../../model/record-layout.js";
import type { UnwindRow } from "../../symbols/dwarf/call-frames.js";
import { OP } from "../../symbols/dwarf/constants.js";
import type { DwarfExpression } from "../../symbols/dwarf/operations.js";
import type { ObjectFile } from "../../symbols/object-file.js";
import { readWord } from "../../system/perf/records.js";
import { findSavedSlots, REGISTER } from "../../x86/index.js";
import { type Code, type Layout, OWN_CODE } from "./processes.js";

type Formula = (walk: Walk) => number;

export interface UnwindRule {
  readonly frame: Formula;
  /** The registers in which the caller had other values, and where those values are. */
  readonly saved: readonly { readonly register: number; readonly isInMemory: boolean; readonly formula: Formula }[];
  /** The kernel made the frame, and its "caller" is the code that a signal interrupted. */
  readonly isSignal?: boolean;
}

const UNKNOWN: Formula = () => NaN;
const OUTERMOST: UnwindRule = { frame: UNKNOWN, saved: [] };

function registerPlus(register: number, offset: number): Formula {
  return ({ registers }) => (registers[register] ?? NaN) + offset;
}

/** The return address is `depth` bytes above `register`, with the caller's frame pointer under it. */
function ruleOfDepth(register: number, depth: number): UnwindRule {
  const pushed = depth > 0 ? [REGISTER.rip, REGISTER.rbp] : [REGISTER.rip];
  return {
    frame: registerPlus(register, depth + WORD),
    saved: pushed.map((number, index) => ({
      register: number,
      isInMemory: true,
      formula: ({ frame }) => frame - WORD * (index + 1),
    })),
  };
}

/** The operators that compilers, linkers and hand-written assembly use. */
const BINARY = new Map<number, (left: number, right: number) => number>([
  [OP.plus, (left, right) => left + right],
  [OP.minus, (left, right) => left - right],
  [OP.mul, (left, right) => left * right],
  [OP.shl, (left, right) => left * 2 ** right],
  [OP.and, (left, right) => (Number.isInteger(left + right) ? Number(BigInt(left) & BigInt(right)) : NaN)],
  [OP.ge, (left, right) => Number(left >= right)],
]);

function formulaOf({ operations }: DwarfExpression): Formula {
  const stack: Formula[] = [];
  const pop = (): Formula => stack.pop() ?? UNKNOWN;
  for (const { code, number, value } of operations) {
    const [binary, constant] = [BINARY.get(code), Number(value)];
    if (binary) {
      const [right, left] = [pop(), pop()];
      stack.push((walk) => binary(left(walk), right(walk)));
    } else if (code === OP.plusUconst || code === OP.deref) {
      const operand = pop();
      stack.push(code === OP.deref ? (walk) => walk.read(operand(walk)) : (walk) => operand(walk) + constant);
    } else if (code === OP.callFrameCfa) stack.push(({ frame }) => frame);
    else if (code === OP.bregx || code === OP.regx) stack.push(registerPlus(number, code === OP.regx ? 0 : constant));
    else if (code === OP.constu) stack.push(() => constant);
    else if (code !== OP.stackValue) return UNKNOWN;
  }
  return pop();
}

function ruleOfRow({ cfa, registers, isSignal }: UnwindRow): UnwindRule {
  if (!registers?.has(REGISTER.rip)) return OUTERMOST;
  const saved = Array.from(registers, ([register, expression]) => {
    const { code } = expression.operations.at(-1)!;
    return { register, isInMemory: code !== OP.stackValue && code !== OP.regx, formula: formulaOf(expression) };
  });
  return { frame: formulaOf(cfa), saved, isSignal };
}

const GO_OUTERMOST = new Set(["runtime.goexit", "runtime.mstart", "runtime.rt0_go"]);

/** The rule that a module's unwind data gives for one of its file addresses. */
export function ruleFromTables(module: ObjectFile, address: number): UnwindRule | undefined {
  const go = module.isGo ? module.goFunctions().at(address) : undefined;
  // Where Go switches stacks there is no depth, and the walk ends.
  if (go) return GO_OUTERMOST.has(go.name) ? OUTERMOST : ruleOfDepth(REGISTER.rsp, go.depthAt(address) ?? NaN);
  const row = module.frames.rowAt(address, true);
  return row && ruleOfRow(row);
}

/** A rule for code that has no unwind data, as musl has none. `address` is that of the next instruction to run. */
export function ruleFromCode({ file }: ObjectFile, address: number, isAfterCall: boolean): UnwindRule | undefined {
  const slots = findSavedSlots(file, address, isAfterCall);
  if (!slots) return undefined;
  const { returnAddress, framePointer } = slots;
  const places = [[REGISTER.rip, returnAddress] as const, [REGISTER.rbp, framePointer] as const];
  const saved = places.flatMap(([register, at]) =>
    at ? { register, isInMemory: true, formula: registerPlus(at.register, at.offset) } : [],
  );
  return { frame: registerPlus(returnAddress.register, returnAddress.offset + WORD), saved };
}

export interface ThreadState {
  /** In DWARF's order. One that is not known is NaN. */
  readonly registers: readonly number[];
  /** From the stack pointer up. */
  readonly stack: Buffer;
}

export interface Backtrace {
  readonly pc: number;
  /** `interrupted` says that `pc` is the instruction itself, and not the one after a call. */
  readonly callers: readonly { readonly pc: number; readonly interrupted: boolean }[];
  /** The outermost frame was reached. */
  readonly complete: boolean;
}

export const NO_STACK: Backtrace = { pc: 0, callers: [], complete: false };
export const MOST_CALLERS = 1024;

/** The last resort. Just-in-time compilers keep this chain. */
const BY_FRAME_POINTER = ruleOfDepth(REGISTER.rbp, WORD);

/** A frame that is being left. What is not known is NaN. */
class Walk {
  readonly registers: number[];
  /** The canonical frame address, once it has been worked out. */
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
function checkedRuleFromCode(code: Code, isAfterCall: boolean, walk: Walk, layout: Layout): UnwindRule | undefined {
  const rule = code.file?.ruleFromCode(walk.registers[REGISTER.rip]! - code.bias, isAfterCall);
  return rule && layout.followsCall(walk.read(rule.frame(walk) - WORD)) ? rule : undefined;
}

/** /proc gives no frame pointer for a waiting thread. A function that needs one mostly has a frame of a fixed size. */
function guessFramePointer(frameSize: number, walk: Walk, layout: Layout): number {
  const pointer = walk.registers[REGISTER.rsp]! + frameSize;
  return layout.followsCall(walk.read(pointer + WORD)) ? pointer : NaN;
}

export function unwind(state: ThreadState, layout: Layout): Backtrace {
  const walk = new Walk(state);
  const { registers } = walk;
  const callers: Backtrace["callers"][number][] = [];
  const ending = (complete: boolean): Backtrace => ({ pc: state.registers[REGISTER.rip]!, callers, complete });
  let instruction = registers[REGISTER.rip]!;
  let code = layout.at(instruction);
  while (code && code.path !== OWN_CODE && callers.length < MOST_CALLERS) {
    const rule =
      code.file?.ruleAt(instruction - code.bias) ??
      checkedRuleFromCode(code, instruction !== registers[REGISTER.rip], walk, layout) ??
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
