// Turns a function's name into sites: its entries, its inlined calls, or an offset into it.

import type { Location, SourcePosition } from "../../model/location.js";
import { splitOffset, type Term } from "../../model/term.js";
import type { Value } from "../../model/value.js";
import { reporting } from "../../system/progress.js";
import { type FrameStore, prologueStores } from "../../x86/index.js";
import { AT } from "../dwarf/constants.js";
import { type FunctionCopy, positionOf } from "../dwarf/functions.js";
import type { ElfSymbol } from "../elf/symbols.js";
import { offsetOutside, onlyInlined, runsInKernelPage, unknownFunction, unresolvedIndirect, WHY } from "../errors.js";
import { afterStackCheck, prologueOf } from "../go/stack-check.js";
import { goPositionOf } from "../go/starts.js";
import { codeOf } from "../module-code.js";
import { filePattern, NamePattern } from "../names/patterns.js";
import type { ObjectFile } from "../object-file.js";
import type { Image } from "../process/image.js";
import { implementationsOf } from "../process/linking.js";
import { hasGap } from "../scope/parameters.js";
import { registerWord } from "../scope/places.js";
import { isOptimized } from "../scope/result.js";
import { prologueEnd } from "../scope/site-frame.js";
import { restartOf } from "../scope/tail-recursion.js";
import { MANY_SITES, type Site, siteAt } from "../site.js";
import { covers, spanAt } from "../span.js";
import { addressSite, symbolNameAt } from "./addresses.js";
import { DOUBT, foldingDoubts, hasLostRecursion } from "./doubts.js";
import { flowGraphOf } from "./duplicated-code.js";
import { findStarts, type CopyStart, startAt, withoutWrappers } from "./function-search.js";
import { inlinedSites } from "./inlined-sites.js";
import { adviceFor, nearFunctions } from "./suggestions.js";

export function positionOfStart(start: CopyStart): SourcePosition {
  const { module, point, copy, alias } = start;
  const inGo = goPositionOf(start);
  if (inGo) return inGo;
  const declared = copy?.source.position;
  if (alias === undefined && declared?.function !== undefined && declared.line !== undefined) return declared;
  const name = alias ?? declared?.function ?? symbolNameAt(module, point.address);
  return positionOf(name, declared?.line ? copy?.source.definedAt : module.debugInfo()?.rowAt(point.address));
}

/** The size of the range of code that holds the function's entry. Zero where nothing tells. */
export function sizeOfStart({ module, point: { address }, copy }: CopyStart): number {
  const symbols = copy?.caller ? [] : module.symbols().startingAt(address);
  const span =
    symbols.find((it) => it.end > address) ??
    copy?.ranges.find((it) => covers(it, address)) ??
    module.goFunctions().at(address) ??
    spanAt(module.unwound(), address);
  return span ? span.end - address : 0;
}

/** Turns each IFUNC into the code that runs for it. A glob passes over those that cannot be followed. */
function followIndirect(image: Image, starts: readonly CopyStart[], pattern: NamePattern): CopyStart[] {
  const direct = starts.filter((it) => !it.indirect);
  const taken = new Set(direct.filter((it) => !it.copy?.caller).map((it) => image.live(it.module, it.point.address)));
  let refusal: Error | undefined;
  for (const { module, indirect, alias } of starts) {
    if (!indirect) continue;
    const implementations = implementationsOf(image, module, indirect);
    if (implementations.length === 0) refusal = unresolvedIndirect(indirect.name, module.name);
    for (const chosen of implementations) {
      const found = image.locate(chosen);
      if (!found) refusal = runsInKernelPage(indirect.name);
      else if (!taken.has(chosen)) direct.push(startAt(found.module, found.address, alias));
      taken.add(chosen);
    }
  }
  if (refusal && (!pattern.isGlob || direct.length === 0)) throw refusal;
  return direct;
}

/** A function is in a file if it is written there, or in a header that the file includes. */
function isInFile(start: CopyStart, matches: (path: string) => boolean): boolean {
  const { copy, module, point } = start;
  const written = copy?.source.definedAt.file ?? module.debugInfo()?.rowAt(point.address)?.file;
  const root = copy?.die.abstract.unit.root;
  return [written?.path, goPositionOf(start)?.file, root?.name, `${root?.string(AT.compDir)}/${root?.name}`].some(
    (it) => it !== undefined && matches(it),
  );
}

function search(
  image: Image,
  modules: readonly ObjectFile[],
  pattern: NamePattern,
  file: string | undefined,
): CopyStart[] {
  const inFile = file === undefined ? undefined : filePattern(file);
  const searchIn = (some: readonly ObjectFile[]): CopyStart[] =>
    some.flatMap((it) => findStarts(image, it, pattern)).filter((it) => !inFile || isInFile(it, inFile));
  // A library's debug file is downloaded only if it exports the name, or if nothing else has it.
  const isExport = (symbol: ElfSymbol): boolean => symbol.defined && pattern.matchesSymbol(symbol.name);
  const isLikely = (module: ObjectFile): boolean =>
    module === modules[0] || !module.needsDownload || module.dynamic().symbols().some(isExport);
  const found = searchIn(modules.filter(isLikely));
  const starts = found.length > 0 ? found : searchIn(modules.filter((it) => !isLikely(it)));
  if (starts.length > 0) return followIndirect(image, withoutWrappers(starts), pattern);
  const names = modules.map((it) => it.name);
  throw unknownFunction(pattern.text, file, names, nearFunctions(image, modules, pattern), adviceFor(modules));
}

