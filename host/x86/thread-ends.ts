// A thread may give up its stack just before it exits: musl unmaps it, and Go hands it back to its runtime. A hit needs a
// stack, so none may happen in between.

import iced = require("iced-x86");
import { SYSCALL } from "../generated/layout.js";
import { endOf } from "./decode.js";
import type { FunctionFlow } from "./register-origins.js";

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
export function lastWithStack(flow: FunctionFlow, index: number): number | undefined {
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
export function dropsStack(flow: FunctionFlow, index: number): boolean {
  const later = Array.from({ length: MOST_INSTRUCTIONS }, (_, distance) => index + 1 + distance);
  return later.some((at) => lastWithStack(flow, at) === index);
}
