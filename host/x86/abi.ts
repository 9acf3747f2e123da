// Registers by their DWARF numbers, and what the System V ABI and Go's ABIInternal pass in them.

import { SYSCALL } from "../generated/layout.js";
import { once } from "../model/memo.js";
import { WORD } from "../model/record-layout.js";
import { ARGUMENT_REGISTERS, GENERAL_REGISTERS, GO_ARGUMENT_REGISTERS } from "../model/registers.js";
import { encode } from "./codegen/encode.js";
import { rax } from "./codegen/operands.js";

/** The general registers come first. `rip` is also the return address in unwind rules. */
export const REGISTER = { rdx: 1, rbp: 6, rsp: 7, rip: 16, xmm0: 17, xmm15: 32, st0: 33, st7: 40, eflags: 49 } as const;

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

/** What signal handlers return into. */
export const sigreturnCode = once(() =>
  Buffer.concat([encode("Mov_rm64_imm32", [rax, SYSCALL.rt_sigreturn]), encode("Syscall", [])]),
);

/** Its unwind data starts a byte early, which may be in the middle of another instruction. */
export function isSigreturn(functionBytes: Uint8Array): boolean {
  return [0, 1].some((skip) => sigreturnCode().every((byte, index) => functionBytes[skip + index] === byte));
}

export const DEBUG_REGISTERS = 4;

export interface WatchedBytes {
  readonly address: bigint;
  readonly size: number;
}

/** A debug register takes 1, 2, 4 or 8 bytes, aligned. Tracepoints on the same memory share registers. */
export function debugRegistersFor(watched: readonly WatchedBytes[]): WatchedBytes[] {
  const pieces = new Map<string, WatchedBytes>();
  for (const { address: start, size: whole } of watched) {
    for (let done = 0, size; done < whole; done += size) {
      const address = start + BigInt(done);
      size = WORD;
      while (size > whole - done || address % BigInt(size) !== 0n) size /= 2;
      pieces.set(`${address} ${size}`, { address, size });
    }
  }
  return [...pieces.values()];
}
