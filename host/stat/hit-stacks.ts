// Where on its thread's stack a hit was. Addresses of user memory are exact as numbers.

import { HALF_RANGE, HALVES, WORD } from "../model/record-layout.js";
import type { Catalogue } from "../trace/catalogue.js";
import type { SnapshotDecoder } from "../trace/snapshot-decoder.js";
import { snapshotOf } from "../values/snapshot.js";

export class HitStacks {
  #halves = new Int32Array(0);

  constructor(readonly catalogue: Catalogue) {}

  /** Of an entry or a return. It is read from the record itself, since a `Frame` would cost many times as much. */
  frameOfCall(hit: SnapshotDecoder): number {
    const { offsets, maxSize } = this.catalogue.layouts[hit.probe]!;
    const { landmarks } = this.catalogue.probes[hit.probe]!.collection;
    if (this.#halves.byteLength < maxSize) this.#halves = new Int32Array((HALVES * maxSize) / WORD);
    hit.copyBody(this.#halves, 0);
    const low = (HALVES * offsets[landmarks!.call!]!) / WORD;
    return (this.#halves[low]! >>> 0) + (this.#halves[low + 1]! >>> 0) * HALF_RANGE;
  }

  /** The stack pointer that the thread goes on with, or 0 where it could not be read. */
  afterUnwinding(hit: SnapshotDecoder): number {
    const [value] = Object.values(snapshotOf(this.catalogue.frameOf(hit, hit.body())).values);
    return typeof value === "number" || typeof value === "bigint" ? Number(value) : 0;
  }
}
