// What ran, by source file, and its summary. A line or a function that is in several places has run if it has in any.

import { cached } from "../../model/memo.js";
import { count } from "../../model/words.js";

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

export class LineTally {
  readonly #files = new Map<string, FileTally>();

  /** Those that have lines, in order of path. */
  get files(): [path: string, tally: FileTally][] {
    return [...this.#files].filter(([, { lines }]) => lines.size > 0).sort(([a], [b]) => (a < b ? -1 : 1));
  }

  /** Whether any line has. */
  get hasRun(): boolean {
    return [...this.#files.values()].some(({ lines }) => [...lines.values()].includes(true));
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

/** With more, only the totals are given. */
const MOST_FILES_LISTED = 20;
const LEAST_PERCENT = 0.1;

/** As genhtml rounds it: only none is 0%, and only all is 100%. */
function percent({ ran, all }: Share): string {
  if (all === 0) return "-";
  const [least, most] = [ran > 0 ? LEAST_PERCENT : 0, ran < all ? 100 - LEAST_PERCENT : 100];
  return `${Math.min(most, Math.max(least, (100 * ran) / all)).toFixed(1)}%`;
}

export function describeModules([first, ...others]: Iterable<string>): string {
  if (first === undefined) return "the lines of what it loads later";
  return `the lines of ${first}${others.length > 0 ? ` and ${count(others.length, "more module")}` : ""}`;
}

/** With a heading. The last column is the file, and the others are numbers. */
export function fileRows({ files }: LineTally): string[][] {
  if (files.length > MOST_FILES_LISTED) return [];
  const rows = files.map(([path, file]) => {
    const { lines, functions } = sharesOf([file]);
    return [percent(lines), `${lines.ran}/${lines.all}`, `${functions.ran}/${functions.all}`, path];
  });
  return [["ran", "lines", "functions", "file"], ...rows];
}

export function describeTotals({ files }: LineTally): string {
  const { lines, functions } = sharesOf(files.map(([, file]) => file));
  const describe = (share: Share, noun: string): string =>
    `${share.ran} of ${count(share.all, noun)} (${percent(share)})`;
  return `${describe(lines, "line")} and ${describe(functions, "function")} ran, in ${count(files.length, "file")}`;
}
