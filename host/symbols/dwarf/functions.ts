import type { SourcePosition } from "../../model/location.js";
import { cached } from "../../model/memo.js";
import { demangle, parseName } from "../names/source-name.js";
import { covers, type Span } from "../span.js";
import { AT, TAG } from "./constants.js";
import type { Die } from "./die.js";
import type { SourceFile } from "./line-program.js";
import type { CodeView } from "./line-table.js";
import { enclosingPath } from "./outline.js";
import { type HashedNames, hashNames, scanUnit, tagSet } from "./scan.js";
import type { Unit } from "./unit.js";

export interface SourceLine {
  readonly file: SourceFile | undefined;
  readonly line: number | undefined;
}

function sourceLine(die: Die, fileAttribute: number, lineAttribute: number): SourceLine {
  const file = die.unitOf(fileAttribute)?.lines()?.files[die.number(fileAttribute) ?? 0];
  return { file, line: die.number(lineAttribute) };
}

export function positionOf(name: string | undefined, at: SourceLine | undefined): SourcePosition {
  const position: { -readonly [Key in keyof SourcePosition]: SourcePosition[Key] } = {};
  if (name !== undefined) position.function = name;
  if (at?.file) position.file = at.file.file;
  if (at?.file?.directory !== undefined) position.directory = at.file.directory;
  if (at?.file?.md5 !== undefined) position.md5 = at.file.md5;
  if (at?.line) position.line = at.line;
  return position;
}

/** A function as the source has it, with the copies that were made of it. */
export class SourceFunction {
  readonly copies: FunctionCopy[] = [];
  #path: readonly string[] | undefined;
  #definedAt: SourceLine | undefined;
  #position: SourcePosition | undefined;

  get die(): Die {
    return (this.copies[0] as FunctionCopy).die.abstract;
  }

  /** The last component of `path`, found without keeping any entry in memory. */
  get ownName(): string | undefined {
    const { unit, offset } = this.copies[0] as FunctionCopy;
    return unit.nameAt(offset);
  }

