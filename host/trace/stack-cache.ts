// A cache by the return addresses in a row, so that a stack that comes again is not named again.

import type { RawSnapshot } from "../model/raw-snapshot.js";
import { HALVES, hasBytesInTail, STATUS_FAILED, STATUS_LENGTH_MASK, WORD } from "../model/record-layout.js";
import type { Catalogue } from "./catalogue.js";
import { type ChunkRows, slotOf } from "./unpack.js";

/** Where the stack is in the rows of one probe. Each number is the index of a half word in a row's body. */
export interface StackPlace {
  /** -1 where the probe has one address. */
  readonly pc: number;
  readonly status: number;
  /** The data of variable length starts here. */
  readonly tail: number;
  /** Of the fields whose data comes before the return addresses. */
  readonly earlierStatuses: readonly number[];
}

export function stackPlace(catalogue: Catalogue, probe: number): StackPlace {
  const { fields, metadata } = catalogue.probes[probe]!.collection;
  const { offsets, fixedSize } = catalogue.layouts[probe]!;
  const halfAt = (offset: number): number => (HALVES * offset) / WORD;
  const stack = fields.findIndex(({ kind }) => kind === "stack");
  const pc = slotOf({ catalogue }, probe, metadata?.pc);
  return {
    pc: pc ? HALVES * pc.value : -1,
    status: halfAt(offsets[stack]!),
    tail: halfAt(fixedSize),
    earlierStatuses: fields.flatMap((field, index) =>
      index < stack && hasBytesInTail(field) ? halfAt(offsets[index]! + WORD) : [],
    ),
  };
}

const halvesIn = (status: number): number =>
  status & STATUS_FAILED ? 0 : HALVES * Math.ceil((status & STATUS_LENGTH_MASK) / WORD);

/** The index in `halves` of the first return address of the body that starts at `body`. */
export function callersStart(place: StackPlace, halves: Uint32Array, body: number): number {
  let start = body + place.tail;
  for (const earlier of place.earlierStatuses) start += halvesIn(halves[body + earlier]!);
  return start;
}

interface Entry<T> {
  readonly probe: number;
  readonly status: number;
  readonly pcLow: number;
  readonly pcHigh: number;
  readonly callers: Uint32Array;
  readonly value: T;
  /** With the same hash. */
  readonly next: Entry<T> | undefined;
}

/** A capacity for readers that keep nothing else for each stack. */
export const MAX_STACKS_CACHED = 50_000;
const FNV_PRIME = 0x01000193;
/** V8 does not box a number this small. */
const HASH_MASK = 2 ** 30 - 1;

function holdsAt(halves: Uint32Array, start: number, part: Uint32Array): boolean {
  for (let at = 0; at < part.length; at++) if (part[at] !== halves[start + at]) return false;
  return true;
}

/** Keeps what `make` gave for each distinct stack. A known stack costs a hash of its addresses, and no object. */
export class StackCache<T> {
  readonly #places: StackPlace[] = [];
  readonly #entries = new Map<number, Entry<T>>();
  #era = 0;

  /** It forgets all stacks once it has `capacity`, and when addresses change their names. */
  constructor(
    private readonly make: (snapshot: RawSnapshot) => T,
    private readonly capacity = Infinity,
  ) {}

  /** The row's probe must collect a stack. */
  get(columns: ChunkRows, row: number): T {
    const { halves } = columns;
    const probe = columns.probe[row]!;
    const place = (this.#places[probe] ??= stackPlace(columns.catalogue, probe));
    const body = HALVES * columns.start[row]!;
    const status = halves[body + place.status]!;
    const pcLow = place.pc < 0 ? 0 : halves[body + place.pc]!;
    const pcHigh = place.pc < 0 ? 0 : halves[body + place.pc + 1]!;
    const start = callersStart(place, halves, body);
    const end = Math.min(start + halvesIn(status), HALVES * columns.start[row + 1]!);

    const era = columns.era(row);
    if (era !== this.#era || this.#entries.size >= this.capacity) this.#entries.clear();
    this.#era = era;
    let hash = Math.imul(probe, FNV_PRIME) ^ pcLow;
    for (let at = start; at < end; at += HALVES) hash = Math.imul(hash, FNV_PRIME) ^ halves[at]!;
    hash &= HASH_MASK;
    const next = this.#entries.get(hash);
    for (let it = next; it; it = it.next) {
      const isSameTop = it.probe === probe && it.status === status && it.pcLow === pcLow && it.pcHigh === pcHigh;
      if (isSameTop && holdsAt(halves, start, it.callers)) return it.value;
    }
    const value = this.make(columns.frame(row));
    this.#entries.set(hash, { probe, status, pcLow, pcHigh, callers: halves.slice(start, end), value, next });
    return value;
  }
}
