import { cached } from "../model/memo.js";
import { firstIndexWhere } from "../model/search.js";
import type { Note } from "./notes.js";

/** What the `symbols` notes of a trace have said so far. */
export class RecordedSymbols {
  /** By space, in the order of time. */
  readonly #eras = new Map<number, { readonly since: number; readonly symbols: Map<number, string> }[]>();

  add({ space, since, symbols }: Extract<Note, { note: "symbols" }>): void {
    const eras = cached(this.#eras, space, () => []);
    const at = firstIndexWhere(eras, (era) => era.since >= since);
    if (eras[at]?.since !== since) eras.splice(at, 0, { since, symbols: new Map() });
    for (const [address, symbol] of symbols) eras[at]!.symbols.set(Number(address), symbol);
  }

  at(space: number, time: number, address: number): string | undefined {
    const eras = this.#eras.get(space);
    return eras?.[firstIndexWhere(eras, ({ since }) => since > time) - 1]?.symbols.get(address);
  }
}
