// What ran, by source file. A line or a function that is in several places has run if it has in any.

import { cached } from "../../model/memo.js";

export interface TalliedFunction {
  readonly name: string;
  readonly line: number;
  readonly hasRun: boolean;
}

export interface FileTally {
  readonly lines: Map<number, boolean>;
  /** By name and line. */
  readonly functions: Map<string, TalliedFunction>;
}

export interface Share {
  readonly ran: number;
  readonly all: number;
}

export class Tally {
  readonly #files = new Map<string, FileTally>();

  /** Those that have lines, in order of path. */
  get files(): [path: string, tally: FileTally][] {
    return [...this.#files].filter(([, { lines }]) => lines.size > 0).sort(([a], [b]) => (a < b ? -1 : 1));
  }

  addLine(path: string, line: number, hasRun: boolean): void {
    const { lines } = this.#fileAt(path);
    if (!lines.get(line)) lines.set(line, hasRun);
  }

  addFunction(path: string, added: TalliedFunction): void {
    const { functions } = this.#fileAt(path);
    const key = `${added.name} ${added.line}`;
    if (!functions.get(key)?.hasRun) functions.set(key, added);
  }

  #fileAt(path: string): FileTally {
    return cached(this.#files, path, () => ({ lines: new Map(), functions: new Map() }));
  }
}

const shareOf = (outcomes: readonly boolean[]): Share => ({
  ran: outcomes.filter(Boolean).length,
  all: outcomes.length,
});

export function sharesOf(files: readonly FileTally[]): { readonly lines: Share; readonly functions: Share } {
  return {
    lines: shareOf(files.flatMap(({ lines }) => [...lines.values()])),
    functions: shareOf(files.flatMap(({ functions }) => Array.from(functions.values(), ({ hasRun }) => hasRun))),
  };
}
