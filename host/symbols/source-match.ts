// Whether a source file is the one that a module was compiled from, where the compiler left no checksum.

import { fstatSync } from "node:fs";
import type { LocalSource } from "../model/location.js";
import type { LineRow } from "./dwarf/line-table.js";
import { ifReadable } from "./errors.js";
import type { ObjectFile } from "./object-file.js";

/** In these a row's column is the byte at which a token starts. gfortran's is where a statement ends. */
const C_FAMILY = /\.(c|cc|cpp|cxx|c\+\+|h|hh|hpp|hxx)$/i;
const NO_CODE = /^\s*($|\/\/|\/\*((?!\*\/).)*(\*\/\s*)?$)/;

function startsToken(text: string, at: number): boolean {
  return /\S/.test(text[at] ?? "") && !/^\w\w$/.test(text.slice(Math.max(0, at - 1), at + 1));
}

function fits({ line, column }: LineRow, path: string, lines: readonly string[]): boolean {
  const text = lines[line - 1] ?? "";
  if (NO_CODE.test(text)) return false;
  return column === 0 || !C_FAMILY.test(path) || startsToken(text, column - 1);
}

/** Only one unit is read, since hits wait in the buffer meanwhile. */
function statementsIn(module: ObjectFile, address: number, path: string): LineRow[] {
  const table = module.debugInfo()?.unitAt(address)?.lines();
  return table?.statements(new Set(table.files.filter((it) => it?.path === path))) ?? [];
}

/** A checkout makes a file newer than the module too, so a newer file is held against the line table of the code at
 * `address`, which came from it. */
export function isCompiledFrom(module: ObjectFile, address: number, source: LocalSource): boolean | undefined {
  if (source.modified <= fstatSync(module.file.descriptor).mtimeMs) return true;
  const lines = source.lines();
  return ifReadable(() => statementsIn(module, address, source.path))?.every((row) => fits(row, source.path, lines));
}
