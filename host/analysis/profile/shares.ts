// What share of a profile's samples each function, line or path of calls has.

import { cached, onceEach } from "../../model/memo.js";
import type { StackLevel, StackSum } from "./stacks.js";

/** `samples` and `percent` take in what it called. Percentages weigh each sample by its period. */
export interface Share {
  readonly function: string;
  readonly samples: number;
  readonly selfSamples: number;
  readonly percent: number;
  readonly selfPercent: number;
  readonly module: string | null;
  /** It was met only as part of other functions, which have its own samples as theirs. */
  readonly inlined: boolean;
}

export interface LineShare extends Share {
  readonly file: string | null;
  readonly line: number | null;
}

export interface CallerShare {
  /** Null where the stack ends. */
  readonly function: string | null;
  readonly samples: number;
  /** Of the callee's. */
  readonly percent: number;
}

export type SortKey = "children" | "self";

const functionKey = onceEach((level: StackLevel) => `${level.module}\0${level.function}`);
const lineKey = onceEach((level: StackLevel) =>
  level.line === undefined ? functionKey(level) : `${functionKey(level)}\0${level.file}\0${level.line}`,
);

export const totalWeight = (sums: readonly StackSum[]): number => sums.reduce((sum, { weight }) => sum + weight, 0);

export function percentOf(part: number, whole: number): number {
  return whole > 0 ? Math.round((1e4 * part) / whole) / 100 : 0;
}

class Tally {
  count = 0;
  weight = 0;
  #last: StackSum | undefined;

  /** A stack counts once, however often a recursion brings it here. */
  add(sum: StackSum): void {
    if (sum === this.#last) return;
    this.#last = sum;
    this.count += sum.count;
    this.weight += sum.weight;
  }
}

class Place {
  readonly all = new Tally();
  readonly self = new Tally();
  #isInlined = true;

  constructor(readonly level: StackLevel) {}

  add(sum: StackSum, level: StackLevel, isSelf: boolean): void {
    this.#isInlined &&= level.isInlined;
    this.all.add(sum);
    if (isSelf) this.self.add(sum);
  }

  share(whole: number): Share {
    const { level, all, self } = this;
    return {
      function: level.function,
      samples: all.count,
      selfSamples: self.count,
      percent: percentOf(all.weight, whole),
      selfPercent: percentOf(self.weight, whole),
      module: level.module ?? null,
      inlined: this.#isInlined,
    };
  }
}

function sorted<T extends Place>(places: Iterable<T>, key: SortKey): T[] {
  const [first, second] = key === "self" ? (["self", "all"] as const) : (["all", "self"] as const);
  return [...places].sort((a, b) => b[first].weight - a[first].weight || b[second].weight - a[second].weight);
}

function placesOf(
  sums: readonly StackSum[],
  keyOf: (level: StackLevel) => string,
  selfOf: (levels: readonly StackLevel[]) => number,
): Iterable<Place> {
  const places = new Map<string, Place>();
  for (const sum of sums) {
    const self = selfOf(sum.levels);
    sum.levels.forEach((level, at) =>
      cached(places, keyOf(level), () => new Place(level)).add(sum, level, at === self),
    );
  }
  return places.values();
}

/** By callee, and then by the caller's name. */
function callersIn(sums: readonly StackSum[]): Map<string, Map<string, Tally>> {
  const callers = new Map<string, Map<string, Tally>>();
  for (const sum of sums) {
    sum.levels.forEach((level, at) => {
      const own = cached(callers, functionKey(level), () => new Map<string, Tally>());
      cached(own, sum.levels[at + 1]?.function ?? "", () => new Tally()).add(sum);
    });
  }
  return callers;
}

/** As in perf, a sample is the own of the function that holds the code, whatever was inlined there. */
export function functionShares(
  sums: readonly StackSum[],
  key: SortKey,
  withCallers = false,
): (Share & { callers?: CallerShare[] })[] {
  const whole = totalWeight(sums);
  const callers = withCallers ? callersIn(sums) : undefined;
  const places = placesOf(sums, functionKey, (levels) => levels.findIndex(({ isInlined }) => !isInlined));
  return sorted(places, key).map((place) => ({
    ...place.share(whole),
    ...(callers && {
      callers: [...callers.get(functionKey(place.level))!]
        .sort(([, a], [, b]) => b.weight - a.weight)
        .map(([name, { count, weight }]) => ({
          function: name || null,
          samples: count,
          percent: percentOf(weight, place.all.weight),
        })),
    }),
  }));
}

export function lineShares(sums: readonly StackSum[], key: SortKey): LineShare[] {
  const whole = totalWeight(sums);
  return sorted(
    placesOf(sums, lineKey, () => 0),
    key,
  ).map((place) => ({ ...place.share(whole), file: place.level.file ?? null, line: place.level.line ?? null }));
}

class Path extends Place {
  readonly children = new Map<string, Path>();
}

/** From the outermost callers down, each before what it called. */
export function* treeShares(sums: readonly StackSum[]): Generator<Share & { depth: number }> {
  const roots = new Map<string, Path>();
  for (const sum of sums) {
    sum.levels.reduceRight((siblings, level, at) => {
      const path = cached(siblings, functionKey(level), () => new Path(level));
      path.add(sum, level, at === 0);
      return path.children;
    }, roots);
  }
  const whole = totalWeight(sums);
  const waiting: { path: Path; depth: number }[] = [];
  const queue = (paths: Map<string, Path>, depth: number): void => {
    for (const path of sorted(paths.values(), "children").reverse()) waiting.push({ path, depth });
  };
  for (queue(roots, 0); waiting.length > 0;) {
    const { path, depth } = waiting.pop()!;
    yield { ...path.share(whole), depth };
    queue(path.children, depth + 1);
  }
}

export interface ShareChange {
  readonly function: string;
  readonly module: string | null;
  readonly old: Share | null;
  readonly new: Share | null;
}

/** The greatest change of a function's own share comes first. Two builds may differ in name, so modules only break ties. */
export function compareShares(before: readonly Share[], after: readonly Share[]): ShareChange[] {
  const unmatched = new Map<string, Share[]>();
  for (const share of before) cached(unmatched, share.function, () => []).push(share);
  const changes = after.map((now): ShareChange => {
    const namesakes = unmatched.get(now.function) ?? [];
    const [old = null] = namesakes.splice(
      Math.max(
        0,
        namesakes.findIndex(({ module }) => module === now.module),
      ),
      1,
    );
    return { function: now.function, module: now.module, old, new: now };
  });
  for (const old of [...unmatched.values()].flat())
    changes.push({ function: old.function, module: old.module, old, new: null });
  const size = (change: ShareChange, key: "selfPercent" | "percent"): number =>
    Math.abs((change.new?.[key] ?? 0) - (change.old?.[key] ?? 0));
  return changes.sort(
    (a, b) => size(b, "selfPercent") - size(a, "selfPercent") || size(b, "percent") - size(a, "percent"),
  );
}
