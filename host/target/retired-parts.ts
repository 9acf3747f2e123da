// A thread may be in a trampoline when its patch is replaced. It finishes there, so that its hits are neither lost nor
// doubled; but where it would come out, another patch may lie by then.

import { PART, ROUTE } from "../generated/layout.js";
import { advance, liveAddress, type LiveAddress } from "../model/address.js";
import type { ProcessMemory } from "../system/process-memory.js";
import { encode } from "../x86/encode.js";
import { errors } from "./errors.js";
import type { Part } from "./installation.js";
import { readTable, RESUMABLE } from "./part-tables.js";
import { packWord } from "./struct.js";

export type Moves = ReadonlyMap<LiveAddress, LiveAddress>;

const SYSCALL_INSTRUCTION = encode("Syscall", []);
const DISPLACEMENT_SIZE = 4;

/**
 * Points each exit at its own target, or at where `moves` says that this has gone. No patch may be in place. A `syscall`
 * never moves, and its hook must not run twice: a thread would ask again for an exec that the host is following.
 */
export function aimExits(memory: ProcessMemory, { code, exits }: Part, moves: Moves): void {
  const present = memory.read(code.start, Number(code.end - code.start));
  for (const { end, to } of exits) {
    const hasMoved = moves.has(to) && !memory.read(to, SYSCALL_INSTRUCTION.length).equals(SYSCALL_INSTRUCTION);
    const displacement = (hasMoved ? moves.get(to)! : to) - end;
    if (BigInt.asIntN(8 * DISPLACEMENT_SIZE, displacement) !== displacement) throw errors.noRoomNear("the old patches");
    if (present.readInt32LE(Number(end - code.start) - DISPLACEMENT_SIZE) === Number(displacement)) continue;
    memory.write(advance(end, -DISPLACEMENT_SIZE), Buffer.from(Int32Array.of(Number(displacement)).buffer));
  }
}

/** The handler of a fault there must not return to an address that has come to lie inside a patch. */
export function pinFaults(memory: ProcessMemory, part: Part, moves: Moves): void {
  const [start, routes] = readTable(memory, part, "faults");
  for (let at: number = ROUTE.to; at < routes.length; at += ROUTE.size) {
    const to = liveAddress(routes.readBigUInt64LE(at) & ~RESUMABLE);
    if (moves.has(to)) memory.write(advance(start, at), packWord(to));
  }
}

export function setRetired(memory: ProcessMemory, { tables }: Part, isRetired: boolean): void {
  memory.write(advance(tables.start, PART.is_retired), packWord(BigInt(isRetired)));
}
