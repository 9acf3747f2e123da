// The functions that a module calls through its global offset table.

import { R_X86_64 } from "../../symbols/elf/dynamic.js";
import type { ElfSymbol } from "../../symbols/elf/symbols.js";
import { isGlob, NamePattern } from "../../symbols/names/patterns.js";
import type { ObjectFile } from "../../symbols/object-file.js";
import type { Program } from "../../symbols/program.js";
import { sourceNameOf } from "../../symbols/resolve/addresses.js";
import { findSlotCalls, type SlotCall } from "../../x86/index.js";
import { matcher } from "./event-scope.js";
import { codeOf } from "../../symbols/module-code.js";

/** The compiler's start-up files call these from every program. A glob passes over them, as ltrace does. */
const START_UP = /^(__libc_start_main|__cxa_finalize|__gmon_start__|_ITM_\w*TMCloneTable)$/;

export interface Import {
  readonly symbol: ElfSymbol;
  /** As the source has it. */
  readonly name: string;
  readonly slot: number;
}

export type ImportCall = Import & SlotCall;

/** Where no module is named, the program is meant. */
export function callersNamed(
  program: Program,
  pattern: string | undefined,
  among = program.modules,
): readonly ObjectFile[] {
  return pattern === undefined
    ? among.filter((it) => it === program.modules[0])
    : program.modulesMatching(pattern, among);
}

export function importsOf(module: ObjectFile): Import[] {
  return module
    .dynamic()
    .slots()
    .flatMap(({ type, symbol, address }) => {
      const isCode = symbol && symbol.kind !== "object" && symbol.kind !== "threadLocal";
      if (!isCode || (type !== R_X86_64.jumpSlot && type !== R_X86_64.globDat)) return [];
      return [{ symbol, name: sourceNameOf(symbol.name), slot: address }];
    });
}

/** Every instruction that calls or jumps to a matching function. */
export function importCalls(module: ObjectFile, glob: string): ImportCall[] {
  const [pattern, matches] = [new NamePattern(glob), matcher(glob)];
  const wanted = importsOf(module).filter(
    ({ symbol: { name } }) => (matches(name) || pattern.matchesSymbol(name)) && !(isGlob(glob) && START_UP.test(name)),
  );
  const bySlot = new Map(wanted.map((it) => [it.slot, it]));
  if (bySlot.size === 0) return [];
  return findSlotCalls(codeOf(module), new Set(bySlot.keys())).map((call) => ({ ...bySlot.get(call.slot)!, ...call }));
}
