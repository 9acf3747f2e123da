// Where the code of each source line and function is in a module, by its debug information.

import type { DebugInfo } from "../debuginfo/dwarf/debug-info.js";
import type { FunctionCopy, SourceFunction } from "../debuginfo/dwarf/functions.js";
import type { SourceFile } from "../debuginfo/dwarf/line-header.js";
import type { Unit } from "../debuginfo/dwarf/unit.js";
import { cached } from "../debuginfo/memo.js";
import type { Module } from "../debuginfo/module.js";
import { isMangled, withoutCopySuffix } from "../debuginfo/names/demangle.js";
import type { Span } from "../debuginfo/span.js";
import type { PathTest } from "./choice.js";

export interface FunctionCode {
  readonly name: string;
  readonly line: number;
  /** It has run if any of this has. */
  readonly spans: Span[];
}

export interface FileCode {
  /** Each line has run if the instruction at the same place in `addresses` has. A line may be there many times. */
  readonly lines: number[];
  readonly addresses: number[];
  readonly functions: FunctionCode[];
}

/** By the file's path. */
export type SourceCode = ReadonlyMap<string, FileCode>;

/**
 * Where the compiler marks each statement, the other rows are instructions that it has moved, perhaps to where the
 * statement does not run. Elsewhere they are further blocks of the line before.
 */
const marksStatements = (unit: Unit): boolean => unit.marksStatements() || unit.language() === "go";

/** An inlined call's other instructions may have been moved out of the condition that it is under. */
function spansOf(copy: FunctionCopy): readonly Span[] {
  const { entry, caller, unit } = copy;
  if (!entry) return [];
  return caller && unit.marksStatements() ? [{ start: entry.address, end: entry.address + 1 }] : copy.ranges;
}

class SourceCodeReader {
  readonly files = new Map<string, FileCode>();
  readonly #isChosen = new Map<string, boolean>();
  readonly #functions = new Map<SourceFunction, FunctionCode | undefined>();

  constructor(
    readonly module: Module,
    readonly debugInfo: DebugInfo,
    readonly choose: PathTest,
  ) {}

  readUnit(unit: Unit): void {
    const table = unit.lines();
    const files = table?.files.map((file) => this.#codeIn(file)) ?? [];
    if (!table || !files.some(Boolean)) return;
    const wantsEveryRow = !marksStatements(unit);
    table.visitRows((address, file, line, isStatement) => {
      if (!isStatement && !wantsEveryRow) return;
      files[file]?.lines.push(line);
      files[file]?.addresses.push(address);
    });
    for (const copy of this.debugInfo.functionsOf(unit).flatMap((outer) => outer.family())) {
      cached(this.#functions, copy.source, () => this.#addFunction(copy.source))?.spans.push(...spansOf(copy));
    }
  }

  #codeIn(file: SourceFile | undefined): FileCode | undefined {
    if (!file || !cached(this.#isChosen, file.path, () => this.choose(file.path))) return undefined;
    return cached(this.files, file.path, () => ({ lines: [], addresses: [], functions: [] }));
  }

  #addFunction(source: SourceFunction): FunctionCode | undefined {
    const { file, line } = source.definedAt;
    const code = this.#codeIn(file);
    if (!code || !line) return undefined;
    const added = { name: this.#nameOf(source), line, spans: [] };
    code.functions.push(added);
    return added;
  }

  /** Mangled, as gcov gives it, since that tells overloads apart. gcc records no such name for a local function. */
  #nameOf(source: SourceFunction): string {
    const { die, copies } = source;
    if (die.unit.language() === "c") return source.name;
    const entry = copies.find(({ caller }) => !caller)?.entry;
    const symbols = entry && !die.linkageName ? this.module.symbols().startingAt(entry.address) : [];
    const symbol = symbols.find(({ name }) => isMangled(name))?.name;
    return die.linkageName ?? (symbol === undefined ? source.name : withoutCopySuffix(symbol));
  }
}

export function readSourceCode(module: Module, debugInfo: DebugInfo, choose: PathTest): SourceCode {
  const reader = new SourceCodeReader(module, debugInfo, choose);
  for (const unit of debugInfo.unitsWithCode()) reader.readUnit(unit);
  return reader.files;
}
