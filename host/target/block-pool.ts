// Keeps the ring of free blocks filled. A block is one unit of the buffer at first; when larger records are to come,
// neighbouring units are joined as they fall free.

import { BLOCK } from "../generated/layout.js";
import { errors } from "./errors.js";
import { blockSizeFor, CELL, FEWEST_BLOCKS, type SharedBuffer, smallestBlockFor } from "./shared-buffer.js";

export interface Block {
  /** Of its first unit. */
  readonly index: number;
  readonly units: number;
}

/** `turn` is how many blocks were taken before it. */
export type TakenBlock = Block & { readonly turn: number };

export class BlockPool {
  readonly #buffer: SharedBuffer;
  /** Our own copy of the ring, which the program cannot write to. */
  readonly #ring: Block[] = [];
  /** Of each block from now on. A power of two, so that a smaller block lies within one larger. */
  #units = 1;
  /** By the index of a block that is being joined: how many of its units are free. */
  #joining = new Map<number, number>();
  #taken: TakenBlock[] = [];
  #given = 0;
  #seen = 0;

  constructor(buffer: SharedBuffer) {
    this.#buffer = buffer;
    for (let index = 0; index < buffer.layout.blockCount; index++) this.release({ index, units: 1 });
  }

  get count(): number {
    return Math.floor(this.#buffer.layout.blockCount / this.#units);
  }

  /** Those that threads have taken since the last call. */
  takenBlocks(): TakenBlock[] {
    this.#seeUntil(this.#buffer.get("taken"));
    const taken = this.#taken;
    this.#taken = [];
    return taken;
  }

  release({ index, units }: Block): void {
    const first = index - (index % this.#units);
    const free = (this.#joining.get(first) ?? 0) + units;
    if (free < this.#units) return void this.#joining.set(first, free);
    this.#joining.delete(first);
    this.#give({ index: first, units: free });
  }

  /** From now on, every block that a thread takes holds a record with such a body. */
  makeRoomFor(body: number): void {
    const { blockSize, blockCount } = this.#buffer.layout;
    const smallest = smallestBlockFor(body);
    if (smallest <= this.#units * blockSize) return;
    const unitsFor = (size: number, round: (exponent: number) => number): number =>
      2 ** round(Math.log2(size / blockSize));
    const units = Math.max(
      unitsFor(smallest, Math.ceil),
      unitsFor(blockSizeFor(body, blockCount * blockSize), Math.floor),
    );
    if (blockCount < FEWEST_BLOCKS * units) throw errors.snapshotTooLargeNow();

    const [parts, firstLarge] = [this.#joining, this.#given];
    [this.#units, this.#joining] = [units, new Map()];
    for (const [index, free] of parts) this.release({ index, units: free });
    // One at a time, so that threads find blocks in the ring all the while.
    for (let turn; ((turn = this.#buffer.get("taken")) - firstLarge) << 0 < 0;) {
      this.#seeUntil(turn);
      if (!this.#buffer.swapIf("taken", turn, turn + 1)) continue;
      this.#seeUntil((turn + 1) | 0);
      this.release(this.#taken.pop()!);
    }
  }

  #seeUntil(taken: number): void {
    for (; this.#seen !== taken; this.#seen = (this.#seen + 1) | 0) {
      if (this.#seen === this.#given) throw errors.bufferOverwritten();
      const { index, units } = this.#ring[this.#slotOf(this.#seen)]!;
      this.#taken.push({ index, units, turn: this.#seen });
    }
  }

  #slotOf(turn: number): number {
    return turn & (this.#buffer.layout.ringLength - 1);
  }

  #give(block: Block): void {
    const { cells, layout } = this.#buffer;
    const header = (layout.blocks + block.index * layout.blockSize) / CELL;
    const slot = this.#slotOf(this.#given);
    cells.fill(0, header, header + BLOCK.size / CELL);
    cells[header + BLOCK.capacity / CELL] = block.units * layout.blockSize;
    cells[layout.ring / CELL + slot] = block.index;
    this.#ring[slot] = block;
    this.#given = (this.#given + 1) | 0;
    this.#buffer.set("given", this.#given);
  }
}
