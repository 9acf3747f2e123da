// At the first instruction of unoptimised code, a parameter is in a register while GDB looks for it in the stack slot
// that the prologue is about to fill. So a frame gets that slot, filled already.

import { wordsAt } from "../../../compile/expression/places.js";
import type { Collection } from "../../../model/collection.js";
import type { RawSnapshot } from "../../../model/raw-snapshot.js";
import { WORD } from "../../../model/record-layout.js";
import { splitOffset } from "../../../model/term.js";
import { Machine } from "../../../trace/values/machine.js";
import { type GdbRegister, slotOf } from "../format/registers.js";
import type { MemoryBlock } from "../format/trace-frame.js";

/** What is larger was passed on the stack, and stays there. */
const LARGEST_IN_REGISTERS = 4 * WORD;

export interface Homes {
  /** The slots are found from these. Where one was not collected, its filler serves. */
  readonly bases: readonly GdbRegister[];
  blocksOf(frame: RawSnapshot, registers: Buffer): MemoryBlock[];
}

export function homesOf({ scope }: Collection): Homes {
  const homes = scope.parameters.flatMap(({ home, place, type: { size } }) => {
    const { base, offset = 0n } = home ? splitOffset(home) : {};
    const slot = base && slotOf(base);
    return slot && size <= LARGEST_IN_REGISTERS ? [{ slot, offset, size, words: wordsAt(place, size) }] : [];
  });
  return {
    bases: homes.map(({ slot }) => slot.register),
    blocksOf: (frame, registers) => {
      if (homes.length === 0) return [];
      const machine = new Machine(frame);
      return homes.flatMap(({ slot, offset, size, words }) => {
        const values = words.map((word) => machine.evaluate(word));
        if (!values.every((value) => typeof value === "bigint")) return [];
        const bytes = new Uint8Array(BigUint64Array.from(values).buffer, 0, size);
        return [{ address: registers.readBigUInt64LE(slot.offset) + offset, bytes }];
      });
    },
  };
}
