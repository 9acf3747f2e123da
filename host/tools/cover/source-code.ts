// Where the code of each source line and function is in a module, by its debug information.

import { cached } from "../../model/memo.js";
import type { DebugInfo } from "../../symbols/dwarf/debug-info.js";
import type { FunctionCopy, SourceFunction, SourceLine } from "../../symbols/dwarf/functions.js";
import type { SourceFile } from "../../symbols/dwarf/line-program.js";
import type { LineTable } from "../../symbols/dwarf/line-table.js";
import type { Unit } from "../../symbols/dwarf/unit.js";
import { isColdPiece, isMangled, withoutCopySuffix } from "../../symbols/names/source-name.js";
import type { ObjectFile } from "../../symbols/object-file.js";
import type { Span } from "../../symbols/span.js";
import type { PathTest } from "./choice.js";

export interface FunctionSpans {
  readonly name: string;
  readonly line: number;
  /** It has run if any of this has. */
  readonly spans: Span[];
}

export interface FileCode {
  /** Each line has run if the instruction at the same place in `addresses` has. A line may be there many times. */
  readonly lines: number[];
  readonly addresses: number[];
  readonly functions: FunctionSpans[];
}

/** It adjusts `this`, or reaches a thread's variable, and is no function of the source. */
const THUNK = /^_ZT/;

/** By the file's path. */
export type SourceCode = ReadonlyMap<string, FileCode>;

/**
 * Whether the rows of a line that begin no statement are to be used. Where the compiler marks each statement, they are
 * instructions that it has moved, perhaps to where the statement does not run. Elsewhere they are its other blocks.
 */
function usesOtherRows(unit: Unit, table: LineTable): (file: number, line: number) => boolean {
  if (!unit.marksStatements()) {
    const isGo = unit.language() === "go";
    return () => !isGo;
  }
  if (unit.language() !== "c++") return () => false;
  // gcc marks no statement in a template.
  const marked = table.files.map(() => new Set<number>());
  table.visitRows((_, file, line, isStatement) => isStatement && marked[file]?.add(line));
  return (file, line) => !marked[file]?.has(line);
}

/** An inlined call's other instructions may have been moved out of the condition that it is under. */
function spansOf(copy: FunctionCopy): readonly Span[] {
  const { entry, caller, unit } = copy;
  return entry && caller && unit.marksStatements() ? [{ start: entry.address, end: entry.address + 1 }] : copy.ranges;
}

/** As the line table of its code has it. Go's inlined functions declare no file, and gcc's lambdas no line either. */
function definitionOf(copy: FunctionCopy): SourceLine {
  const { file, line } = copy.source.definedAt;
  const table = copy.unit.lines();
  const files = table?.files ?? [];
  // Optimising at link time, gcc may spell the directory in one way for declarations, and in another for code.
  if (file && line && !files.some((it) => it?.path === file.path))
    return { file: files.find((it) => it?.file === file.file) ?? file, line };
  if (file && line) return { file, line };
  const own = copy.ranges.find(({ start }) => copy.innermostAt(start) === copy);
  // Its code may all start in calls that were inlined into it, whose rows are of other files.
  const row = own ? table?.rowAt(own.start) : copy.inlinedCalls[0]?.calledAt;
  return { file: row?.file, line: line ?? row?.line };
}

export class SourceCodeReader {
  readonly files = new Map<string, FileCode>();
  readonly #isChosen = new Map<string, boolean>();
  readonly #functions = new Map<SourceFunction, FunctionSpans | undefined>();

  constructor(
    readonly module: ObjectFile,
    readonly debugInfo: DebugInfo,
    readonly choose: PathTest,
  ) {
    for (const unit of debugInfo.unitsWithCode()) this.#readUnit(unit);
    this.#readUndescribedFunctions();
  }

  #readUnit(unit: Unit): void {
    const table = unit.lines();
    const files = table?.files.map((file) => this.#codeIn(file)) ?? [];
    if (!table || !files.some(Boolean)) return;
    const isUsed = usesOtherRows(unit, table);
    table.visitRows((address, file, line, isStatement) => {
      if (!isStatement && !isUsed(file, line)) return;
      files[file]?.lines.push(line);
      files[file]?.addresses.push(address);
    });
    for (const copy of this.debugInfo.functionsOf(unit).flatMap((outer) => outer.family())) {
      if (copy.entry) cached(this.#functions, copy.source, () => this.#addFunction(copy))?.spans.push(...spansOf(copy));
    }
  }

  /** With line tables only, clang describes a function just where it has inlined something. */
  #readUndescribedFunctions(): void {
    const { module, debugInfo } = this;
    let done = 0;
    for (const { kind, name, start, end } of module.symbols().code) {
      if (kind !== "function" || start < done || end === start || isColdPiece(name) || THUNK.test(name)) continue;
      done = end;
      const row = debugInfo.rowAt(start);
      const code = this.#codeIn(row?.file);
      if (code && row?.line && !debugInfo.functionAt(start))
        code.functions.push({ name: withoutCopySuffix(name), line: row.line, spans: [{ start, end }] });
    }
  }

  #codeIn(file: SourceFile | undefined): FileCode | undefined {
    if (!file || !cached(this.#isChosen, file.path, () => this.choose(file.path))) return undefined;
    return cached(this.files, file.path, () => ({ lines: [], addresses: [], functions: [] }));
  }

  #addFunction(copy: FunctionCopy): FunctionSpans | undefined {
    const { file, line } = definitionOf(copy);
    const code = this.#codeIn(file);
    if (!code || !line) return undefined;
    const added = { name: this.#nameOf(copy.source), line, spans: [] };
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
