// The formats that have no time, and sum by path: folded stacks, and callgrind's.

import { CallPaths, type TracedCalls } from "../../analysis/call-paths.js";
import { flameFrames } from "../../analysis/stack-frames.js";
import { type CallPath, StackTable, Totals } from "../../analysis/stack-table.js";
import type { Piece } from "../../command/output-file.js";
import { cached } from "../../model/memo.js";
import { isHeapTrace } from "../../tools/heap/events.js";
import { type HeapMeasure, type HeapProfile, replayHeapByChunk } from "../../tools/heap/replay.js";
import { hasTracepoints, type SampledKind, SampledRows } from "../../tools/profile/samples.js";
import type { TraceFile } from "../../trace/trace-file.js";
import { forTerminal } from "../../trace/values/terminal.js";
import { errors } from "./errors.js";
import { type Weight, WEIGHTS } from "./formats.js";
import type { ExportSource } from "./source.js";

/** The paths' weights and counts each have a name where they mean something. */
interface Weighed {
  readonly table: StackTable<TracedCalls>;
  readonly weightName: string | undefined;
  readonly countName: string | undefined;
}

type Weighing = Generator<Piece, Weighed>;

/** The first is the default. */
function weightsOf(file: TraceFile): Weight[] {
  const [isHeap, { event, hasWaits }] = [isHeapTrace(file), new SampledRows(file)];
  const offered: Record<Weight, boolean> = {
    allocated: isHeap,
    peak: isHeap,
    live: isHeap,
    samples: event !== undefined,
    waits: hasWaits,
    calls: event === undefined || hasTracepoints(file.catalogue),
  };
  return WEIGHTS.filter((weight) => offered[weight]);
}

export function* weighCalls(source: ExportSource): Weighing {
  const paths = new CallPaths(source.calls, source.selection);
  yield* source.visit(paths);
  const weightName = source.calls.sites.hasReturns ? "Nanoseconds" : undefined;
  return { table: paths.table, weightName, countName: "Hits" };
}

function* weighSampled(source: ExportSource, kind: SampledKind): Weighing {
  const table = new StackTable<TracedCalls>();
  const sampled = new SampledRows(source.file);
  const pathOf = sampled.byStack((frames) => table.pathOf(frames));
  for (const columns of source.chunks()) {
    for (const row of source.selection.rowsOf(columns)) {
      if (sampled.kindOf(columns, row) !== kind) continue;
      pathOf(columns, row).add(sampled.weightOf(columns, row));
    }
    yield "";
  }
  if (kind === "wait") return { table, weightName: "Nanoseconds", countName: "Waits" };
  return { table, weightName: sampled.isByTime ? "Nanoseconds" : "Events", countName: "Samples" };
}

export function* replayedHeap(source: ExportSource): Generator<Piece, HeapProfile> {
  if (!source.selection.isWhole) throw errors.partOfHeap();
  const turns = replayHeapByChunk(source.file);
  let turn;
  while (!(turn = turns.next()).done) {
    source.onProgress(turn.value.fraction);
    yield "";
  }
  return turn.value;
}

function* weighHeap(source: ExportSource, measure: HeapMeasure): Weighing {
  const profile = yield* replayedHeap(source);
  const table = new StackTable<TracedCalls>();
  for (const path of profile.totals.paths.all) {
    const bytes = profile.bytesOf(path, measure);
    if (bytes > 0) table.pathOf(flameFrames(path)).add(bytes, 0);
  }
  return { table, weightName: "Bytes", countName: undefined };
}

export function chosenWeight(file: TraceFile, chosen: Weight | undefined): Weight {
  const offered = weightsOf(file);
  const weight = chosen ?? offered[0]!;
  if (!offered.includes(weight)) throw errors.noSuchWeight(weight, offered);
  return weight;
}

