// What ran, by source file: its summary, and its lcov file. A line or a function that is in several places has run if
// it has in any.

import { accessSync, constants, realpathSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { replaceFile, unwritable, writeOutput } from "../../command/output-file.js";
import { cached, groupBy } from "../../model/memo.js";
import { count } from "../../model/words.js";
import { ElfFile } from "../../symbols/elf/elf-file.js";
import { ifReadable } from "../../symbols/errors.js";
import { forTerminal } from "../../trace/values/terminal.js";
import { errors } from "./errors.js";

interface TalliedFunction {
  readonly name: string;
  readonly line: number;
  readonly hasRun: boolean;
}

interface FileTally {
  readonly lines: Map<number, boolean>;
  /** By name and line. */
  readonly functions: Map<string, TalliedFunction>;
}

interface Share {
  readonly ran: number;
  readonly all: number;
}

export class LineTally {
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

function sharesOf(files: readonly FileTally[]): { readonly lines: Share; readonly functions: Share } {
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

// lcov's tracefile, as geninfo(1) describes it. Every count is 0 or 1.
// It has no escapes of its own, and may go to a terminal, so names are spelt as they are for one.

/** Readers end a name at a comma, and take two functions of one name for one. */
function withFitNames(functions: readonly TalliedFunction[]): TalliedFunction[] {
  const namesakes = groupBy(functions, ({ name }) => name);
  return functions.map(({ name, line, hasRun }) => {
    const unique = name !== "" && namesakes.get(name)!.length === 1 ? name : `${name}:${line}`;
    return { name: forTerminal(unique).replaceAll(",", ";"), line, hasRun };
  });
}

function recordOf(path: string, file: FileTally): string[] {
  const functions = withFitNames([...file.functions.values()]).sort((a, b) => a.line - b.line);
  const lines = [...file.lines].sort(([a], [b]) => a - b);
  const shares = sharesOf([file]);
  return [
    "TN:",
    `SF:${forTerminal(path)}`,
    ...functions.map(({ name, line }) => `FN:${line},${name}`),
    ...functions.map(({ name, hasRun }) => `FNDA:${Number(hasRun)},${name}`),
    `FNF:${shares.functions.all}`,
    `FNH:${shares.functions.ran}`,
    ...lines.map(([line, hasRun]) => `DA:${line},${Number(hasRun)}`),
    `LF:${shares.lines.all}`,
    `LH:${shares.lines.ran}`,
    "end_of_record",
  ];
}

/** A file is written at once. A reader of stdout or of a pipe may take any time. */
type OutputKind = "file" | "stream";

/** The end of the run is too late to learn that it cannot be written. */
export function checkOutput(path: string): OutputKind {
  if (path === "-") return "stream";
  let existing;
  try {
    existing = statSync(path, { throwIfNoEntry: false });
    accessSync(existing && !existing.isFile() ? path : `${dirname(path)}/`, constants.W_OK);
  } catch (error) {
    throw unwritable(path, error);
  }
  if (!existing) return "file";
  if (existing.isDirectory()) throw errors.isDirectory(path);
  if (!existing.isFile()) return "stream";
  const program = ifReadable(() => ElfFile.open(path));
  program?.close();
  if (program) throw errors.notCoverage(path);
  return "file";
}

export async function writeLcov(tally: LineTally, path: string): Promise<void> {
  const records = tally.files.map(([source, file]) => `${recordOf(source, file).join("\n")}\n`);
  if (checkOutput(path) === "stream") return writeOutput(path, records);
  const real = statSync(path, { throwIfNoEntry: false }) ? realpathSync(path) : path;
  // In one turn of the event loop, so that a second Ctrl-C cannot cost the run its result.
  await replaceFile(real, (draft) => Promise.resolve(writeFileSync(draft, records.join(""), { flag: "wx" })));
}
