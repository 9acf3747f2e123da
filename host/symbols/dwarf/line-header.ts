import { isAbsolute, join } from "node:path";
import { cached, RecentCache } from "../../model/memo.js";
import type { ByteReader } from "../byte-reader.js";
import { damaged } from "../errors.js";
import { FORM, LNCT } from "./constants.js";
import { skipValue } from "./scan.js";
import type { DwarfSections } from "./session.js";

export interface SourceFile {
  /** As it was given to the compiler. */
  readonly file: string;
  readonly directory: string | undefined;
  /** The two joined: the same for one file in every unit. */
  readonly path: string;
}

export interface LineHeader {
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
}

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
  return cached(sourceFiles, JSON.stringify([directory, folder, entry.name]), () => {
    const file = join(folder, entry.name);
    return { file, directory, path: isAbsolute(file) ? file : join(directory ?? "", file) };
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
