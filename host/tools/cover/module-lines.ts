// What the bits of one module's one-shot breakpoints say of its lines. The tables are plain data, so that another
// process can read the bits if the host is killed.

import { firstIndexWhere } from "../../model/search.js";
import type { Span } from "../../symbols/span.js";
import type { SourceCode } from "./source-code.js";
import { LineTally } from "./tally.js";

const BYTE_BITS = 8;

export interface ModuleLines {
  readonly source: SourceCode;
  /** The file address that offsets count from. */
  readonly base: number;
  readonly offsets: Uint32Array;
  /** 1 for each breakpoint that no other patch was in the way of. Of the others nothing is known. */
  readonly hadRoom: Uint8Array;
  readonly firstBit: number;
  /** It says that the breakpoints were laid. */
  readonly laidBit: number;
}

export const bytesFor = (bits: number): number => Math.ceil(bits / BYTE_BITS);

export function isSet(tripped: Uint8Array, bit: number): boolean {
  return ((tripped[Math.floor(bit / BYTE_BITS)]! >> (bit % BYTE_BITS)) & 1) === 1;
}

/** The index of the first breakpoint at or after that address. */
export function firstFrom({ base, offsets }: ModuleLines, address: number): number {
  return firstIndexWhere(offsets, (offset) => base + offset >= address);
}

/** Undefined where there was no one-shot breakpoint to tell. */
function hasRunIn(module: ModuleLines, spans: readonly Span[], tripped: Uint8Array): boolean | undefined {
  const { base, offsets, hadRoom, firstBit } = module;
  let isKnown = false;
  for (const { start, end } of spans) {
    for (let index = firstFrom(module, start); base + offsets[index]! < end; index++) {
      if (isSet(tripped, firstBit + index)) return true;
      isKnown ||= hadRoom[index] === 1;
    }
  }
  return isKnown ? false : undefined;
}

export function tallyOf(modules: Iterable<ModuleLines>, tripped: Uint8Array): LineTally {
  const tally = new LineTally();
  for (const module of modules) {
    if (!isSet(tripped, module.laidBit)) continue;
    for (const [path, { lines, addresses, functions }] of module.source) {
      addresses.forEach((start, row) => {
        const hasRun = hasRunIn(module, [{ start, end: start + 1 }], tripped);
        if (hasRun !== undefined) tally.addLine(path, lines[row]!, hasRun);
      });
      for (const { name, line, spans } of functions) {
        const hasRun = hasRunIn(module, spans, tripped);
        if (hasRun !== undefined) tally.addFunction(path, { name, line, hasRun });
      }
    }
  }
  return tally;
}
