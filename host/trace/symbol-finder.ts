// Finds the symbols that a chunk's function pointers need. Any word of a snapshot that is the start of a function is
// named, which takes far less time than reading the values would.

import { termsOfPlace } from "../compile/expression/places.js";
import { liveAddress, type LiveAddress } from "../model/address.js";
import { type LoadedCode, shownValues, showsCodePointers } from "../model/code-pointers.js";
import type { Collection } from "../model/collection.js";
import { cached, onceEach } from "../model/memo.js";
import { HALF_RANGE, HALVES } from "../model/record-layout.js";
import { firstIndexWhere } from "../model/search.js";
import { subterms } from "../model/term.js";
import type { Catalogue } from "./catalogue.js";
import type { Note } from "./notes.js";
import type { PackedSnapshots } from "./pack.js";
import { callersStart, type StackPlace, stackPlace } from "./stack-cache.js";
import { ChunkRows } from "./unpack.js";

type SymbolsNote = Extract<Note, { note: "symbols" }>;
type OpenNote = SymbolsNote & { readonly symbols: Map<LiveAddress, string> };

const RECENT_BITS = 8;
const HASH_MULTIPLIER = 0x9e3779b1;

/** A time in which no library of a space takes the place of another. */
class Era {
  /** In the order of their addresses. */
  #code: readonly LoadedCode[] = [];
  #lowest = 0;
  #highest = 0;
  readonly #named = new Set<number>();
  /** Words that have been looked up, by a hash. */
  readonly #recent = new Float64Array(1 << RECENT_BITS);

  constructor(
    readonly since: number,
    private readonly onSymbol: (address: LiveAddress, symbol: string) => void,
  ) {}

  /** Whether all of its code is still there. */
  goesOnWith(code: readonly LoadedCode[]): boolean {
    return this.#code.every((it) => code.includes(it));
  }

  load(code: readonly LoadedCode[]): void {
    this.#code = code.toSorted((a, b) => a.start - b.start);
    [this.#lowest, this.#highest] = [this.#code[0]?.start ?? 0, this.#code.at(-1)?.end ?? 0];
    this.#recent.fill(0);
  }

  /** `from` and `to` index `halves`. */
  scan(halves: Uint32Array, from: number, to: number): void {
    const [lowest, highest, recent] = [this.#lowest, this.#highest, this.#recent];
    for (let at = from; at < to; at += HALVES) {
      const word = halves[at]! + halves[at + 1]! * HALF_RANGE;
      if (word < lowest || word >= highest) continue;
      const slot = Math.imul(halves[at]!, HASH_MULTIPLIER) >>> -RECENT_BITS;
      if (recent[slot] === word) continue;
      recent[slot] = word;
      this.name(word, false);
    }
  }

  name(address: number, mayBeWithin: boolean): void {
    const code = this.#code[firstIndexWhere(this.#code, ({ end }) => end > address)];
    if (!code || address < code.start || this.#named.has(address)) return;
    const symbol = code.symbolAt(address, mayBeWithin);
    if (symbol === undefined) return;
    this.#named.add(address);
    this.onSymbol(liveAddress(BigInt(address)), symbol);
  }
}

/** Where the compiler knew a pointer's value, no record holds it. */
const constantsOf = onceEach((collection: Collection): number[] => {
  const terms = shownValues(collection).flatMap(({ place }) => termsOfPlace(place));
  return [...subterms(terms)].flatMap((it) => (it.op === "constant" ? Number(it.value) : []));
});

interface Search {
  /** Those of the probe's space. */
  readonly eras: Era[];
  /** Where `$caller` may be collected. */
  readonly stack: StackPlace | undefined;
  /** The last in which the probe's constants were named. */
  era: Era | undefined;
}

export class SymbolFinder {
  /** By space, the newest first. */
  readonly #eras = new Map<number, Era[]>();
  /** By probe. Null for one that shows no pointer to code. */
  readonly #searches: (Search | null)[] = [];
  readonly #notes = new Map<Era, OpenNote>();
  readonly #rows: ChunkRows;

  constructor(private readonly catalogue: Catalogue) {
    this.#rows = new ChunkRows(catalogue);
  }

  /** This is all the code of the space from `time` on. */
  load(space: number, code: readonly LoadedCode[], time: number): void {
    const eras = cached(this.#eras, space, (): Era[] => []);
    if (!eras[0]?.goesOnWith(code)) {
      const since = eras.length > 0 ? time : 0;
      const note = (): OpenNote =>
        cached(this.#notes, era, () => ({ note: "symbols" as const, space, since, symbols: new Map() }));
      const era: Era = new Era(since, (address, symbol) => note().symbols.set(address, symbol));
      // Even an empty note ends the symbols of the era before.
      if (eras.unshift(era) > 1) note();
    }
    eras[0]!.load(code);
  }

  /** The notes that must come before the chunk. */
  notesFor({ payload, counts }: PackedSnapshots): SymbolsNote[] {
    if (this.#eras.size === 0 || ![...counts.keys()].some((probe) => this.#searchOf(probe))) return [];
    const rows = this.#rows.unpack(payload);
    for (let row = 0; row < rows.count; row++) {
      const search = this.#searchOf(rows.probe[row]!);
      if (search) this.#searchRow(search, row);
    }
    const notes = [...this.#notes.values()];
    this.#notes.clear();
    return notes;
  }

  #searchOf(probe: number): Search | null {
    const known = this.#searches[probe];
    if (known !== undefined) return known;
    const { space, collection } = this.catalogue.probes[probe]!;
    const eras = this.#eras.get(space);
    const hasStack = collection.fields.some(({ kind }) => kind === "stack");
    const stack = hasStack ? stackPlace(this.catalogue, probe) : undefined;
    return (this.#searches[probe] = eras && showsCodePointers(collection) ? { eras, stack, era: undefined } : null);
  }

  #searchRow(search: Search, row: number): void {
    const { halves, start, time, probe } = this.#rows;
    const { eras } = search;
    // Rows come in the order of time.
    while (eras.length > 1 && eras.at(-2)!.since <= time[row]!) eras.pop();
    const era = eras.at(-1)!;
    if (era !== search.era) {
      search.era = era;
      for (const constant of constantsOf(this.catalogue.probes[probe[row]!]!.collection)) era.name(constant, false);
    }
    const [from, to] = [HALVES * start[row]!, HALVES * start[row + 1]!];
    era.scan(halves, from, to);
    const caller = search.stack ? callersStart(search.stack, halves, from) : to;
    if (caller < to) era.name(halves[caller]! + halves[caller + 1]! * HALF_RANGE, true);
  }
}
