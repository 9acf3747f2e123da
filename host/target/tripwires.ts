// A tripwire is a trap that goes off once, and says only that its instruction was reached. It needs no trampoline and no
// probe, so a module can have one on every line. native/runtime/tripwires.c has the other end.

import type { Module } from "../debuginfo/module.js";
import { BYTE_BITS } from "../expression/types.js";
import { PART, TRIPWIRES } from "../generated/layout.js";
import { advance, fileAddress, type LiveAddress, PAGE_SIZE, roundUp, toLive } from "../model/address.js";
import { firstIndexWhere } from "../model/search.js";
import { codeOf } from "../sites/module-code.js";
import type { Mapping } from "../system/maps.js";
import type { ProcessMemory } from "../system/process-memory.js";
import type { BlueprintRequest } from "./blueprint.js";
import { errors } from "./errors.js";
import type { Part } from "./installation.js";
import { keyOf } from "./libraries.js";
import { packMapping } from "./part-tables.js";
import type { Patching } from "./patching.js";
import type { Runtime } from "./runtime.js";
import { packStruct } from "./struct.js";

/** Those of one module. */
export interface Tripwires {
  readonly module: Module;
  /** From the start of the module's range, in rising order. */
  readonly offsets: Uint32Array;
  /** The program's byte at each. Where that is given as `int3`, none is laid. */
  readonly originals: Uint8Array;
  /** Each has a bit in the shared buffer, and theirs start with this one. */
  readonly firstBit: number;
  /** It is set once they have been laid in any process. Until then a bit that is clear says nothing. */
  readonly laidBit: number;
  /** It is set if a process has forbidden changes to the code, and so has had to drop them all. */
  readonly droppedBit: number;
}

/** Whoever wants tripwires in a run. They need the signal guard, as `pending` brings it. */
export interface Wiring {
  /** The room for their bits. */
  readonly bytes: number;
  /** For the modules that the request is about, clear of the patches that are planned for them. */
  plan(request: BlueprintRequest, patching: Patching): readonly Tripwires[];
  /** When the run is over. The bits are valid only during the call. */
  take(tripped: Uint8Array): void;
  /** After that, unless the run never began. The session has not finished until this has. */
  finish(): Promise<void>;
  /** While the run goes on. The bits are valid only until it first waits. */
  save(tripped: Uint8Array, path: string): Promise<void>;
}

export const bytesFor = (tripwires: number): number => Math.ceil(tripwires / BYTE_BITS);

export function isSet(tripped: Uint8Array, bit: number): boolean {
  return ((tripped[Math.floor(bit / BYTE_BITS)]! >> (bit % BYTE_BITS)) & 1) === 1;
}

/** The tripwires `first` up to `end`. */
interface Share {
  readonly mapping: Mapping;
  readonly first: number;
  readonly end: number;
}

function shareOut({ module, offsets }: Tripwires, mappings: readonly Mapping[]): Share[] {
  const firstFrom = (address: LiveAddress): number =>
    firstIndexWhere(offsets, (offset) => offset >= address - module.range.start);
  const shares = mappings
    .map((mapping) => ({ mapping, first: firstFrom(mapping.start), end: firstFrom(mapping.end) }))
    .filter(({ mapping, first, end }) => mapping.executable && end > first);
  if (shares.reduce((sum, { first, end }) => sum + end - first, 0) < offsets.length) throw errors.codeChanged();
  return shares;
}

/** Not so where the loader or the program has changed the code, or moved it to memory of its own. */
function isAsInFile(module: Module, mapping: Mapping, memory: ProcessMemory): boolean {
  if (mapping.inode === 0n || mapping.writable) return false;
  return codeOf(module).texts.every(({ start, bytes }) =>
    memory.read(toLive(fileAddress(start), module.bias), bytes.length).equals(bytes),
  );
}

/** Writes their tables. `tripped` is where the process has the bits. */
export function loadTripwires(runtime: Runtime, wires: Tripwires, tripped: LiveAddress): Part {
  const { module, offsets, originals, firstBit, laidBit, droppedBit } = wires;
  const { tracee } = runtime;
  const shares = shareOut(wires, tracee.mappings());
  const offsetsAt = PART.size + shares.length * TRIPWIRES.size;
  const originalsAt = offsetsAt + offsets.byteLength;
  const size = roundUp(originalsAt + originals.length, PAGE_SIZE);
  const { start } = runtime.map("data", size);

  const part = packStruct(PART, { tripwires: advance(start, PART.size), tripwire_tables: BigInt(shares.length) });
  const tables = shares.map(({ mapping, first, end }) =>
    packStruct(TRIPWIRES, {
      mapping: packMapping(mapping),
      base: module.range.start,
      offsets: advance(start, offsetsAt + first * offsets.BYTES_PER_ELEMENT),
      originals: advance(start, originalsAt + first),
      count: BigInt(end - first),
      tripped,
      first_bit: BigInt(firstBit + first),
      laid_bit: BigInt(laidBit),
      dropped_bit: BigInt(droppedBit),
      is_as_in_file: Number(isAsInFile(module, mapping, tracee.memory)),
    }),
  );
  const offsetBytes = new Uint8Array(offsets.buffer, offsets.byteOffset, offsets.byteLength);
  tracee.memory.write(start, Buffer.concat([part, ...tables, offsetBytes, originals]));
  const routes = { movesIn: new Map(), exits: [], aimedExits: new Set<LiveAddress>() };
  const areas = { code: { start, end: start }, tables: { start, end: advance(start, size) }, callTables: [] };
  return { moduleKey: keyOf(module), ...areas, ...routes, watches: [] };
}
