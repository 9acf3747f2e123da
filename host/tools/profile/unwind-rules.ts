// Unwind rules as closures over numbers, since a profile applies each to thousands of samples.

import { WORD } from "../../model/record-layout.js";
import type { UnwindRow } from "../../symbols/dwarf/call-frames.js";
import { OP } from "../../symbols/dwarf/constants.js";
import type { Expression } from "../../symbols/dwarf/operations.js";
import type { ObjectFile } from "../../symbols/object-file.js";
import { findSavedSlots, REGISTER } from "../../x86/index.js";

/** A frame that is being left. What is not known is NaN. */
export interface Walk {
  readonly registers: readonly number[];
  /** The canonical frame address, once it has been worked out. */
  readonly frame: number;
  read(address: number): number;
}

type Formula = (walk: Walk) => number;

export interface UnwindRule {
  readonly frame: Formula;
  /** The registers in which the caller had other values, and where those values are. */
  readonly saved: readonly { readonly register: number; readonly isInMemory: boolean; readonly formula: Formula }[];
  /** The kernel made the frame, and its "caller" is the code that a signal interrupted. */
  readonly isSignal?: boolean;
}

const UNKNOWN: Formula = () => NaN;
export const OUTERMOST: UnwindRule = { frame: UNKNOWN, saved: [] };

function registerPlus(register: number, offset: number): Formula {
  return ({ registers }) => (registers[register] ?? NaN) + offset;
}

/** The return address is `depth` bytes above `register`, with the caller's frame pointer under it. */
export function ruleOfDepth(register: number, depth: number): UnwindRule {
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

function formulaOf({ operations }: Expression): Formula {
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
