// The formats that sum by path: folded stacks, and callgrind's.

import type { CallPath } from "../analysis/call-paths.js";
import { forTerminal } from "../values/terminal.js";
import type { Weight } from "./formats.js";
import type { ExportSource, Piece } from "./source.js";
import { weigh } from "./weights.js";

const hitsOf = ({ calls, points }: CallPath): number => calls + points;

/** A line for each path, with its own weight, or its hits where it has none. */
export function* exportFolded(source: ExportSource, chosen?: Weight): Generator<Piece> {
  const { root, weightName } = yield* weigh(source, chosen);
  const texts = new Map<CallPath | undefined, string>();
  for (const path of root.descendants()) {
    const name = forTerminal(path.name).replaceAll(";", ":");
    const text = path.parent === root ? name : `${texts.get(path.parent)};${name}`;
    texts.set(path, text);
    const weight = weightName ? path.self : hitsOf(path);
    if (weight > 0) yield `${text} ${weight}\n`;
  }
}

interface Cost {
  weight: number;
  hits: number;
}

interface Profiled extends Cost {
  readonly name: string;
  readonly path: CallPath;
  readonly callees: Map<Profiled, Cost & { calls: number }>;
}

function add(sum: Cost, { weight, hits }: Cost): void {
  sum.weight += weight;
  sum.hits += hits;
}

/** For each path, how many above it have its name. `all` has each path before its children. */
function recursionLevels(all: readonly CallPath[]): Map<CallPath, number> {
  const levels = new Map<CallPath, number>();
  const above: CallPath[] = [];
  const counts = new Map<string, number>();
  for (const path of all) {
    while (above.length > 0 && above.at(-1) !== path.parent) {
      const left = above.pop()!;
      counts.set(left.name, levels.get(left)!);
    }
    const level = counts.get(path.name) ?? 0;
    levels.set(path, level);
    counts.set(path.name, level + 1);
    above.push(path);
  }
  return levels;
}

/**
 * By name, as paths are. Readers add up the costs of a function's calls, which under recursion hold each other. So, as
 * in callgrind's own files, the inner calls of `f` are those of `f'2`; and of these only the outermost have a cost.
 */
function sumByFunction(root: CallPath): Profiled[] {
  const all = [...root.descendants()];
  const levels = recursionLevels(all);
  const nameOf = (path: CallPath): string => (levels.get(path) ? `${path.name}'2` : path.name);
  const functions = new Map<string, Profiled>();
  for (const path of all) {
    const name = nameOf(path);
    const known = functions.get(name);
    // A traced function has the place where it starts, and any other only a line from which it called.
    if (!known || (path.function && !known.path.function))
      functions.set(name, { name, path, weight: 0, hits: 0, callees: new Map() });
  }
  const inclusive = new Map(all.map((path) => [path, { weight: path.self, hits: hitsOf(path) }]));
  for (const path of all.reverse()) {
    const callee = functions.get(nameOf(path))!;
    add(callee, { weight: path.self, hits: hitsOf(path) });
    const cost = inclusive.get(path)!;
    if (path.parent === root || cost.hits + cost.weight === 0) continue;
    add(inclusive.get(path.parent!)!, cost);
    const { callees } = functions.get(nameOf(path.parent!))!;
    const edge = callees.get(callee) ?? { weight: 0, hits: 0, calls: 0 };
    callees.set(callee, edge);
    if (levels.get(path)! <= 1) add(edge, cost);
    edge.calls += path.calls;
  }
  return [...functions.values()];
}

/** Each name is given once, with a number that stands for it afterwards. So no name is mistaken for such a number. */
function nameCompressor(): (name: string) => string {
  const numbers = new Map<string, number>();
  return (name) => {
    if (numbers.has(name)) return `(${numbers.get(name)})`;
    numbers.set(name, numbers.size + 1);
    return `(${numbers.size}) ${forTerminal(name)}`;
  };
}

export function* exportCallgrind(source: ExportSource, chosen?: Weight): Generator<Piece> {
  const { root, weightName, countName } = yield* weigh(source, chosen);
  const functions = sumByFunction(root);
  const names = [weightName, countName];
  const costText = ({ weight, hits }: Cost): string => [weight, hits].filter((_, at) => names[at]).join(" ");
  const total = { weight: 0, hits: 0 };
  for (const each of functions) add(total, each);
  const { pid, command } = source.file.catalogue.run;
  yield "# callgrind format\nversion: 1\ncreator: tracepin\n";
  yield `pid: ${pid}\ncmd: ${forTerminal(command.join(" "))}\npositions: line\n`;
  yield `events: ${names.filter(Boolean).join(" ")}\nsummary: ${costText(total)}\n`;

  const [fileName, functionName] = [nameCompressor(), nameCompressor()];
  const fileOf = ({ path }: Profiled): string => fileName(path.position.file ?? "???");
  const lineOf = ({ path }: Profiled): number => path.position.line ?? 0;
  for (const caller of functions) {
    yield `\nfl=${fileOf(caller)}\nfn=${functionName(caller.name)}\n${lineOf(caller)} ${costText(caller)}\n`;
    for (const [callee, edge] of caller.callees) {
      // A function that is seen only in stacks was called at least once.
      yield `cfi=${fileOf(callee)}\ncfn=${functionName(callee.name)}\ncalls=${edge.calls || 1} ${lineOf(callee)}\n`;
      yield `${lineOf(caller)} ${costText(edge)}\n`;
    }
  }
}
