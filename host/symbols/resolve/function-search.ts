// Finds every copy of a function in one module, such that one call passes exactly one of them.

import { tuneV8ForLongWork } from "../../system/v8-flags.js";
import { AT, TAG } from "../dwarf/constants.js";
import type { FunctionCopy, SourceFunction } from "../dwarf/functions.js";
import type { CodeView } from "../dwarf/line-table.js";
import type { ElfSymbol } from "../elf/symbols.js";
import { findGoStarts } from "../go/starts.js";
import type { NamePattern } from "../names/patterns.js";
import { demangle, isColdPiece, isCoroutineClone, isMangled, isSplitPart, parseName } from "../names/source-name.js";
import type { ObjectFile } from "../object-file.js";
import type { Image } from "../process/image.js";
import { isInUse } from "../process/linking.js";
import { MANY_SITES } from "../site.js";
import { sourceNameOf } from "./addresses.js";

/** The start of one copy of a function. */
export interface CopyStart {
  readonly module: ObjectFile;
  readonly point: CodeView;
  /** Undefined where only a symbol tells of it. */
  readonly copy: FunctionCopy | undefined;
  /** Set where it was found under another name than its debug information gives it. */
  readonly alias?: string;
  /** Set for an IFUNC, whose `point` is only its resolver. */
  readonly indirect?: ElfSymbol;
}

export function startAt(module: ObjectFile, address: number, alias?: string): CopyStart {
  const around = module.debugInfo()?.functionAt(address);
  return { module, point: { address, view: 0 }, copy: around?.entry?.address === address ? around : undefined, alias };
}

function parameterSpellings(module: ObjectFile, { die }: SourceFunction): (string | undefined)[] {
  const parameters = die.childrenTagged(TAG.formalParameter).filter((it) => !it.flag(AT.artificial));
  const written = parameters.map((it) => module.types().typeOf(it.type).name).join(", ");
  return [written, die.linkageName && parseName(demangle(die.linkageName)).parameters];
}

function describedFunctions(module: ObjectFile, pattern: NamePattern): SourceFunction[] {
  const mangled = isMangled(pattern.text) && !pattern.isGlob;
  const base = mangled ? pattern.demangled().base : pattern.base;
  if (base !== undefined && !module.mayName(base)) return [];
  module.prepareDebugInfo();
  const debugInfo = module.debugInfo();
  const named = (base === undefined ? debugInfo?.functions() : debugInfo?.functionsNamed(base)) ?? [];
  if (named.length >= MANY_SITES) tuneV8ForLongWork();
  const candidates = named.filter((it) => !it.copies[0]?.isGo || module.goFunctions().all.length === 0);
  if (mangled) return candidates.filter((it) => it.die.linkageName === pattern.text);
  return candidates.filter(
    (it) => pattern.matchesPath(it.path) && pattern.matchesParameters(() => parameterSpellings(module, it)),
  );
}

/** Whether control comes to a symbol only from within a call that has been counted already. */
function isContinuation({ name }: ElfSymbol): boolean {
  return isColdPiece(name) || isSplitPart(name);
}

/** The function by which gcc resumes or destroys a coroutine. */
export const isActor = (die: SourceFunction["die"]): boolean =>
  die.flag(AT.artificial) && die.childrenTagged(TAG.formalParameter)[0]?.name === "frame_ptr";

/** Both compilers describe a coroutine's clones under its own name, and may inline them. */
export function resumesCoroutine(module: ObjectFile, { die, copies }: SourceFunction): boolean {
  if (copies[0]?.unit.language() !== "c++") return false;
  if (isCoroutineClone(die.linkageName ?? "")) return true;
  if (isActor(die)) return true;
  const starts = copies.flatMap(({ caller, entry }) => (caller || !entry ? [] : entry.address));
  return starts.some((start) =>
    module
      .symbols()
      .startingAt(start)
      .some((it) => isCoroutineClone(it.name)),
  );
}

function describedStarts(module: ObjectFile, source: SourceFunction): CopyStart[] {
  if (resumesCoroutine(module, source)) return [];
  return source.copies.flatMap((copy) => {
    const point = copy.entry;
    if (!point) return [];
    if (copy.caller) return copy.isRejoinedPart ? [] : [{ module, point, copy }];
    const symbols = module.symbols().startingAt(point.address);
    const isResolver = symbols.some((it) => it.kind === "indirect" && it.name === source.die.name);
    return isResolver || (symbols.length > 0 && symbols.every(isContinuation)) ? [] : [{ module, point, copy }];
  });
}

/** Go's linker marks where parts of the code begin and end. */
function isGoMarker(module: ObjectFile, { name }: ElfSymbol): boolean {
  return module.isGo && /^(go:|runtime\.e?text\b)/.test(name);
}

function matchingSymbols(image: Image, module: ObjectFile, pattern: NamePattern, described: boolean): ElfSymbol[] {
  const matching = (module.mayHaveSymbol(pattern.fragment) ? module.symbols().codeNaming(pattern.fragment) : [])
    .filter((it) => pattern.matchesSymbol(it.name) && !isColdPiece(it.name) && isInUse(image, module, it))
    .filter((it) => !isCoroutineClone(it.name) || it.name === pattern.text)
    .filter((it) => !module.goFunctions().at(it.start) && !isGoMarker(module, it))
    // A label in hand-written code may be anywhere in a function, so only its exact name selects it.
    .filter((it) => it.kind !== "label" || !pattern.isGlob);
  const whole = matching.filter((it) => !isSplitPart(it.name));
  // Where every head was inlined and nothing says where, the part is all that can be traced.
  return whole.length > 0 || described ? whole : matching;
}

