// What only a C library's machine code tells about it.

import iced = require("iced-x86");
import type { ElfSymbol } from "../elf/symbols.js";
import { instructionsIn } from "../instructions.js";
import type { Module } from "../module.js";

/** The functions whose addresses an IFUNC's resolver mentions. It returns one of them. */
export function candidatesOf(module: Module, resolver: ElfSymbol): number[] {
  const { Mnemonic, OpKind } = iced;
  const mentioned = new Set<number>();
  for (const it of instructionsIn(module.file, resolver)) {
    if (it.mnemonic === Mnemonic.Lea && it.isIpRelMemoryOperand) mentioned.add(Number(it.memoryDisplacement));
    const movesConstant =
      it.mnemonic === Mnemonic.Mov && [OpKind.Immediate32, OpKind.Immediate32to64].includes(it.op1Kind);
    if (movesConstant) mentioned.add(it.immediate32);
  }
  return [...mentioned].filter((address) =>
    module
      .symbols()
      .startingAt(address)
      .some((it) => it.kind === "function"),
  );
}

/** musl keeps errno in its record of a thread, and `__errno_location` adds a constant to the thread pointer. */
export function errnoOffset(module: Module): bigint | undefined {
  const { Mnemonic, OpKind, Register } = iced;
  const locator = module.symbols().code.find((it) => it.name === "__errno_location");
  let offset: bigint | undefined;
  for (const it of locator ? instructionsIn(module.file, locator) : []) {
    if (it.mnemonic === Mnemonic.Endbr64) continue;
    if (it.mnemonic === Mnemonic.Ret) return offset;
    if (it.op0Register !== Register.RAX) return undefined;
    const isThreadPointer =
      it.segmentPrefix === Register.FS && it.memoryBase === Register.None && it.memoryDisplacement === 0n;
    const addsConstant = it.mnemonic === Mnemonic.Add && it.op1Kind === OpKind.Immediate8to64;
    if (it.mnemonic === Mnemonic.Mov && isThreadPointer) offset = 0n;
    else if (addsConstant && offset !== undefined) offset += it.immediate8to64;
    else return undefined;
  }
  return undefined;
}