  /** The names of the enclosing namespaces and classes, then the function's own. */
  get path(): readonly string[] {
    return (this.#path ??= this.#readPath());
  }

  get name(): string {
    return this.path.join("::");
  }

  get definedAt(): SourceLine {
    return (this.#definedAt ??= sourceLine(this.die, AT.declFile, AT.declLine));
  }

  get position(): SourcePosition {
    return (this.#position ??= positionOf(this.name || undefined, this.definedAt));
  }

  /** A lambda or a closure, whose lines lie among those of another function. */
  get isNested(): boolean {
    const { declaration } = this.die;
    if (declaration.unit.language() === "c") return false;
    return /^(\{|operator\(\))/.test(declaration.name ?? "") || declaration.unit.outline().isInFunction(declaration);
  }

  #readPath(): readonly string[] {
    const { die } = this;
    const path = [...enclosingPath(die), die.name ?? ""];
    // rustc files the methods of traits under a number. Their mangled names say for which type they are.
    const obscure = die.name === undefined || path.some((it) => it.startsWith("{impl#"));
    const mangled = obscure ? die.linkageName : undefined;
    if (mangled === undefined) return path;
    const demangled = parseName(demangle(mangled)).path;
    // A mangled name calls the body of an async method a closure.
    const body = /^\{async_(fn|block)#\d+\}/.exec(die.name ?? "")?.[0];
    return body === undefined ? demangled : [...demangled.slice(0, -1), body];
  }
}

/** Code for a function: out of line, or inlined into `caller`. */
export class FunctionCopy {
  #inlinedCalls: FunctionCopy[] | undefined;
  #die: Die | undefined;
  #marksStatements: boolean | undefined;
  #entry: CodeView | null | undefined;

  constructor(
    readonly unit: Unit,
    readonly offset: number,
    readonly source: SourceFunction,
    readonly caller: FunctionCopy | undefined,
  ) {
    source.copies.push(this);
    if (caller) (caller.#inlinedCalls ??= []).push(this);
  }

  get inlinedCalls(): readonly FunctionCopy[] {
    return this.#inlinedCalls ?? [];
  }

  get isGo(): boolean {
    return this.unit.language() === "go";
  }

  get die(): Die {
    return (this.#die ??= this.caller ? this.unit.uncachedDieAt(this.offset) : this.unit.dieAt(this.offset));
  }

  forgetEntry(): void {
    this.#die = undefined;
  }

  /** The out-of-line function whose frame this code uses. */
  get outermost(): FunctionCopy {
    return this.caller?.outermost ?? this;
  }

  /** As `Unit.marksStatements`. gcc's link-time optimiser drops the marks from some functions, such as its clones. */
  get marksStatements(): boolean {
    const { unit, caller } = this;
    if (caller) return caller.marksStatements;
    if (!unit.marksStatements()) return false;
    return (this.#marksStatements ??=
      !unit.isLinkTimeOptimized() || !this.ranges.every((it) => unit.lines()?.flagsEveryChange(it)));
  }

  get ranges(): readonly Span[] {
    return this.die.ranges();
  }

  /** Undefined where the linker discarded the code. */
  get entry(): CodeView | undefined {
    if (this.#entry === undefined) this.#entry = this.#readEntry() ?? null;
    return this.#entry ?? undefined;
  }

  #readEntry(): CodeView | undefined {
    const { die } = this;
    if (this.caller && this.outermost.ranges.length === 0) return undefined;
    const address = die.address(AT.entryPc, "own") ?? this.#firstRange()?.start;
    if (address === undefined || !this.unit.session.isCode(address)) return undefined;
    return { address, view: this.caller ? (die.number(AT.gnuEntryView, "own") ?? 0) : 0 };
  }

  /** gcc lists the hot range first, though it may not be the lowest. LLVM lists basic-block sections in any order. */
  #firstRange(): Span | undefined {
    const { ranges, unit } = this;
    const isUnordered = ranges.length > 1 && !this.caller && !unit.isByGcc();
    return (isUnordered ? ranges.find((it) => unit.lines()?.hasPrologueEnd(it)) : undefined) ?? ranges[0];
  }

  get calledAt(): SourceLine {
    return sourceLine(this.die, AT.callFile, AT.callLine);
  }

  /**
   * gcc splits a function into a head and a part, and may then inline the part again. That looks like recursion, but
   * the call is said to be where the function is declared.
   */
  get isRejoinedPart(): boolean {
    const { die, caller } = this;
    if (this.isGo || caller?.source.die.declaration !== this.source.die.declaration) return false;
    const column = die.number(AT.callColumn);
    return (
      die.number(AT.callLine) === die.number(AT.declLine) &&
      (column === undefined || column === die.number(AT.declColumn))
    );
  }

  /** A deleting destructor runs the plain one, which may be inlined into it. The two share a declaration. */
  get isInlinedVariant(): boolean {
    const { caller, source } = this;
    if (!caller || !source.die.name?.startsWith("~") || caller.source.die === source.die) return false;
    return caller.source.die.declaration === source.die.declaration && /D0Ev$/.test(caller.die.linkageName ?? "");
  }

  /** Whether this is `other`, or is inlined into it at any depth. */
  isWithin(other: FunctionCopy): boolean {
    return this === other || (this.caller?.isWithin(other) ?? false);
  }

  /** This copy and all that are inlined into it. */
  family(found: FunctionCopy[] = []): FunctionCopy[] {
    found.push(this);
    for (const inlined of this.inlinedCalls) inlined.family(found);
    return found;
  }

  covers(address: number): boolean {
    return this.ranges.some((it) => covers(it, address));
  }

  innermostAt(address: number): FunctionCopy {
    return this.inlinedCalls.find((it) => it.covers(address))?.innermostAt(address) ?? this;
  }
}

const FUNCTION_TAGS = tagSet([TAG.subprogram, TAG.inlinedSubroutine]);
/** In C++, nearly all the others declare members of classes. */
const TAGS_OF_CODE = tagSet([TAG.subprogram, TAG.inlinedSubroutine], "those with code");

/** Hashes the name of every function that has code in the unit. This is much cheaper than reading the functions. */
export function hashFunctionNames(units: readonly Unit[]): Iterable<HashedNames> {
  return hashNames(units, TAGS_OF_CODE);
}

/** Adds a name for each of those hashes that `names` lacks. */
export function addFunctionNames({ unit, hashes, offsetAt }: HashedNames, names: Map<number, string>): void {
  hashes.forEach((hash, index) => names.has(hash) || names.set(hash, unit.nameAt(offsetAt(index)) ?? ""));
}

/** Gives the out-of-line functions of a unit, and adds every copy to its function in `sources`. */
export function readFunctions(unit: Unit, sources: Map<number, SourceFunction>): FunctionCopy[] {
  const outOfLine: FunctionCopy[] = [];
  scanUnit<FunctionCopy>(unit, FUNCTION_TAGS, ({ tag, hasCode, offset, origin }, parent) => {
    const caller = tag === TAG.inlinedSubroutine ? parent : undefined;
    if (!hasCode || (tag === TAG.inlinedSubroutine && !caller)) return caller;
    const source = cached(sources, origin, () => new SourceFunction());
    const copy = new FunctionCopy(unit, offset, source, caller);
    if (!caller) outOfLine.push(copy);
    return copy;
  });
  return outOfLine;
}
