// The addresses in stacks that changed their meaning during a run, as one library was loaded in the place of another.

import type { LiveAddress } from "../model/address.js";
import type { SourcePosition } from "../model/location.js";
import { cached } from "../model/memo.js";
import { firstIndexWhere } from "../model/search.js";
import type { Note } from "./notes.js";

interface Meaning {
  readonly since: number;
  readonly positions: readonly SourcePosition[];
}

const keyOf = (space: number, address: LiveAddress): string => `${space} ${address}`;

/** Notes come in the order of time. */
export class Renamings {
  readonly #times: number[] = [];
  readonly #meanings = new Map<string, Meaning[]>();

  add({ space, since, positions: renamed }: Extract<Note, { note: "renamed" }>): void {
    this.#times.push(since);
    for (const [address, positions] of renamed)
      cached(this.#meanings, keyOf(space, address), () => []).push({ since, positions });
  }

  /** How many there had been by then. */
  eraAt(time: number): number {
    return this.#times.length === 0 ? 0 : firstIndexWhere(this.#times, (since) => since > time);
  }

  /** Undefined where it still had its first meaning. */
  positionsAt(space: number, address: LiveAddress, time: number): readonly SourcePosition[] | undefined {
    const meanings = this.#times.length === 0 ? undefined : this.#meanings.get(keyOf(space, address));
    return meanings?.[firstIndexWhere(meanings, ({ since }) => since > time) - 1]?.positions;
  }
}
