// Runs a line number program. libdw can too, but it drops the views that order the rows of one address, and it runs
// the whole program even when only the names of the files are wanted.

import { isAbsolute, join } from "node:path";
import { cached, RecentCache } from "../../model/memo.js";
import type { ByteReader } from "../byte-reader.js";
import { damaged } from "../errors.js";
import type { Span } from "../span.js";
import { FORM, LNCT, LNE, LNS } from "./constants.js";
import { skipValue } from "./scan.js";
import type { DwarfSections } from "./session.js";

export interface SourceFile {
  /** As it was given to the compiler. */
  readonly file: string;
  readonly directory: string | undefined;
  /** The two joined: the same for one file in every unit. */
  readonly path: string;
  /** In hex. LLVM writes it in DWARF 5. */
  readonly md5?: string | undefined;
}

interface LineHeader {
  /** By the numbers that rows and entries use. */
  readonly files: readonly (SourceFile | undefined)[];
  readonly instructionSize: number;
  readonly startsAsStatement: boolean;
  readonly lineBase: number;
  readonly lineRange: number;
  readonly opcodeBase: number;
  /** How many operands each standard opcode has, from opcode 1. */
  readonly operandCounts: readonly number[];
  /** Offsets in `.debug_line`. */
  readonly program: { readonly start: number; readonly end: number };
}

interface PathEntry {
  name: string;
  directory: number;
  md5?: string;
}

const MD5_BYTES = 16;

function readOldTables(body: ByteReader): [PathEntry[], (PathEntry | undefined)[]] {
  const directories: PathEntry[] = [{ name: "", directory: 0 }];
  for (let name = body.string(); name !== ""; name = body.string()) directories.push({ name, directory: 0 });
  const files: (PathEntry | undefined)[] = [undefined];
  for (let name = body.string(); name !== ""; name = body.string()) {
    // A time and a size follow.
    const [directory] = [body.uleb(), body.uleb(), body.uleb()];
    files.push({ name, directory });
  }
  return [directories, files];
}

function readTable(body: ByteReader, offsetSize: number, sections: DwarfSections): PathEntry[] {
  const columns = Array.from({ length: body.u8() }, () => ({ content: body.uleb(), form: body.uleb() }));
  const text = (form: number): string => {
    if (form === FORM.string) return body.string();
    return sections
      .reader(form === FORM.lineStrp ? ".debug_line_str" : ".debug_str", body.unsigned(offsetSize))
      .string();
  };
  const index = (form: number): number =>
    form === FORM.udata ? body.uleb() : form === FORM.data1 ? body.u8() : body.u16();
  const count = body.uleb();
  if (count > body.bytes.length - body.position)
    throw damaged(body.path, "a line table lists more files than it holds");
  return Array.from({ length: count }, () => {
    const entry: PathEntry = { name: "", directory: 0 };
    for (const { content, form } of columns) {
      if (content === LNCT.path) entry.name = text(form);
      else if (content === LNCT.directoryIndex) entry.directory = index(form);
      else if (content === LNCT.md5 && form === FORM.data16) entry.md5 = body.take(MD5_BYTES).toString("hex");
      else skipValue(body, form, { version: 5, offsetSize });
    }
    return entry;
  });
}

/** Every unit lists much the same headers. */
const sourceFiles = new RecentCache<string, SourceFile>(5000);

function sourceFile(entry: PathEntry, directories: readonly PathEntry[], directory: string | undefined): SourceFile {
  // Directory 0 is the compiler's own.
  const inPlace = entry.directory === 0 || isAbsolute(entry.name);
  const folder = inPlace ? "" : (directories[entry.directory]?.name ?? "");
  return cached(sourceFiles, JSON.stringify([directory, folder, entry.name, entry.md5]), () => {
    const file = join(folder, entry.name);
    const md5 = /^0+$/.test(entry.md5 ?? "") ? undefined : entry.md5;
    return { file, directory, path: isAbsolute(file) ? file : join(directory ?? "", file), md5 };
  });
}

export function readLineHeader(sections: DwarfSections, offset: number, directory: string | undefined): LineHeader {
  const { body, offsetSize } = sections.reader(".debug_line", offset).record();
  const version = body.u16();
  // The sizes of an address and of a segment selector.
  if (version >= 5) body.skip(2);
  const headerLength = body.unsigned(offsetSize);
  const program = { start: body.position + headerLength, end: body.bytes.length };
  const instructionSize = body.u8();
  // Operations an instruction, which is one on x86.
  if (version >= 4) body.skip(1);
  const [startsAsStatement, lineBase, lineRange, opcodeBase] = [body.u8() !== 0, body.signed(1), body.u8(), body.u8()];
  if (lineRange === 0) throw damaged(body.path, "a line table has a line range of zero");
  const operandCounts = [...body.take(opcodeBase - 1)];
  const [directories, entries] =
    version >= 5 ? [readTable(body, offsetSize, sections), readTable(body, offsetSize, sections)] : readOldTables(body);
  const working = directory ?? (directories[0]?.name || undefined);
  const files = entries.map((it) => it && sourceFile(it, directories, working));
  return { files, instructionSize, startsAsStatement, lineBase, lineRange, opcodeBase, operandCounts, program };
}

const EXTENDED_OPCODE = 0;
const LAST_OPCODE = 255;

/** A row is this many numbers in a sequence's `cells`, in this order. Its address counts from the sequence's start. */
export const CELL = { address: 0, file: 1, line: 2, column: 3, view: 4, flags: 5, count: 6 } as const;
export const FLAG = { statement: 1, prologueEnd: 2 } as const;

/** The rows of one stretch of code, in order of address. */
export interface LineSequence extends Span {
  readonly cells: Uint32Array;
}

/** Room for the sequence that is being run. A longer one gets room of its own. */
const usualRows = new Uint32Array(1024 * CELL.count);

/** A large program has millions of rows, so the machine's registers are plain variables that no closure holds. */
function runSequence(reader: ByteReader, header: LineHeader): LineSequence {
  const { opcodeBase, lineBase, lineRange, instructionSize } = header;
  let [size, start, address, file, line, column, view] = [0, 0, 0, 1, 1, 0, 0];
  let rows = usualRows;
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

export function runLineProgram(section: ByteReader, header: LineHeader): LineSequence[] {
  const { start, end } = header.program;
  const reader = section.slice(start, end);
  const sequences: LineSequence[] = [];
  while (!reader.atEnd) sequences.push(runSequence(reader, header));
  return sequences;
}
