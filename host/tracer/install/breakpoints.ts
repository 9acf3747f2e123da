// A one-shot breakpoint is a trap that goes off once, and says only that its instruction was reached. It needs no trampoline and no
// probe, so a module can have one on every line. native/runtime/breakpoints.c has the other end.

import { crc32 } from "node:zlib";
import { PATCH_SET, BREAKPOINTS } from "../../generated/layout.js";
import { advance, liveAddress, type LiveAddress, PAGE_SIZE, roundUp } from "../../model/address.js";
import type { LoadedModule, OneShotBreakpoints } from "../../model/plan.js";
import { placementOf } from "../../model/relocation.js";
import { firstIndexWhere } from "../../model/search.js";
import type { Mapping } from "../../system/maps.js";
import type { ProcessMemory } from "../../system/process-memory.js";
import { packStruct } from "../../system/struct.js";
import type { SharedBuffer } from "../buffer/shared-buffer.js";
import { errors } from "../errors.js";
import type { PatchSet } from "./installation.js";
import { packMapping } from "./patch-tables.js";
import type { Runtime } from "./runtime.js";

/** Whoever wants one-shot breakpoints in a run. */
export interface BreakpointHooks {
  /** The room for their bits. */
  readonly bytes: number;
  /** Once the run is armed. The buffer stays open until `take`. */
  begin(buffer: SharedBuffer): void;
  /** When the run is over. The bits are valid only during the call. */
  take(tripped: Uint8Array): void;
  /** After that, unless the run never began. The session has not finished until this has. */
  finish(): Promise<void>;
  /** While the run goes on. The bits are valid only until it first waits. */
  save(tripped: Uint8Array, path: string): Promise<void>;
}

/** The one-shot breakpoints `first` up to `end`. */
interface Share {
  readonly mapping: Mapping;
  readonly first: number;
  readonly end: number;
}

function shareOut(module: LoadedModule, offsets: Uint32Array, mappings: readonly Mapping[]): Share[] {
  const firstFrom = (address: LiveAddress): number =>
    firstIndexWhere(offsets, (offset) => offset >= address - module.range.start);
  const shares = mappings
    .map((mapping) => ({ mapping, first: firstFrom(mapping.start), end: firstFrom(mapping.end) }))
    .filter(({ mapping, first, end }) => mapping.executable && end > first);
  if (shares.reduce((sum, { first, end }) => sum + end - first, 0) < offsets.length) throw errors.codeChanged();
  return shares;
}

/** Not so where the loader or the program has changed the code, or moved it to memory of its own. */
function isAsInFile({ texts }: OneShotBreakpoints, bias: bigint, mapping: Mapping, memory: ProcessMemory): boolean {
  if (mapping.inode === 0n || mapping.writable) return false;
  return texts.every((text) => crc32(memory.read(liveAddress(BigInt(text.address) + bias), text.size)) === text.crc32);
}

/** Writes their tables. `tripped` is where the process has the bits. */
export function loadBreakpoints(
  runtime: Runtime,
  module: LoadedModule,
  breakpoints: OneShotBreakpoints,
  tripped: LiveAddress,
): PatchSet {
  const { offsets, originals, firstBit, laidBit, droppedBit } = breakpoints;
  const { tracee } = runtime;
  const shares = shareOut(module, offsets, tracee.mappings());
  const offsetsAt = PATCH_SET.size + shares.length * BREAKPOINTS.size;
  const originalsAt = offsetsAt + offsets.byteLength;
  const size = roundUp(originalsAt + originals.length, PAGE_SIZE);
  const { start } = runtime.map("data", size);

  const set = packStruct(PATCH_SET, {
    breakpoints: advance(start, PATCH_SET.size),
    breakpoint_tables: BigInt(shares.length),
  });
  const tables = shares.map(({ mapping, first, end }) =>
    packStruct(BREAKPOINTS, {
      mapping: packMapping(mapping),
      base: module.range.start,
      offsets: advance(start, offsetsAt + first * offsets.BYTES_PER_ELEMENT),
      originals: advance(start, originalsAt + first),
      count: BigInt(end - first),
      tripped,
      first_bit: BigInt(firstBit + first),
      laid_bit: BigInt(laidBit),
      dropped_bit: BigInt(droppedBit),
      is_as_in_file: Number(isAsInFile(breakpoints, module.bias, mapping, tracee.memory)),
    }),
  );
  const offsetBytes = new Uint8Array(offsets.buffer, offsets.byteOffset, offsets.byteLength);
  tracee.memory.write(start, Buffer.concat([set, ...tables, offsetBytes, originals]));
  const areas = { code: { start, end: start }, tables: { start, end: advance(start, size) }, callTables: [] };
  return { moduleKey: placementOf(module), ...areas, aimedExits: new Set(), watches: [] };
}
