// Gives generated code its place beside its module, and makes the patches that lead to it. This needs no encoder.

import type { Patches } from "../plan-patches.js";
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
}

/** The 32-bit displacements that lead into the module: the offset of each, and what it would be in code at address 0. */
export interface References {
  readonly fields: Uint32Array;
  readonly distances: Float64Array;
}

/** One module's trampolines, as plain data. Offsets are from the start of `bytes`, and addresses are those of the module's file. */
export interface GeneratedCode {
  readonly bytes: Uint8Array;
  readonly references: References;
  /** The offset of each patch's trampoline. */
  readonly starts: Uint32Array;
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

/** In rising order. */
export function linkPatches({ starts }: GeneratedCode, planned: Patches, origin: number): Patch[] {
  const patches: Patch[] = [];
  planned.patches.forEach(({ instructions, codeOffset, method, island }, index) => {
    const [{ address }, trampoline] = [instructions[0]!, origin + starts[index]!];
    const depends = method === "trap" || island !== undefined;
    const jump = island === undefined ? "near" : "short";
    const replacement = method === "trap" ? TRAP : jumpAt(address, island ?? trampoline, jump);
    patches.push({ address, codeOffset, replacement, depends, shortJump: undefined });
    if (method === "trap" || island === undefined) return;
    patches.push({
      address: island,
      codeOffset: instructions.reduce((offset, { length }) => offset + length, codeOffset),
      replacement: jumpAt(island, trampoline, "near"),
      depends: false,
      shortJump: address,
    });
  });
  return patches.sort((a, b) => a.address - b.address);
}
