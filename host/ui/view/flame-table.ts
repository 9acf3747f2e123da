// The stacks of a flame graph: a box for each path of functions, and within a box the weight of each line.

import { frameOf, type StackFrame } from "../../analysis/stack-frames.js";
import { type CallPath, StackTable } from "../../analysis/stack-table.js";
import type { RawSnapshot } from "../../model/raw-snapshot.js";
import { levelsOf } from "../../trace/values/stack.js";
import { forTerminal } from "../../trace/values/terminal.js";
import type { Choice, FlameLine } from "./protocol.js";

const MAX_PATHS = 200_000;
const MAX_DEPTH = 256;
/** Each costs a look at a snapshot. */
const MAX_LINES = 100;

/** One line of a box's function, with all that is called from it. */
interface Line {
  readonly frame: StackFrame;
  weight: number;
  heaviest: WeighedStack | undefined;
}

export type Path = CallPath<Line[]>;

const isSameLine = (a: StackFrame, b: StackFrame): boolean =>
  a.line === b.line && a.file === b.file && a.function === b.function;

function lineIn(path: Path, frame: StackFrame): Line {
  const lines = (path.data ??= []);
  let line = lines.find((each) => isSameLine(each.frame, frame));
  if (!line) lines.push((line = { frame, weight: 0, heaviest: undefined }));
  return line;
}

/** A stack, down to its lines. */
export class WeighedStack {
  weight = 0;
  /** Stands for the heaviest of its snapshots. */
  example = NaN;
  #exampleWeight = 0;

  constructor(
    private readonly path: Path,
    private readonly lines: readonly Line[],
  ) {}

  add(weight: number, example: number): void {
    this.path.add(weight);
    this.weight += weight;
    if (weight > this.#exampleWeight) {
      this.#exampleWeight = weight;
      this.example = example;
    }
    for (const line of this.lines) {
      line.weight += weight;
      if (this.weight > (line.heaviest?.weight ?? 0)) line.heaviest = this;
    }
  }
}

/** A table of bounded size. */
export class FlameTable extends StackTable<Line[]> {
  isCut = false;
  /** As in `Flame`. */
  heap: { time?: number; uncertain?: number } = {};

  /** `framesOf` gives the snapshots that an example may stand for. */
  constructor(private readonly framesOf: (example: number) => readonly RawSnapshot[]) {
    super();
  }

  /** Undefined where the table has no room. */
  childIfRoom(parent: Path | undefined, frame: StackFrame): Path | undefined {
    const known = parent?.children?.get(frame.function);
    if (known || !parent) return known;
    if (this.all.length <= MAX_PATHS && parent.depth < MAX_DEPTH) return this.child(parent, frame);
    this.isCut = true;
    return undefined;
  }

  /** As far along the frames as there is room. They have the innermost first. */
  stackOf(frames: readonly StackFrame[]): WeighedStack {
    let path = this.root;
    const lines: Line[] = [];
    for (let at = frames.length - 1, child; at >= 0 && (child = this.childIfRoom(path, frames[at]!)); at--)
      lines.push(lineIn((path = child), frames[at]!));
    return new WeighedStack(path, lines);
  }

  /** For traced calls, whose time is not known by line. */
  stackWithoutLines(path: Path): WeighedStack {
    return new WeighedStack(path, [lineIn(path, path.frame)]);
  }

  /** After `sum`. A call that the filter left out has no weight of its own, so its heaviest callee stands for it. */
  linesOf(path: Path): FlameLine[] {
    if (!path.parent) return [];
    const lines = (path.data ?? []).filter(({ weight }) => weight > 0).sort((a, b) => b.weight - a.weight);
    if (lines.length === 0) {
      const [callee] = [...(path.children?.values() ?? [])].sort((a, b) => b.totalWeight - a.totalWeight);
      return callee ? this.linesOf(callee) : [];
    }
    return lines.slice(0, MAX_LINES).map((line) => ({
      file: forTerminal(line.frame.file ?? ""),
      line: line.frame.line ?? null,
      value: line.weight,
      heaviest: this.#choiceOf(line),
    }));
  }

  #choiceOf({ frame, heaviest }: Line): Choice | null {
    const choices = (Number.isNaN(heaviest!.example) ? [] : this.framesOf(heaviest!.example)).map((snapshot) => {
      const level = levelsOf(snapshot).levels.findIndex((each) => isSameLine(frameOf(each), frame));
      return { frame: snapshot.number, level: level < 0 || frame.line === undefined ? undefined : level };
    });
    return choices.find(({ level }) => level !== undefined) ?? choices[0] ?? null;
  }
}
