// Registers by their DWARF numbers, and what the System V ABI and Go's ABIInternal pass in them.

import { ARGUMENT_REGISTERS, GENERAL_REGISTERS, GO_ARGUMENT_REGISTERS } from "../model/registers.js";

/** The general registers come first. `rip` is also the return address in unwind rules. */
export const REGISTER = { rbp: 6, rsp: 7, rip: 16, xmm0: 17, xmm15: 32, st0: 33, st7: 40, eflags: 49 } as const;

const general = (names: readonly string[]): number[] =>
  names.map((name) => GENERAL_REGISTERS.findIndex((it) => it === name));
const vectors = (length: number): number[] => Array.from({ length }, (_, index) => REGISTER.xmm0 + index);

export const ABI = {
  arguments: { integers: general(ARGUMENT_REGISTERS), vectors: vectors(8) },
  results: { integers: general(["rax", "rdx"]), vectors: vectors(2) },
  /** In Go, xmm15 always holds zero. */
  goArguments: { integers: general(GO_ARGUMENT_REGISTERS), vectors: vectors(15) },
  calleeSaved: general(["rbx", "rbp", "r12", "r13", "r14", "r15"]),
} as const;