function doubtsOfCall(this: Site): string[] {
  const { module } = this;
  const entry = Number(this.functionEntry());
  const copy = module.debugInfo()?.functionAt(entry);
  const recurses =
    copy &&
    !copy.isGo &&
    (copy.marksStatements ? restartOf(module, copy) === "surely" : hasLostRecursion(module, copy));
  return [...foldingDoubts(module, entry), ...(recurses ? [DOUBT.tailRecursive] : [])];
}

function callSite(image: Image, start: CopyStart): Site {
  const { module, point, copy } = start;
  const at = { image, module, point: afterStackCheck(module, point), copy, entry: point.address };
  const site = siteAt(at, "call", positionOfStart(start), doubtsOfCall);
  const go = module.goFunctions().at(point.address);
  if (go && prologueOf(module, go).usesRegisters) return { ...site, hasMovingFrame: true };
  if (copy?.unit.language() !== "rust") return site;
  // Rust has no fixed convention to read by. But unoptimised code has stored every argument when its prologue ends.
  const { parameters } = site.scope();
  const address = prologueEnd(copy);
  if (!parameters.some(isUnstored) || !copy.covers(address)) return site;
  const later = siteAt({ ...at, point: { address, view: 0 } }, "call", site.position, doubtsOfCall);
  return !isOptimized(module, copy.unit) || readsBetter(module, copy, parameters, later) ? later : site;
}

function offsetSites(image: Image, starts: readonly CopyStart[], name: string, offset: bigint): Site[] {
  const outOfLine = starts.filter((it) => !it.copy?.caller);
  if (outOfLine.length === 0) throw onlyInlined(name);
  const inside = outOfLine.filter((start) => {
    const size = sizeOfStart(start);
    return (
      offset >= 0n && (size === 0 ? start.module.file.isCode(start.point.address + Number(offset)) : offset < size)
    );
  });
  if (inside.length === 0) throw offsetOutside(name, offset, Math.max(...outOfLine.map(sizeOfStart)));
  return inside.map((it) => addressSite(image, it.module, it.point.address + Number(offset)));
}

export function resolveFunction(
  image: Image,
  modules: readonly ObjectFile[],
  location: Extract<Location, { name: string }>,
): Site[] {
  const starts = search(image, modules, new NamePattern(location.name), location.file);
  if (location.kind === "offset") return offsetSites(image, starts, location.name, location.offset);
  return starts.flatMap(
    reporting("finding sites", (it) => {
      // To decode a whole program again for its patches costs less than to hold it while the variables are read.
      if (starts.length >= MANY_SITES) codeOf(it.module).forgetIfMany();
      return it.copy?.caller ? inlinedSites(image, it.module, it.copy, positionOfStart(it)) : callSite(image, it);
    }),
  );
}

// The end of an optimised Rust function's prologue may show arguments that its first instruction cannot. But it may
// also be in a loop, on one branch only, or ahead of a store that the scheduler has moved.

function isUnstored({ place }: Value): boolean {
  return place.kind === "missing" && place.why === WHY.unknownConvention;
}

/** Whether the value's slot is the caller's, or has had all its first stores before `address`. */
function isFilled({ place, type }: Value, frameAddress: Term, stores: readonly FrameStore[], address: number): boolean {
  if (place.kind !== "memory") return true;
  const [slot, frame] = [splitOffset(place.address), splitOffset(frameAddress)];
  if (slot.base === frame.base && slot.offset >= frame.offset) return true;
  const [start, end] = [Number(slot.offset), Number(slot.offset) + type.size];
  const own = stores.filter((it) => registerWord(it.base) === slot.base && it.start < end && it.end > start);
  const done = own.filter((it) => it.address < address);
  const isStored = (offset: number): boolean => done.some((it) => covers(it, offset));
  return type.size === 0 || (isStored(start) && own.every((it) => isStored(it.start) && isStored(it.end - 1)));
}

/** Whether each call passes `later` just once, and finds there all that `atEntry` has, with nothing false. */
function readsBetter(module: ObjectFile, copy: FunctionCopy, atEntry: readonly Value[], later: Site): boolean {
  const [entry, address] = [copy.entry?.address, Number(later.address)];
  const range = copy.ranges.find((it) => covers(it, address));
  if (entry === undefined || !range || !covers(range, entry)) return false;
  const { stores, end } = prologueStores(module.file, { start: entry, end: range.end });
  if (end < address || flowGraphOf(module, copy)?.loopsAt(address) !== false) return false;
  const { parameters, frameAddress } = later.scope();
  return atEntry.every((before, index) => {
    const after = parameters[index];
    if (!after || (hasGap(after.place) && !hasGap(before.place))) return false;
    return !isUnstored(before) || isFilled(after, frameAddress, stores, address);
  });
}