function weigh(source: ExportSource, chosen: Weight | undefined): Weighing {
  const weight = chosenWeight(source.file, chosen);
  if (weight === "calls") return weighCalls(source);
  if (weight === "samples" || weight === "waits") return weighSampled(source, weight === "waits" ? "wait" : "sample");
  return weighHeap(source, weight);
}

type Path = CallPath<TracedCalls>;

/** A line for each path, with its own weight, or its hits where it has none. */
export function* exportFolded(source: ExportSource, chosen?: Weight): Generator<Piece> {
  const { table, weightName } = yield* weigh(source, chosen);
  const texts: string[] = [];
  for (const { frame, depth, weight, count } of table.walk()) {
    const name = forTerminal(frame.function).replaceAll(";", ":");
    texts[depth] = depth === 1 ? name : `${texts[depth - 1]};${name}`;
    const value = weightName ? weight : count;
    if (value > 0) yield `${texts[depth]} ${value}\n`;
  }
}

class CallEdge extends Totals {
  calls = 0;
}

class Profiled extends Totals {
  readonly callees = new Map<Profiled, CallEdge>();

  constructor(
    readonly name: string,
    readonly path: Path,
  ) {
    super();
  }
}

/**
 * By name, as paths are. Readers add up the costs of a function's calls, which under recursion hold each other. So, as
 * in callgrind's own files, the inner calls of `f` are those of `f'2`; and of these only the outermost have a cost.
 */
function sumByFunction(table: StackTable<TracedCalls>): Profiled[] {
  const levels = table.sum().recursionLevels(({ frame }) => frame.function);
  const nameOf = (path: Path): string => `${path.frame.function}${levels.get(path) ? "'2" : ""}`;
  const functions = new Map<string, Profiled>();
  for (const path of levels.keys()) {
    const name = nameOf(path);
    const known = functions.get(name);
    // A traced function has the place where it starts, and any other only a line from which it called.
    if (!known || (path.data && !known.path.data)) functions.set(name, new Profiled(name, path));
  }
  for (const [path, level] of [...levels].reverse()) {
    const callee = functions.get(nameOf(path))!;
    callee.add(path.weight, path.count);
    if (path.depth === 1 || path.totalCount + path.totalWeight === 0) continue;
    const { callees } = functions.get(nameOf(path.parent!))!;
    const edge = cached(callees, callee, () => new CallEdge());
    if (level <= 1) edge.add(path.totalWeight, path.totalCount);
    edge.calls += path.data?.calls ?? 0;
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
  const { table, weightName, countName } = yield* weigh(source, chosen);
  const functions = sumByFunction(table);
  const names = [weightName, countName];
  const costText = ({ weight, count }: Totals): string => [weight, count].filter((_, at) => names[at]).join(" ");
  const total = new Totals();
  for (const { weight, count } of functions) total.add(weight, count);
  const { pid, command } = source.file.catalogue.run;
  yield "# callgrind format\nversion: 1\ncreator: tracepin\n";
  yield `pid: ${pid}\ncmd: ${forTerminal(command.join(" "))}\npositions: line\n`;
  yield `events: ${names.filter(Boolean).join(" ")}\nsummary: ${costText(total)}\n`;

  const [fileName, functionName] = [nameCompressor(), nameCompressor()];
  const fileOf = ({ path }: Profiled): string => fileName(path.frame.file ?? "???");
  const lineOf = ({ path }: Profiled): number => path.frame.line ?? 0;
  for (const caller of functions) {
    yield `\nfl=${fileOf(caller)}\nfn=${functionName(caller.name)}\n${lineOf(caller)} ${costText(caller)}\n`;
    for (const [callee, edge] of caller.callees) {
      // A function that is seen only in stacks was called at least once.
      yield `cfi=${fileOf(callee)}\ncfn=${functionName(callee.name)}\ncalls=${edge.calls || 1} ${lineOf(callee)}\n`;
      yield `${lineOf(caller)} ${costText(edge)}\n`;
    }
  }
}
