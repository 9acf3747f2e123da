// What tracepin needs of the program's own C library, and which code may hold the locks that starting a thread takes.

import type { Module } from "../debuginfo/module.js";
import type { Program } from "../debuginfo/program.js";
import { advance, fileAddress, type LiveAddress, toLive } from "../model/address.js";
import { WORD } from "../model/record-layout.js";
import type { ProcessMemory } from "../system/process-memory.js";
import { SIGRETURN_CODE } from "../x86/sigreturn.js";
import { errors } from "./errors.js";

const ELF_ENTRY_FIELD = fileAddress(24);

const NEEDED = [
  "mmap",
  "mprotect",
  "munmap",
  "syscall",
  "pthread_create",
  "pthread_detach",
  "__errno_location",
] as const;

export type Libc = Readonly<Record<(typeof NEEDED)[number] | "sigreturn", LiveAddress>>;

const isGlibc = (module: Module): boolean => module.soname === "libc.so.6" || module.soname === "libpthread.so.0";

function findCode(module: Module, code: Buffer): LiveAddress | undefined {
  for (const { address, bytes, executable } of module.code().segments) {
    const offset = executable ? Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).indexOf(code) : -1;
    if (offset >= 0) return toLive(advance(address, offset), module.bias);
  }
  return undefined;
}

/** Refuses a program that cannot host Frida. */
export function findLibc(program: Program): Libc {
  const main = program.modules[0]!;
  const parts = program.modules.filter(isGlibc);
  if (parts.length === 0) {
    throw errors.cannotHostFrida(main.name, main.interpreter ? "it does not use glibc" : "it is statically linked");
  }
  const find = (name: string, lookUp: (module: Module) => LiveAddress | undefined): [string, LiveAddress] => {
    const address = parts.map(lookUp).find((found) => found !== undefined);
    if (address === undefined) throw errors.cannotHostFrida(main.name, `its C library lacks ${name}`);
    return [name, address];
  };
  return Object.fromEntries([
    ...NEEDED.map((name) => find(name, (module) => module.exported(name))),
    find("sigreturn", (module) => findCode(module, SIGRETURN_CODE)),
  ]) as Libc;
}

export function isLoader(module: Module): boolean {
  return module.soname === "ld-linux-x86-64.so.2";
}

/**
 * The offset of the loader's entry point, which has run once and never will again. With Frida's hook there, in place of
 * the loader's notice to debuggers, none of Frida's code runs on a thread of the program's, or in a forked child.
 */
export function spentCodeInLoader(program: Program, memory: ProcessMemory): number {
  const loader = program.modules.find(isLoader);
  if (!loader) throw errors.cannotHostFrida(program.modules[0]!.name, "it does not use glibc's loader");
  return Number(memory.read(toLive(ELF_ENTRY_FIELD, loader.bias), WORD).readBigUInt64LE());
}

export function mayHoldLocks(module: Module): boolean {
  return isGlibc(module) || isLoader(module) || module.exported("malloc") !== undefined;
}

export function holdsGoCode(module: Module): boolean {
  return module.exported("_cgo_topofstack") !== undefined;
}
