import { once } from "../../model/memo.js";
import { byStart, type Span, spanAt } from "../span.js";
import { CELL, FLAG, readLineHeader, runLineProgram, type LineSequence, type SourceFile } from "./line-program.js";
import type { DwarfSections } from "./session.js";

/** An address and a location view, which orders the line table's rows at that address. */
export interface CodeView {
  readonly address: number;
  readonly view: number;
}

/** After every row at the address: the state when the instruction runs. */
export const LAST_VIEW = Infinity;

export interface LineRow extends CodeView {
  readonly file: SourceFile | undefined;
  /** Zero where the code belongs to no line. */
  readonly line: number;
  readonly column: number;
}

function cell(sequence: LineSequence, row: number, column: number): number {
  return sequence.cells[row * CELL.count + column] as number;
}

function rowCount(sequence: LineSequence): number {
  return sequence.cells.length / CELL.count;
}

function firstRowAfter(sequence: LineSequence, address: number): number {
  let [low, high] = [0, rowCount(sequence)];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (sequence.start + cell(sequence, middle, CELL.address) > address) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** Which line each instruction of a unit comes from. */
export class LineTable {
  constructor(
    private readonly sections: DwarfSections,
    private readonly offset: number,
    private readonly directory: string | undefined,
  ) {}

  readonly #header = once(() => readLineHeader(this.sections, this.offset, this.directory));

  readonly #sequences = once(() =>
    runLineProgram(this.sections.reader(".debug_line"), this.#header())
      .filter((it) => this.sections.session.isCode(it.start))
      .sort(byStart),
  );

  get files(): readonly (SourceFile | undefined)[] {
    return this.#header().files;
  }

  rowAt(address: number): LineRow | undefined {
    const sequence = spanAt(this.#sequences(), address);
    return sequence && this.#row(sequence, firstRowAfter(sequence, address) - 1);
  }

  /** Goes through the rows that have a line, and makes no object for any. `file` is an index into `files`. */
  visitRows(visit: (address: number, file: number, line: number, isStatement: boolean) => void): void {
    for (const sequence of this.#sequences()) {
      for (let row = 0; row < rowCount(sequence); row++) {
        const [address, line] = [sequence.start + cell(sequence, row, CELL.address), cell(sequence, row, CELL.line)];
        if (line === 0 || address >= sequence.end) continue;
        const isStatement = (cell(sequence, row, CELL.flags) & FLAG.statement) !== 0;
        visit(address, cell(sequence, row, CELL.file), line, isStatement);
      }
    }
  }

  /** The rows that begin a statement in one of `files`, on `line` or on any. */
  statements(files: ReadonlySet<SourceFile | undefined>, line?: number): LineRow[] {
    const wanted = this.files.map((it) => files.has(it));
    const rows: LineRow[] = [];
    for (const sequence of this.#sequences()) {
      for (let row = 0; row < rowCount(sequence); row++) {
        if (!wanted[cell(sequence, row, CELL.file)] || !(cell(sequence, row, CELL.flags) & FLAG.statement)) continue;
        if (line !== undefined && cell(sequence, row, CELL.line) !== line) continue;
        const found = this.#row(sequence, row);
        if (found.line !== 0 && found.address < sequence.end) rows.push(found);
      }
    }
    return rows;
  }

  /** The rows that begin a statement within a stretch of code, on one of `lines` or on any. */
  statementsIn({ start, end }: Span, lines?: ReadonlySet<number | undefined>): LineRow[] {
    const sequence = spanAt(this.#sequences(), start);
    if (!sequence) return [];
    const rows: LineRow[] = [];
    for (let row = firstRowAfter(sequence, start - 1), last = firstRowAfter(sequence, end - 1); row < last; row++) {
      const isWanted = lines?.has(cell(sequence, row, CELL.line)) ?? true;
      if (isWanted && cell(sequence, row, CELL.flags) & FLAG.statement) rows.push(this.#row(sequence, row));
    }
    return rows;
  }

  /** Whether each change of line or column within a stretch of code is flagged as a statement. */
  flagsEveryChange({ start, end }: Span): boolean {
    const sequence = spanAt(this.#sequences(), start);
    if (!sequence) return true;
    const differs = (row: number, column: number): boolean =>
      cell(sequence, row, column) !== cell(sequence, row - 1, column);
    for (let row = firstRowAfter(sequence, start - 1) + 1, last = firstRowAfter(sequence, end - 1); row < last; row++) {
      const isChange = differs(row, CELL.line) || differs(row, CELL.column);
      if (isChange && !(cell(sequence, row, CELL.flags) & FLAG.statement)) return false;
    }
    return true;
  }

  hasPrologueEnd({ start, end }: Span): boolean {
    const sequence = spanAt(this.#sequences(), start);
    if (!sequence) return false;
    for (let row = firstRowAfter(sequence, start - 1), last = firstRowAfter(sequence, end - 1); row < last; row++)
      if (cell(sequence, row, CELL.flags) & FLAG.prologueEnd) return true;
    return false;
  }

  /** Where a function's own code begins. LLVM marks the place; for gcc it is the second row. */
  prologueEnd({ start, end }: Span): number {
    const sequence = spanAt(this.#sequences(), start);
    if (!sequence) return start;
    let second: number | undefined;
    for (let row = firstRowAfter(sequence, start - 1); row < rowCount(sequence); row++) {
      const address = sequence.start + cell(sequence, row, CELL.address);
      if (address >= end) break;
      if (cell(sequence, row, CELL.flags) & FLAG.prologueEnd) return address;
      if (address > start) second ??= address;
    }
    return second ?? end;
  }

  #row(sequence: LineSequence, row: number): LineRow {
    return {
      address: sequence.start + cell(sequence, row, CELL.address),
      view: cell(sequence, row, CELL.view),
      file: this.files[cell(sequence, row, CELL.file)],
      line: cell(sequence, row, CELL.line),
      column: cell(sequence, row, CELL.column),
    };
  }
}
