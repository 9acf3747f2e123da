// What tracepin needs of the program's own C library, and which code may hold the locks that starting a thread takes.

import type { Module } from "../debuginfo/module.js";
import type { Program } from "../debuginfo/program.js";
import { SYSCALL } from "../generated/layout.js";
import { advance, type LiveAddress, toLive } from "../model/address.js";
import { encode } from "../x86/encode.js";
import { rax } from "../x86/operands.js";
import { errors } from "./errors.js";

const NEEDED = [
  "mmap",
  "mprotect",
  "munmap",
  "syscall",
  "pthread_create",
  "pthread_detach",
  "__errno_location",
] as const;

export const SIGRETURN_CODE = Buffer.concat([
  encode("Mov_rm64_imm32", [rax, SYSCALL.rt_sigreturn]),
  encode("Syscall", []),
]);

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

export function mayHoldLocks(module: Module): boolean {
  return isGlibc(module) || isLoader(module) || module.exported("malloc") !== undefined;
}

export function holdsGoCode(module: Module): boolean {
  return module.exported("_cgo_topofstack") !== undefined;
}
