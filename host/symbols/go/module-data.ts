// `runtime.moduledata`, which says where the parts of a Go program are. Stripping removes its symbol and leaves it.

import { onceEach } from "../../model/memo.js";
import { WORD } from "../../model/record-layout.js";
import { packWord } from "../../system/struct.js";
import type { ObjectFile } from "../object-file.js";
import { goRelease } from "./release.js";

/** In words. It begins with the address of the table of functions. */
const MEMBER = { lowestPc: 20, highestPc: 21, types: 37, functionData: 40 } as const;
/** Go 1.20 put the bounds of its coverage counters before `types`. */
const COVERAGE = { firstRelease: 20, words: 2 } as const;
const LAST_KNOWN_RELEASE = 26;

export interface ModuleData {
  /** The address from which the offsets of types' names count. */
  readonly types?: number;
  /** `go:func.*`, from which the offsets of functions' data count. */
  readonly functionData?: number;
}

export const moduleDataOf = onceEach((module: ObjectFile): ModuleData => {
  const { file } = module;
  const table = file.sections().find(({ name }) => name.endsWith(".gopclntab"));
  const holder = file.section(".go.module") ?? file.section(".noptrdata");
  const pc = module.goFunctions().all[0]?.start;
  if (!table || !holder || pc === undefined) return {};
  const { bytes } = file.contents(holder);
  const mark = packWord(BigInt(table.start));
  const release = goRelease(module);
  const lacking = release < COVERAGE.firstRelease ? COVERAGE.words : 0;
  for (let at = -1; (at = bytes.indexOf(mark, at + 1)) >= 0 && at + (MEMBER.functionData + 1) * WORD <= bytes.length;) {
    const member = (index: number): number => Number(bytes.readBigUInt64LE(at + index * WORD));
    if (!(member(MEMBER.lowestPc) <= pc && pc < member(MEMBER.highestPc))) continue;
    const types = member(MEMBER.types - lacking);
    return release <= LAST_KNOWN_RELEASE ? { types, functionData: member(MEMBER.functionData - lacking) } : { types };
  }
  return {};
});
