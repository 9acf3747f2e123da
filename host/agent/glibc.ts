// What the agent needs to know of the program's C library and dynamic loader.

import { WORD } from "../model/record-layout.js";
import type { ObjectFile } from "../symbols/object-file.js";
import type { Program } from "../symbols/program.js";
import { type GlibcFunctions, NEEDED_OF_GLIBC } from "../tracer/install/bootstrap-thread.js";

const ELF_ENTRY_FIELD = 24;

export type Glibc = GlibcFunctions & { readonly loader: ObjectFile };

const isGlibc = (module: ObjectFile): boolean => module.soname === "libc.so.6" || module.soname === "libpthread.so.0";

export function isLoader(module: ObjectFile): boolean {
  return module.soname === "ld-linux-x86-64.so.2";
}

export function mayHoldLocks(module: ObjectFile): boolean {
  return isGlibc(module) || isLoader(module) || module.exported("malloc") !== undefined;
}

/** Undefined for a program that cannot host Frida. */
export function findGlibc(program: Program): Glibc | undefined {
  const parts = program.modules.filter(isGlibc);
  const loader = program.modules.find(isLoader);
  const found = NEEDED_OF_GLIBC.map((name) => [name, program.image.exported(name, parts)] as const);
  if (!loader || found.some(([, address]) => address === undefined)) return undefined;
  return { ...Object.fromEntries(found), loader } as Glibc;
}

/**
 * The offset of the loader's entry point, which has run once and never will again. With Frida's hook there, in place of
 * the loader's notice to debuggers, none of Frida's code runs on a thread of the program's, or in a forked child.
 */
export function spentCodeIn({ file }: ObjectFile): number {
  return Number(file.read(ELF_ENTRY_FIELD, WORD).bytes.readBigUInt64LE());
}
