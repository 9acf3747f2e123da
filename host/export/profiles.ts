// The formats that sum calls by path: folded stacks, and callgrind's.

import { type CallPath, CallPaths } from "../analysis/call-paths.js";
import { forTerminal } from "../values/terminal.js";
import type { ExportSource, Piece } from "./source.js";

const hitsOf = ({ calls, points }: CallPath): number => calls + points;

/** A line for each path, with its self time in nanoseconds, or its hits where the trace has no returns. */
export function* exportFolded(source: ExportSource): Generator<Piece> {
  const paths = new CallPaths(source.calls, source.selection);
  yield* source.visit(paths);
  const isTimed = source.calls.sites.hasReturns;
  const texts = new Map<CallPath | undefined, string>();
  for (const path of paths.root.descendants()) {
    const name = forTerminal(path.name).replaceAll(";", ":");
    const text = path.parent === paths.root ? name : `${texts.get(path.parent)};${name}`;
    texts.set(path, text);
    const weight = isTimed ? path.self : hitsOf(path);
    if (weight > 0) yield `${text} ${weight}\n`;
  }
}

interface Cost {
  time: number;
  hits: number;
}

interface Profiled extends Cost {
  readonly path: CallPath;
  readonly callees: Map<Profiled, Cost & { calls: number }>;
}

function add(sum: Cost, { time, hits }: Cost): void {
  sum.time += time;
  sum.hits += hits;
}

/** By name, as paths are. */
function sumByFunction(root: CallPath): Profiled[] {
  const all = [...root.descendants()];
  const functions = new Map<string, Profiled>();
  for (const path of all) {
    const known = functions.get(path.name);
    // A traced function has the place where it starts, and any other only a line from which it called.
    if (!known || (path.function && !known.path.function))
      functions.set(path.name, { path, time: 0, hits: 0, callees: new Map() });
  }
  const inclusive = new Map(all.map((path) => [path, { time: path.self, hits: hitsOf(path) }]));
  for (const path of all.reverse()) {
    const callee = functions.get(path.name)!;
    add(callee, { time: path.self, hits: hitsOf(path) });
    const cost = inclusive.get(path)!;
    if (path.parent === root || cost.hits === 0) continue;
    add(inclusive.get(path.parent!)!, cost);
    const { callees } = functions.get(path.parent!.name)!;
    const edge = callees.get(callee) ?? { time: 0, hits: 0, calls: 0 };
    callees.set(callee, edge);
    add(edge, cost);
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

export function* exportCallgrind(source: ExportSource): Generator<Piece> {
  const paths = new CallPaths(source.calls, source.selection);
  yield* source.visit(paths);
  const functions = sumByFunction(paths.root);
  const isTimed = source.calls.sites.hasReturns;
  const costText = ({ time, hits }: Cost): string => (isTimed ? `${time} ${hits}` : String(hits));
  const total = { time: 0, hits: 0 };
  for (const each of functions) add(total, each);
  const { pid, command } = source.file.catalogue.run;
  yield "# callgrind format\nversion: 1\ncreator: tracepin\n";
  yield `pid: ${pid}\ncmd: ${forTerminal(command.join(" "))}\npositions: line\n`;
  yield `events: ${isTimed ? "Nanoseconds Hits" : "Hits"}\nsummary: ${costText(total)}\n`;

  const [fileName, functionName] = [nameCompressor(), nameCompressor()];
  const fileOf = ({ path }: Profiled): string => fileName(path.position.file ?? "???");
  const lineOf = ({ path }: Profiled): number => path.position.line ?? 0;
  for (const caller of functions) {
    yield `\nfl=${fileOf(caller)}\nfn=${functionName(caller.path.name)}\n${lineOf(caller)} ${costText(caller)}\n`;
    for (const [callee, edge] of caller.callees) {
      // A function that is seen only in stacks was called at least once.
      yield `cfi=${fileOf(callee)}\ncfn=${functionName(callee.path.name)}\ncalls=${edge.calls || 1} ${lineOf(callee)}\n`;
      yield `${lineOf(caller)} ${costText(edge)}\n`;
    }
  }
}
