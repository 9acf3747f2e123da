import { groupBy, once } from "../../model/memo.js";
import { firstIndexWhere } from "../../model/search.js";
import { type CacheKey, remembered } from "../../system/cache.js";
import { type ElfSymbol, isSelected, type SymbolEntries, type SymbolFilter } from "./symbols.js";

/** Symbols that have their indexes in one of a module's tables. */
export type SymbolSource = Pick<SymbolEntries, "at" | "startOf" | "select" | "naming">;

/** For dynamic symbols, which have been read with their versions. */
export const sourceOf = (symbols: readonly ElfSymbol[]): SymbolSource => ({
  at: (index) => symbols[index]!,
  startOf: (index) => symbols[index]!.start,
  select: (filter) => [...symbols.keys()].filter((index) => isSelected(filter, symbols[index]!)),
  naming: (fragment) => (index) => symbols[index]!.name.includes(fragment),
});

/** Where each symbol is to be read, as columns in the order of the symbols' addresses. */
interface Order {
  readonly starts: Float64Array;
  readonly sources: Uint8Array;
  readonly indexes: Uint32Array;
}

/** The places of `numbers`, which are whole, in their rising order. Equal ones keep their order. */
function risingOrder(numbers: readonly number[]): Float64Array {
  const { length } = numbers;
  const keys = new Float64Array(length);
  // A typed array sorts several times as fast without a comparator, so each key holds a number and its place.
  for (let place = 0; place < length; place++) keys[place] = numbers[place]! * length + place;
  if (keys.sort().at(-1)! > Number.MAX_SAFE_INTEGER)
    return new Float64Array([...numbers.keys()].sort((a, b) => numbers[a]! - numbers[b]!));
  for (let rank = 0; rank < length; rank++) keys[rank]! %= length;
  return keys;
}

function sortSymbols(all: readonly SymbolSource[], filter: SymbolFilter): Order {
  const [starts, sources, indexes]: [number[], number[], number[]] = [[], [], []];
  all.forEach((source, number) => {
    // A static `name@VERSION` repeats a dynamic symbol.
    const [selected, isVersioned] = [source.select(filter), source.naming("@")];
    for (let at = 0; at < selected.length; at++) {
      const index = selected[at]!;
      if (isVersioned(index)) continue;
      starts.push(source.startOf(index));
      sources.push(number);
      indexes.push(index);
    }
  });
  const [places, { length }] = [risingOrder(starts), starts];
  const order = { starts: new Float64Array(length), sources: new Uint8Array(length), indexes: new Uint32Array(length) };
  for (let rank = 0; rank < length; rank++) {
    const place = places[rank]!;
    order.starts[rank] = starts[place]!;
    order.sources[rank] = sources[place]!;
    order.indexes[rank] = indexes[place]!;
  }
  return order;
}

/** Of the names for one address, the public one comes first: `access` before `__access`. */
function byFitness(a: ElfSymbol, b: ElfSymbol): number {
  const underscores = (symbol: ElfSymbol): number => symbol.name.search(/[^_]|$/);
  return Number(a.local) - Number(b.local) || underscores(a) - underscores(b) || a.name.length - b.name.length;
}

/** The defined symbols of one module, static and dynamic. */
export class SymbolTable {
  readonly #order: Order;
  /** Those that have been asked for, by their places in that order. */
  readonly #symbols: (ElfSymbol | undefined)[];
  readonly #data: () => Map<string, ElfSymbol[]>;

  /** `code` selects among the `sources`, and `key` stands for both. */
  constructor(
    private readonly sources: readonly SymbolSource[],
    code: SymbolFilter,
    key: CacheKey,
    data: () => readonly ElfSymbol[],
  ) {
    this.#order = remembered(key, () => sortSymbols(sources, code));
    this.#symbols = new Array<undefined>(this.#order.starts.length);
    this.#data = once(() => groupBy(data(), (it) => it.name));
  }

  /** Sorted by address. */
  get code(): readonly ElfSymbol[] {
    return this.#code();
  }

  /** Those of `code` that have this text in their names. */
  codeNaming(fragment: string): readonly ElfSymbol[] {
    if (fragment === "") return this.code;
    const { sources, indexes } = this.#order;
    const tests = this.sources.map((it) => it.naming(fragment));
    const found: ElfSymbol[] = [];
    for (let place = 0; place < indexes.length; place++)
      if (tests[sources[place]!]!(indexes[place]!)) found.push(this.#at(place));
    return found;
  }

  data(name: string): readonly ElfSymbol[] {
    return this.#data().get(name) ?? [];
  }

  dataNamed(isWanted: (name: string) => boolean): ElfSymbol[] {
    return [...this.#data()].flatMap(([name, symbols]) => (isWanted(name) ? symbols : []));
  }

  /** The best name first. */
  startingAt(address: number): ElfSymbol[] {
    const { starts } = this.#order;
    const found: ElfSymbol[] = [];
    for (let place = firstIndexWhere(starts, (it) => it >= address); starts[place] === address; place++)
      found.push(this.#at(place));
    return found.length > 1 ? found.sort(byFitness) : found;
  }

  containing(address: number): ElfSymbol | undefined {
    let place = firstIndexWhere(this.#order.starts, (it) => it > address) - 1;
    while (place >= 0 && this.#at(place).end <= this.#at(place).start) place--;
    const around = place < 0 ? undefined : this.startingAt(this.#at(place).start).find((it) => address < it.end);
    return around ?? this.startingAt(address)[0];
  }

  readonly #code = once(() => Array.from(this.#order.indexes, (_, place) => this.#at(place)));

  #at(place: number): ElfSymbol {
    return (this.#symbols[place] ??= this.sources[this.#order.sources[place]!]!.at(this.#order.indexes[place]!));
  }
}
