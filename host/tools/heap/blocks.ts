// The live blocks of one process, by address. A Map would box every address, and holds no more than 16 million.

import { HALF_RANGE } from "../../model/record-layout.js";

export interface Block {
  address: number;
  size: number;
  /** When it was allocated. */
  time: number;
  /** The index of the path that allocated it. */
  path: number;
}

const [ADDRESS, SIZE, TIME, PATH, ENTRY_LENGTH] = [0, 1, 2, 3, 4];
const FIRST_BITS = 6;
const HASH_BITS = 32;
const GOLDEN_RATIO = 0x9e3779b1;

/** No block has address zero. */
export function noBlock(): Block {
  return { address: 0, size: 0, time: 0, path: 0 };
}

/** Open addressing with linear probing, at most half full. Blocks are copied in and out. */
export class Blocks {
  #bits = FIRST_BITS;
  #entries = new Float64Array(ENTRY_LENGTH << FIRST_BITS);
  #count = 0;

  /** The table must have no block at that address. */
  add({ address, size, time, path }: Block): void {
    if (2 * ++this.#count * ENTRY_LENGTH > this.#entries.length) this.#grow();
    const entries = this.#entries;
    const at = this.#find(address);
    entries[at + ADDRESS] = address;
    entries[at + SIZE] = size;
    entries[at + TIME] = time;
    entries[at + PATH] = path;
  }

  /** Moves the block at `address` into `block`, and says whether there was one. */
  take(address: number, block: Block): boolean {
    if (this.#count === 0) return false;
    const at = this.#find(address);
    if (this.#entries[at] === 0) return false;
    this.#read(at, block);
    this.#vacate(at);
    this.#count--;
    return true;
  }

  /** `visit` gets the same object each time, filled with the next block. */
  forEach(visit: (block: Block) => void): void {
    const block = noBlock();
    for (let at = 0; at < this.#entries.length; at += ENTRY_LENGTH)
      if (this.#entries[at] !== 0) visit(this.#read(at, block));
  }

  #read(at: number, block: Block): Block {
    const entries = this.#entries;
    block.address = entries[at + ADDRESS]!;
    block.size = entries[at + SIZE]!;
    block.time = entries[at + TIME]!;
    block.path = entries[at + PATH]!;
    return block;
  }

  #homeOf(address: number): number {
    const mixed = Math.imul(address ^ Math.imul(address / HALF_RANGE, GOLDEN_RATIO), GOLDEN_RATIO);
    return (Math.imul(mixed ^ (mixed >>> (HASH_BITS / 2)), GOLDEN_RATIO) >>> (HASH_BITS - this.#bits)) * ENTRY_LENGTH;
  }

  /** The address's entry, or the vacant entry where the address belongs. */
  #find(address: number): number {
    const entries = this.#entries;
    let at = this.#homeOf(address);
    while (entries[at] !== address && entries[at] !== 0) at = (at + ENTRY_LENGTH) & (entries.length - 1);
    return at;
  }

  /** Later entries move up, so that no search ends early at the gap. */
  #vacate(gap: number): void {
    const entries = this.#entries;
    const mask = entries.length - 1;
    for (let at = (gap + ENTRY_LENGTH) & mask; entries[at] !== 0; at = (at + ENTRY_LENGTH) & mask) {
      if (((at - this.#homeOf(entries[at]!)) & mask) < ((at - gap) & mask)) continue;
      for (let part = 0; part < ENTRY_LENGTH; part++) entries[gap + part] = entries[at + part]!;
      gap = at;
    }
    entries[gap] = 0;
  }

  #grow(): void {
    const old = this.#entries;
    const entries = (this.#entries = new Float64Array(ENTRY_LENGTH << ++this.#bits));
    for (let from = 0; from < old.length; from += ENTRY_LENGTH) {
      if (old[from] === 0) continue;
      const to = this.#find(old[from]!);
      for (let part = 0; part < ENTRY_LENGTH; part++) entries[to + part] = old[from + part]!;
    }
  }
}

/**
 * Live blocks that a call gave out of the middle of an inner call's block, as a `new` does that puts a header first.
 * Either address may be the one that is released, since the compiler may inline `delete`. An entry's `size` is the
 * distance between the two addresses.
 */
export class NestedBlocks {
  readonly #byInner = new Blocks();
  readonly #byOuter = new Blocks();
  readonly #entry = noBlock();

  add(inner: number, outer: number): void {
    this.removeByInner(inner);
    this.removeByOuter(outer);
    this.#byInner.add({ ...noBlock(), address: inner, size: outer - inner });
    this.#byOuter.add({ ...noBlock(), address: outer, size: inner - outer });
  }

  /** Gives the outer address, or the same where there is no other. */
  removeByInner(inner: number): number {
    return this.#remove(inner, this.#byInner, this.#byOuter);
  }

  /** Gives the inner address, or the same where there is no other. */
  removeByOuter(outer: number): number {
    return this.#remove(outer, this.#byOuter, this.#byInner);
  }

  #remove(address: number, own: Blocks, other: Blocks): number {
    if (!own.take(address, this.#entry)) return address;
    const partner = address + this.#entry.size;
    other.take(partner, this.#entry);
    return partner;
  }
}
