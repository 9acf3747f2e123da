// Gives generated code its place beside its module, and makes the patches that lead to it. This needs no encoder.

import { TRAP_BYTE } from "../regions.js";

/** The places in trampolines that stand for the program's instructions, in the order of the code. layout.h explains the kinds. */
export interface Points {
  readonly offsets: Uint32Array;
  readonly addresses: Float64Array;
  readonly kinds: Uint8Array;
  /** The indexes of those at which a thread is put that is to go on at their instructions, by address. */
  readonly entrances: Uint32Array;
}

/** The jumps by which trampolines go back: the offset at which each ends, and where it leads. */
export interface Exits {
  readonly ends: Uint32Array;
  readonly targets: Float64Array;
  /** The indexes of those that follow an instruction at which a thread may be held. They lead on within their trampoline. */
  readonly afterHolds: Uint32Array;
}

/** The 32-bit displacements that lead into the module: the offset of each, and what it would be in code at address 0. */
export interface References {
  readonly fields: Uint32Array;
  readonly distances: Float64Array;
}

/** What a patch is. A short jump leads to an island, which is a jump. */
export const PATCH_KIND = { trap: 0, jump: 1, shortJump: 2, island: 3 } as const;

/** By rising address. */
export interface PatchColumns {
  readonly addresses: Float64Array;
  readonly kinds: Uint8Array;
  /** Where the bytes that each replaces start in the plan's `originalCode`. */
  readonly codeOffsets: Uint32Array;
  /** The offset of the trampoline. */
  readonly starts: Uint32Array;
  /** The address of a short jump's island, and of an island's short jump. */
  readonly partners: Float64Array;
}

/** One module's trampolines, as plain data. Offsets are from the start of `bytes`, and addresses are those of the module's file. */
export interface GeneratedCode {
  readonly bytes: Uint8Array;
  readonly references: References;
  readonly patches: PatchColumns;
  readonly points: Points;
  readonly exits: Exits;
  /** The offset of the function for the hits of watches and fatal signals, where this module holds it. */
  readonly signalProbe: number | undefined;
  /** Only under --max-overhead: by the number of each probe that can be taken out alone, the address of its patch. */
  readonly removable: ReadonlyMap<number, number> | undefined;
}

export interface Patch {
  /** In the module's file. */
  readonly address: number;
  /** Where the bytes that it replaces start in `originalCode`. */
  readonly codeOffset: number;
  readonly replacement: Uint8Array;
  /** A trap or a short jump, which needs something else to be in place. */
  readonly depends: boolean;
  /** For an island: the short jump that leads to it. */
  readonly shortJump: number | undefined;
}

/** `size` is that of the displacement. */
const JUMPS = { short: { opcode: 0xeb, size: 1 }, near: { opcode: 0xe9, size: 4 } } as const;
const TRAP = Uint8Array.of(TRAP_BYTE);

function jumpAt(address: number, target: number, reach: keyof typeof JUMPS): Uint8Array {
  const { opcode, size } = JUMPS[reach];
  const jump = Buffer.allocUnsafe(1 + size);
  jump[0] = opcode;
  jump.writeIntLE(target - address - jump.length, 1, size);
  return jump;
}

/** `origin` is the start of the code, as an address in the module's file. */
export function linkCode({ bytes, references: { fields, distances } }: GeneratedCode, origin: number): Buffer {
  const linked = Buffer.from(bytes);
  fields.forEach((field, index) => linked.writeInt32LE(distances[index]! - origin, field));
  return linked;
}

export function linkPatch(patches: PatchColumns, index: number, origin: number): Patch {
  const [address, kind, partner] = [patches.addresses[index]!, patches.kinds[index]!, patches.partners[index]!];
  const depends = kind === PATCH_KIND.trap || kind === PATCH_KIND.shortJump;
  let replacement: Uint8Array = TRAP;
  if (kind === PATCH_KIND.shortJump) replacement = jumpAt(address, partner, "short");
  else if (kind !== PATCH_KIND.trap) replacement = jumpAt(address, origin + patches.starts[index]!, "near");
  const shortJump = kind === PATCH_KIND.island ? partner : undefined;
  return { address, codeOffset: patches.codeOffsets[index]!, replacement, depends, shortJump };
}
