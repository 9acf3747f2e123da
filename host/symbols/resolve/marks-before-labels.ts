// gcc marks a statement even where its code has been moved or dropped. If that statement ends a basic block, its mark
// has the address of the next block's label, and the jumps to that label do not execute it. The line table does not say
// where among the marks of one address the label is, so that is worked out from how the source is indented.

import { cached, RecentCache } from "../../model/memo.js";
import { type Approach, type FunctionCode, indexOfInstruction, waysInto } from "../../x86/index.js";
import { AT, TAG } from "../dwarf/constants.js";
import type { FunctionCopy } from "../dwarf/functions.js";
import type { LineRow } from "../dwarf/line-table.js";
import { codeOf } from "../module-code.js";
import type { ObjectFile } from "../object-file.js";
import { ownerOfRow } from "./duplicated-code.js";
import { flowOf } from "./function-flow.js";

const NOT_YET_SET = "not computed yet: the line has no instruction of its own, so the hit comes one instruction early";

const marks = new RecentCache<FunctionCopy, LineRow[]>(20);

function marksOf(outer: FunctionCopy): readonly LineRow[] {
  return cached(marks, outer, () => outer.ranges.flatMap((it) => outer.unit.lines()?.statementsIn(it) ?? []));
}

/** One mark, among the others at its address. */
class Mark {
  /** Those of its own copy of a function, until it and after it. */
  readonly #earlier: readonly LineRow[];
  readonly #later: readonly LineRow[];

  constructor(
    private readonly copy: FunctionCopy,
    private readonly row: LineRow,
    private readonly here: readonly LineRow[],
  ) {
    const own = here.filter((it) => ownerOfRow(copy.outermost, it) === copy);
    this.#earlier = own.filter((it) => it.view <= row.view);
    this.#later = own.filter((it) => it.view > row.view);
  }

  /** The line that was running at an instruction. `outside` where that is of neither this copy nor its inlined calls. */
  lineAt({ instructions, targets }: FunctionCode, index: number): number | "outside" | undefined {
    const { outermost, unit } = this.copy;
    const start = instructions.findLast((it, at) => at <= index && (at === 0 || targets.has(it.address)))!.address;
    const { address } = instructions[index]!;
    const last =
      unit
        .lines()
        ?.statementsIn({ start, end: address + 1 })
        .at(-1) ?? unit.lines()?.rowAt(address);
    let [line, owner] = [last?.line, last && ownerOfRow(outermost, last)];
    for (; owner !== this.copy; [line, owner] = [owner.calledAt.line, owner.caller])
      if (!owner) return last && "outside";
    return line;
  }

  /** Whether a jump from that line is one round a loop that begins after the mark. */
  isSkippedByTurnFrom(line: number): boolean {
    const { row } = this;
    const keyword = this.#later.findLast((it) => it.column === row.column && it.line > row.line);
    if (!keyword || line < keyword.line || !this.#later.some((it) => it.view > keyword.view && it.column > row.column))
      return false;
    return (
      !this.#hasLabelFrom(this.#lineBefore(row), keyword.line) &&
      !this.#source().some((it) => it.line > keyword.line && it.line <= line && it.column <= row.column)
    );
  }

  /** Whether a jump from that line goes past the end of the mark's block. `fallsFromTest`: so does a branch not taken. */
  isSkippedByJumpFrom(line: number | "outside", fallsFromTest: boolean): boolean {
    const { row, copy } = this;
    const first = this.#earlier.reduce((a, b) => (b.column < a.column ? b : a), this.#earlier[0] ?? row);
    const isBlockLeft =
      this.#later.some((it) => it.line < first.line || it.column < first.column) ||
      this.here.some((it) => it.view > row.view && !ownerOfRow(copy.outermost, it).isWithin(copy));
    if (!isBlockLeft || this.#earlier.some((it) => it.line > row.line || it.line === copy.source.definedAt.line))
      return false;
    const before = this.#lineBefore(first);
    if (this.#hasLabelFrom(before, row.line)) return false;
    if (line === "outside" || line < before || line > row.line) return true;
    // The tests of `a || b` both lead into a block, and the only test of an `if` does not.
    const opensBlock = this.#source().some((it) => it.line === before && it.column < first.column);
    return line === before && opensBlock && !fallsFromTest;
  }

  #source(): LineRow[] {
    return marksOf(this.copy.outermost).filter((it) => it.file?.path === this.row.file?.path);
  }

  /** Of the statement before it in its block, or else of the statement that opens the block. */
  #lineBefore({ line, column }: LineRow): number {
    return this.#source().reduce(
      (last, it) => (it.line < line && it.column <= column ? Math.max(last, it.line) : last),
      0,
    );
  }

  #hasLabelFrom(first: number, last: number): boolean {
    const isBetween = (line = 0): boolean => line > first && line <= last;
    return this.copy.source.die.childrenTagged(TAG.label).some((it) => isBetween(it.number(AT.declLine)));
  }
}

/**
 * The way on which a statement is executed, where jumps come to its address without executing it. `unclear` where that
 * way cannot take a site.
 */
export function wayBeforeLabel(module: ObjectFile, copy: FunctionCopy, row: LineRow): Approach | "unclear" | undefined {
  const lines = copy.unit.lines();
  // gfortran's columns are not those at which statements begin.
  if (!copy.marksStatements || copy.unit.language() === "fortran" || !lines) return undefined;
  const here = lines.statementsIn({ start: row.address, end: row.address + 1 });
  if (!here.some((it) => it.view > row.view)) return undefined;
  const code = codeOf(module).functionAt(row.address);
  const index = code?.targets.has(row.address) ? indexOfInstruction(code, row.address) : -1;
  if (!code || index <= 0) return undefined;
  const flow = flowOf(module, code);
  const previous = code.instructions[index - 1]!;
  if (!flow.isFallenInto(index) || previous.role === "filler") return undefined;

  const mark = new Mark(copy, row, here);
  const isSkipped = flow.branchesTo(row.address).some((from) => {
    const line = mark.lineAt(code, from);
    if (line === undefined) return false;
    return flow.dominates(row.address, code.instructions[from]!.address)
      ? line !== "outside" && mark.isSkippedByTurnFrom(line)
      : mark.isSkippedByJumpFrom(line, previous.flow === "branch");
  });
  return isSkipped ? (waysInto(flow, index, NOT_YET_SET).get(previous.address) ?? "unclear") : undefined;
}
