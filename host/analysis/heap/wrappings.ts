// Live blocks that a call gave out of the middle of an inner call's block, as a `new` does that puts a header first.
// Either address may be the one that is seen to be released, since the compiler may inline `delete`.

import { Blocks, noBlock } from "./blocks.js";

/** Each entry has the distance between the two addresses for its size. */
export class Wrappings {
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
