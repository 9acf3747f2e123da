// Finds every `syscall` instruction of a module, which calls it may make, and where code can run before and after it.

import iced = require("iced-x86");
import { SYSCALL } from "../generated/layout.js";
import type { GeneralRegister } from "../model/registers.js";
import { constant, missing, register, type Term } from "../model/term.js";
import { type Approach, waysInto } from "./approaches.js";
import { endOf } from "./decode.js";
import { indexOfInstruction, type ModuleCode, reachedFromStart } from "./module-code.js";
import { FunctionFlow, withDecoded } from "./register-origins.js";
import { registerNamed } from "./step-terms.js";
import { SIGNAL_CALLS, startsInstruction } from "./watched-calls.js";

const NOT_YET_SET = "not set yet: the hit comes before the thread gives up its stack";

export interface SystemCallInstruction {
  readonly address: number;
  /** Undefined where the instruction may make any call. */
  readonly numbers: readonly number[] | undefined;
  /** The previous instruction takes the number from the start of a structure. */
  readonly isNumberPointedTo: boolean;
  /** Each call passes exactly one approach. */
  readonly approaches: readonly Approach[];
  /** Absent where the code does not expect a return, or has no stack then. */
  readonly next?: {
    readonly address: number;
    /** Control may come there in another way too. */
    readonly isShared: boolean;
    /** It surely may, by a direct branch, or as the start of another function. */
    readonly isJoined: boolean;
  };
}

function foreseen(flow: FunctionFlow, index: number, name: GeneralRegister): Term {
  const [only, other] = flow.constantsIn(registerNamed(name), index) ?? [];
  return only !== undefined && other === undefined ? constant(only) : missing(NOT_YET_SET);
}

/** A `syscall` cannot move, so where branches land on it there is no room for a patch, and the paths to it are probed. */
function approachesTo(flow: FunctionFlow, index: number): Approach[] {
  const { module, code } = flow;
  const { address } = code.instructions[index]!;
  const earlier = lastWithStack(flow, index);
  if (earlier !== undefined) {
    return [{ address: code.instructions[earlier]!.address, registerAt: (name) => foreseen(flow, index, name) }];
  }
  const direct = [{ address, registerAt: register }];
  if (!module.isBranchTarget(code, index)) return direct;

  const ways = [...waysInto(flow, index).values()];
  return ways.length > 0 && ways.every((way) => way !== undefined) ? ways : direct;
}

function loadsEaxFromStart({ code, op0Register, memoryDisplacement }: iced.Instruction): boolean {
  return code === iced.Code.Mov_r32_rm32 && op0Register === iced.Register.EAX && memoryDisplacement === 0n;
}

function describe(flow: FunctionFlow, index: number): SystemCallInstruction | undefined {
  const { module, code } = flow;
  const { address } = code.instructions[index]!;
  const numbers = flow.constantsIn(iced.Register.RAX, index);
  // Hand-written code keeps data among its instructions, and a patch would change it.
  const hasSwitch = !code.opaque && code.instructions.some((it) => it.flow === "indirect-jump");
  if (!numbers && !hasSwitch && !reachedFromStart(code).has(address)) return undefined;

  const previous = code.instructions[index - 1];
  const isNumberPointedTo = !numbers && !!previous?.mayFault && withDecoded(module, previous, loadsEaxFromStart);
  const found = { address, numbers, isNumberPointedTo, approaches: approachesTo(flow, index) };
  const after = endOf(code.instructions[index]!);
  if (code.instructions[index + 1]?.flow === "signal" || dropsStack(flow, index)) return found;
  const isJoined = after >= code.end || flow.branchesTo(after).length > 0;
  return { ...found, next: { address: after, isJoined, isShared: isJoined || module.isBranchTarget(code, index + 1) } };
}

export function findSystemCalls(module: ModuleCode): SystemCallInstruction[] {
  let flow: FunctionFlow | undefined;
  return module.systemCallBytes.flatMap((address) => {
    // Most are parts of other instructions, which is much cheaper to find out than all that is known of a function.
    const range = module.rangeAt(address);
    const start = Number(range?.start);
    if (!range || !startsInstruction(module.bytes(start, Number(range.end)), start, address)) return [];
    const code = module.functionAt(address)!;
    const index = indexOfInstruction(code, address);
    if (index < 0) return [];
    if (flow?.code !== code) flow = new FunctionFlow(module, code);
    return describe(flow, index) ?? [];
  });
}

/** Whether a watched call turns out to leave signal handling alone, by every path to it. */
export function leavesSignalsAlone(module: ModuleCode, address: number): boolean {
  const code = module.functionAt(address);
  const index = code ? indexOfInstruction(code, address) : -1;
  const numbers = index < 0 ? undefined : new FunctionFlow(module, code!).constantsIn(iced.Register.RAX, index);
  return !!numbers && ![...SIGNAL_CALLS, SYSCALL.rt_sigreturn].some((number) => numbers.includes(number));
}

// A thread may give up its stack just before it exits: musl unmaps it, and Go hands it back to its runtime. A hit needs a
// stack, so none may happen in between.

const { RAX } = iced.Register;
const EXIT = 60;
/** Such code is a few lines of assembly. */
const MOST_INSTRUCTIONS = 6;

function makesOnly(flow: FunctionFlow, index: number, number: number): boolean {
  return (
    flow.code.instructions[index]?.flow === "system-call" && flow.constantsIn(RAX, index)?.join() === String(number)
  );
}

/** For an `exit` that may have no stack, the index of the last instruction before which there surely is one. */
function lastWithStack(flow: FunctionFlow, index: number): number | undefined {
  const { instructions } = flow.code;
  if (!makesOnly(flow, index, EXIT)) return undefined;
  for (let at = index - 1; at >= Math.max(0, index - MOST_INSTRUCTIONS); at--) {
    const instruction = instructions[at]!;
    if (flow.branchesTo(endOf(instruction)).length > 0) return undefined;
    if (makesOnly(flow, at, SYSCALL.munmap)) return at;
    if (instruction.flow !== "next") return undefined;
    if (instruction.mayFault) return at;
  }
  return undefined;
}

/** Whether the instruction is the `munmap` before an `exit` that has no stack. */
function dropsStack(flow: FunctionFlow, index: number): boolean {
  const later = Array.from({ length: MOST_INSTRUCTIONS }, (_, distance) => index + 1 + distance);
  return later.some((at) => lastWithStack(flow, at) === index);
}
