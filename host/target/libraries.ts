// What tracepin needs to know of the program's C library and dynamic loader.

import type { Module } from "../debuginfo/module.js";
import type { Program } from "../debuginfo/program.js";
import { advance, fileAddress, type LiveAddress, toLive } from "../model/address.js";
import { WORD } from "../model/record-layout.js";
import type { ProcessMemory } from "../system/process-memory.js";

const ELF_ENTRY_FIELD = fileAddress(24);
/** Of `r_state` in `struct r_debug`. */
const LOADER_STATE_FIELD = 24;

// prettier-ignore
const NEEDED_BY_AGENT = [
  "pthread_create", "pthread_detach", "__errno_location", "__register_atfork", "__cxa_finalize",
] as const;

export type Glibc = Readonly<Record<(typeof NEEDED_BY_AGENT)[number], LiveAddress>> & { readonly loader: Module };

const isGlibc = (module: Module): boolean => module.soname === "libc.so.6" || module.soname === "libpthread.so.0";

export function isLoader(module: Module): boolean {
  return module.soname === "ld-linux-x86-64.so.2";
}

/** A static program holds its own. */
export function isCLibrary(module: Module, program: Program): boolean {
  return program.modules.length === 1 || module.exported("posix_spawn") !== undefined;
}

export function mayHoldLocks(module: Module): boolean {
  return isGlibc(module) || isLoader(module) || module.exported("malloc") !== undefined;
}

/** Undefined for a program that cannot host Frida. */
export function findGlibc(program: Program): Glibc | undefined {
  const parts = program.modules.filter(isGlibc);
  const loader = program.modules.find(isLoader);
  const found = NEEDED_BY_AGENT.map((name) => [name, findExport(parts, name)] as const);
  if (!loader || found.some(([, address]) => address === undefined)) return undefined;
  return { ...Object.fromEntries(found), loader } as Glibc;
}

function findExport(modules: readonly Module[], name: string): LiveAddress | undefined {
  return modules.map((module) => module.exported(name)).find((address) => address !== undefined);
}

export function findLoaderState(program: Program): LiveAddress | undefined {
  const list = findExport(program.modules.filter(isLoader), "_r_debug");
  return list && advance(list, LOADER_STATE_FIELD);
}

/**
 * The offset of the loader's entry point, which has run once and never will again. With Frida's hook there, in place of
 * the loader's notice to debuggers, none of Frida's code runs on a thread of the program's, or in a forked child.
 */
export function spentCodeIn(loader: Module, memory: ProcessMemory): number {
  return Number(memory.read(toLive(ELF_ENTRY_FIELD, loader.bias), WORD).readBigUInt64LE());
}

/** The same in two processes just where the same file is loaded at the same address. */
export function keyOf({ path, bias, buildId }: Module): string {
  return `${path} ${bias} ${buildId}`;
}
