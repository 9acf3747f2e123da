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

function runSequence(reader: ByteReader, header: LineHeader): Sequence {
  const { opcodeBase, lineBase, lineRange, instructionSize } = header;
  const cells: number[] = [];
  let [start, address, file, line, column, view] = [0, 0, 1, 1, 0, 0];
  let flags: number = header.startsAsStatement ? FLAG.statement : 0;

  const addRow = (): void => {
    if (cells.length === 0) start = address;
    cells.push(address - start, file, line, column, view++, flags);
    flags &= ~FLAG.prologueEnd;
  };
  const advance = (instructions: number): void => {
    address += instructions * instructionSize;
    if (instructions > 0) view = 0;
  };

  while (!reader.atEnd) {
    const opcode = reader.u8();
    if (opcode >= opcodeBase) {
      advance(Math.floor((opcode - opcodeBase) / lineRange));
      line += lineBase + ((opcode - opcodeBase) % lineRange);
      addRow();
    } else if (opcode === EXTENDED_OPCODE) {
      const size = reader.uleb();
      const operation = reader.at(reader.skip(size));
      const extended = operation.u8();
      if (extended === LNE.endSequence) break;
      if (extended === LNE.setAddress) [address, view] = [operation.unsigned(size - 1), 0];
    } else if (opcode === LNS.copy) addRow();
    else if (opcode === LNS.advancePc) advance(reader.uleb());
    else if (opcode === LNS.advanceLine) line += reader.sleb();
    else if (opcode === LNS.setFile) file = reader.uleb();
    else if (opcode === LNS.setColumn) column = reader.uleb();
    else if (opcode === LNS.negateStmt) flags ^= FLAG.statement;
    else if (opcode === LNS.constAddPc) advance(Math.floor((LAST_OPCODE - opcodeBase) / lineRange));
    else if (opcode === LNS.fixedAdvancePc) address += reader.u16();
    else if (opcode === LNS.setPrologueEnd) flags |= FLAG.prologueEnd;
    else for (let left = header.operandCounts[opcode - 1] ?? 0; left > 0; left--) reader.uleb();
  }
  return { start, end: address, cells: new Uint32Array(cells) };
}

export function runLineProgram(section: ByteReader, header: LineHeader): Sequence[] {
  const { start, end } = header.program;
  const reader = section.slice(start, end);
  const sequences: Sequence[] = [];
  while (!reader.atEnd) sequences.push(runSequence(reader, header));
  return sequences;
}
