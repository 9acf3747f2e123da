// Runs a line number program. libdw can too, but it drops the views that order the rows of one address, and it runs
// the whole program even when only the names of the files are wanted.

import type { ByteReader } from "../byte-reader.js";
import type { Span } from "../span.js";
import { LNE, LNS } from "./constants.js";
import type { LineHeader } from "./line-header.js";

const EXTENDED_OPCODE = 0;
const LAST_OPCODE = 255;

/** A row is this many numbers in a sequence's `cells`, in this order. Its address counts from the sequence's start. */
export const CELL = { address: 0, file: 1, line: 2, column: 3, view: 4, flags: 5, count: 6 } as const;
export const FLAG = { statement: 1, prologueEnd: 2 } as const;

/** The rows of one stretch of code, in order of address. */
export interface Sequence extends Span {
  readonly cells: Uint32Array;
}

/** The rows of the sequence that is being run. */
let rows = new Uint32Array(1024 * CELL.count);

/** A large program has millions of rows, so the machine's registers are plain variables that no closure holds. */
function runSequence(reader: ByteReader, header: LineHeader): Sequence {
  const { opcodeBase, lineBase, lineRange, instructionSize } = header;
  let [size, start, address, file, line, column, view] = [0, 0, 0, 1, 1, 0, 0];
  let flags: number = header.startsAsStatement ? FLAG.statement : 0;

  while (!reader.atEnd) {
    const opcode = reader.u8();
    let instructions = 0;
    if (opcode >= opcodeBase) {
      instructions = Math.floor((opcode - opcodeBase) / lineRange);
      line += lineBase + ((opcode - opcodeBase) % lineRange);
    } else if (opcode === LNS.setColumn) column = reader.uleb();
    else if (opcode === LNS.negateStmt) flags ^= FLAG.statement;
    else if (opcode === LNS.advanceLine) line += reader.sleb();
    else if (opcode === LNS.setFile) file = reader.uleb();
    else if (opcode === LNS.advancePc) instructions = reader.uleb();
    else if (opcode === LNS.constAddPc) instructions = Math.floor((LAST_OPCODE - opcodeBase) / lineRange);
    else if (opcode === LNS.fixedAdvancePc) address += reader.u16();
    else if (opcode === LNS.setPrologueEnd) flags |= FLAG.prologueEnd;
    else if (opcode === EXTENDED_OPCODE) {
      const length = reader.uleb();
      const operation = reader.at(reader.skip(length));
      const extended = operation.u8();
      if (extended === LNE.endSequence) break;
      if (extended === LNE.setAddress) [address, view] = [operation.unsigned(length - 1), 0];
    } else if (opcode !== LNS.copy)
      for (let left = header.operandCounts[opcode - 1] ?? 0; left > 0; left--) reader.uleb();

    address += instructions * instructionSize;
    if (instructions > 0) view = 0;
    if (opcode < opcodeBase && opcode !== LNS.copy) continue;

    if (size === 0) start = address;
    if (size === rows.length) {
      const full = rows;
      (rows = new Uint32Array(2 * size)).set(full);
    }
    rows[size + CELL.address] = address - start;
    rows[size + CELL.file] = file;
    rows[size + CELL.line] = line;
    rows[size + CELL.column] = column;
    rows[size + CELL.view] = view++;
    rows[size + CELL.flags] = flags;
    size += CELL.count;
    flags &= ~FLAG.prologueEnd;
  }
  return { start, end: address, cells: rows.slice(0, size) };
}

export function runLineProgram(section: ByteReader, header: LineHeader): Sequence[] {
  const { start, end } = header.program;
  const reader = section.slice(start, end);
  const sequences: Sequence[] = [];
  while (!reader.atEnd) sequences.push(runSequence(reader, header));
  return sequences;
}