const CALL_OR_JUMP = [0xe8, 0xe9];
const SHORT_JUMP = 0xeb;

/** Whether code holds the bytes of a direct call or jump to `target`. */
function branchesTo(module: ObjectFile, from: ElfSymbol, target: number): boolean {
  const { bytes } = module.file.readAt(from.start, from.end - from.start);
  const reaches = (index: number, size: number): boolean =>
    index + size < bytes.length && from.start + index + 1 + size + bytes.readIntLE(index + 1, size) === target;
  return bytes.some(
    (byte, index) => (CALL_OR_JUMP.includes(byte) && reaches(index, 4)) || (byte === SHORT_JUMP && reaches(index, 1)),
  );
}

/** A C++ constructor or destructor has up to three variants, and one may hand the work on to another. */
const VARIANT = /(?<=^_ZN.*)[CD][0-2](?=[EIB])/;

function withoutForwarders(module: ObjectFile, starts: readonly CopyStart[]): readonly CopyStart[] {
  const variants = starts.flatMap((start) => {
    const symbols = start.copy?.caller ? [] : module.symbols().startingAt(start.point.address);
    const symbol = symbols.find((it) => VARIANT.test(it.name));
    return symbol ? [{ start, symbol, family: demangle(symbol.name) }] : [];
  });
  const forwards = ({ start, symbol, family }: (typeof variants)[number]): boolean =>
    variants.some((it) => it.family === family && it.start !== start && branchesTo(module, symbol, it.symbol.start));
  const forwarders = new Set(variants.filter(forwards).map((it) => it.start));
  return starts.filter((it) => !forwarders.has(it) && !it.copy?.isInlinedVariant);
}

/** A glob finds `malloc` under that name, as it does without the debug information that says `__libc_malloc`. */
function underPublicName(start: CopyStart, pattern: NamePattern): CopyStart {
  const name = start.copy?.source.position.function;
  if (!pattern.isGlob || !name?.startsWith("_")) return start;
  const symbols = start.module.symbols().startingAt(start.point.address);
  const best = symbols.find(
    (it) => !it.local && it.kind !== "indirect" && !isMangled(it.name) && pattern.matchesSymbol(it.name),
  );
  return best && best.name !== name ? { ...start, alias: best.name } : start;
}

export function findStarts(image: Image, module: ObjectFile, pattern: NamePattern): readonly CopyStart[] {
  const described = describedFunctions(module, pattern).flatMap((it) => describedStarts(module, it));
  const outOfLine = new Map<number, CopyStart>();
  const indirect = new Map<number, CopyStart>();
  for (const start of described)
    if (!start.copy?.caller) outOfLine.set(start.point.address, underPublicName(start, pattern));
  for (const symbol of matchingSymbols(image, module, pattern, described.length > 0)) {
    const found = symbol.kind === "indirect" ? indirect : outOfLine;
    if (found.has(symbol.start)) continue;
    const atStart = module.symbols().startingAt(symbol.start);
    const best = atStart.find((it) => it.kind === symbol.kind && pattern.matchesSymbol(it.name));
    const start = startAt(module, symbol.start, sourceNameOf((best ?? symbol).name));
    found.set(symbol.start, symbol.kind === "indirect" ? { ...start, copy: undefined, indirect: symbol } : start);
  }
  // Units that each had a copy of an inline function all describe the one that the linker kept.
  const isKept = ({ outermost }: FunctionCopy): boolean =>
    (module.debugInfo()?.functionAt(outermost.entry?.address ?? 0) ?? outermost) === outermost;
  const inlined = described.filter(({ copy }) => copy?.caller && isKept(copy));
  const starts = [...outOfLine.values(), ...indirect.values(), ...inlined];
  const inGo = findGoStarts(module, pattern.text, starts.length > 0);
  return [...withoutForwarders(module, starts), ...inGo].sort((a, b) => a.point.address - b.point.address);
}

/** The fortified wrappers of these functions call a checking variant, which never comes to the function itself. */
const REPLACED_WHEN_FORTIFIED = /printf$|syslog$|longjmp$/;

/** After link-time optimisation, nothing else says that a function is only a wrapper. */
const FORTIFY_HEADER = /\/bits\/(\w+_fortified|[a-z]+2|unistd|stdlib)\.h$/;

/** glibc inlines wrappers that have the name of the function they call: for _FORTIFY_SOURCE, and in its loader. */
function isWrapper({ module, copy }: CopyStart): boolean {
  if (!copy?.caller) return false;
  const { die, definedAt } = copy.source;
  if (!die.flag(AT.external) || die.linkageName?.startsWith("_Z")) return false;
  if (module.soname?.startsWith("ld-linux")) return true;
  const isFortifying = die.flag(AT.artificial) || FORTIFY_HEADER.test(definedAt.file?.path ?? "");
  return isFortifying && !REPLACED_WHEN_FORTIFIED.test(die.name ?? "");
}

/** Where a function has a site of its own, one at its wrapper would count each call twice. */
export function withoutWrappers(starts: readonly CopyStart[]): CopyStart[] {
  const exporters = [...new Set(starts.flatMap((it) => (it.copy?.caller ? [] : it.module)))];
  const isAlone = (start: CopyStart): boolean => exporters.every((it) => it === start.module);
  const isCountedElsewhere = ({ module, copy }: CopyStart): boolean =>
    exporters.some((it) => it !== module && it.exported(copy?.source.die.name ?? "") !== undefined);
  return starts.filter((it) => isAlone(it) || !isWrapper(it) || !isCountedElsewhere(it));
}
