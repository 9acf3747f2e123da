import { forTerminal } from "../trace/values/terminal.js";

/** A longer cell pushes the rest of its own line along, and does not widen its column. */
const WIDEST_COLUMN = 60;

/** Lines up cells for a terminal. Columns only ever widen, so that a long table can be given in parts. */
export class TextTable {
  readonly #widths: number[] = [];

  constructor(private readonly isRightAligned: (column: number) => boolean) {}

  lines(rows: readonly (readonly string[])[]): string[] {
    const safe = rows.map((row) => row.map(forTerminal));
    for (const row of safe) {
      row.forEach(({ length }, column) => {
        this.#widths[column] = Math.max(this.#widths[column] ?? 0, length > WIDEST_COLUMN ? 0 : length);
      });
    }
    const padded = (cell: string, column: number): string =>
      this.isRightAligned(column) ? cell.padStart(this.#widths[column]!) : cell.padEnd(this.#widths[column]!);
    return safe.map((row) => row.map(padded).join("  ").trimEnd());
  }
}

/** A whole table, whose first `figures` columns are numbers. */
export function tableLines(rows: readonly (readonly string[])[], figures = (rows[0]?.length ?? 0) - 1): string[] {
  return new TextTable((column) => column < figures).lines(rows);
}
