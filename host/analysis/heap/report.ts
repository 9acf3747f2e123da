// What `report --json` says of a heap trace.

import type { Ledger } from "./ledger.js";
import type { HeapFrame, Path } from "./paths.js";

export interface HeapFigures {
  readonly allocations: number;
  readonly bytes: number;
  readonly liveAllocations: number;
  readonly liveBytes: number;
  /** Its share of the peak of the whole heap. */
  readonly peakBytes: number;
  readonly failures: number;
  /** In nanoseconds, of the blocks that were released. */
  readonly meanLifetime: number | null;
  /** Only where records were lost. */
  readonly uncertainAllocations?: number;
  readonly uncertainBytes?: number;
}

export interface StackReport extends HeapFigures {
  /** The names of functions, innermost first. */
  readonly stack: readonly string[];
  readonly truncated?: true;
  /** The same, apart for each way through the source lines of those functions. */
  readonly paths: readonly (HeapFigures & { readonly lines: readonly (string | null)[] })[];
}

export function figuresOf(paths: readonly Path[]): HeapFigures {
  const total = (name: Exclude<keyof Path, "frames" | "isCut">): number =>
    paths.reduce((sum, path) => sum + path[name], 0);
  const uncertainAllocations = total("uncertainAllocations");
  return {
    allocations: total("allocations"),
    bytes: total("bytes"),
    liveAllocations: total("liveAllocations"),
    liveBytes: total("liveBytes"),
    peakBytes: total("peakBytes"),
    failures: total("failures"),
    meanLifetime: total("releases") > 0 ? Math.round(total("lifetime") / total("releases")) : null,
    ...(uncertainAllocations > 0 && { uncertainAllocations, uncertainBytes: total("uncertainBytes") }),
  };
}

/** Leaves out those of inner calls, which were retracted. */
export function pathsOf({ paths }: Ledger): Path[] {
  return paths.all.filter(({ allocations, failures, peakBytes }) => allocations + failures + peakBytes > 0);
}

export function lineOf({ file, line }: HeapFrame): string | null {
  return file === null || line === null ? file : `${file}:${line}`;
}

const namesOf = ({ frames }: Path): string[] => frames.map((frame) => frame.function);

const byWeight = (a: HeapFigures, b: HeapFigures): number => b.liveBytes - a.liveBytes || b.bytes - a.bytes;

/** Those that leak most come first. */
export function* reportStacks(ledger: Ledger): Generator<StackReport> {
  const byNames = new Map<string, Path[]>();
  const numbers = new Map<string, number>();
  const numberOf = (name: string): number => numbers.get(name) ?? numbers.set(name, numbers.size).size - 1;
  for (const path of pathsOf(ledger)) {
    const key = namesOf(path).map(numberOf).join();
    if (!byNames.get(key)?.push(path)) byNames.set(key, [path]);
  }
  const stacks = Array.from(byNames.values(), (paths) => ({ paths, figures: figuresOf(paths) }));
  for (const { paths, figures } of stacks.sort((a, b) => byWeight(a.figures, b.figures))) {
    yield {
      stack: namesOf(paths[0]!),
      ...figures,
      ...(paths.some(({ isCut }) => isCut) && { truncated: true }),
      paths: paths.map((path) => ({ lines: path.frames.map(lineOf), ...figuresOf([path]) })).sort(byWeight),
    };
  }
}
