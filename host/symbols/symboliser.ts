// Names code addresses. That is done after the hit, when the process may be gone, so the files stay open.

import { contains, type LiveAddress, type Range } from "../model/address.js";
import type { LoadedCode } from "../model/code-pointers.js";
import type { CodeName, CodePlace, LocalSource, SourcePosition } from "../model/location.js";
import { cached, onceEach } from "../model/memo.js";
import type { LoadedModule } from "../model/plan.js";
import { placementOf } from "../model/relocation.js";
import { ifReadable } from "./errors.js";
import type { ObjectFile } from "./object-file.js";
import type { ObjectFiles } from "./process/object-files.js";
import { originOf, pointerSymbolIn, positionsIn, sourceNameOf } from "./resolve/addresses.js";
import { isCompiledFrom } from "./source-match.js";

export type { CodeName };

type Placement = LoadedModule & { readonly file: ObjectFile };

const overlap = (a: Range<LiveAddress>, b: Range<LiveAddress>): boolean => a.start < b.end && b.start < a.end;

/** `inModule` is an address as the file has it. */
export function symbolIn(file: ObjectFile, module: string, inModule: bigint): CodeName {
  const symbol = file.symbols().containing(Number(inModule));
  return symbol
    ? { module, function: sourceNameOf(symbol.name), offset: inModule - BigInt(symbol.start) }
    : { module, inModule, buildId: file.buildId };
}

const codeOf = onceEach(({ file, name, bias }: Placement): LoadedCode => {
  const spans = file.file.codeSpans();
  return {
    start: Number(bias) + Math.min(...spans.map(({ start }) => start)),
    end: Number(bias) + Math.max(...spans.map(({ end }) => end)),
    symbolAt: (address, mayBeWithin) =>
      ifReadable(() => pointerSymbolIn(file, name, address - Number(bias), mayBeWithin)),
  };
});

export class Symboliser {
  /** By address space, newest first. */
  readonly #placements = new Map<number, Placement[]>();

  constructor(readonly files: ObjectFiles) {}

  /** Notes the modules that an address space has now. Gives those that lie where another module has lain. */
  load(space: number, modules: Iterable<LoadedModule>, isForSymbolsOnly = false): LoadedModule[] {
    const placements = cached(this.#placements, space, (): Placement[] => []);
    return [...modules].filter((module) => {
      const isSame = (other: Placement): boolean => placementOf(other) === placementOf(module);
      const latest = placements.find(({ range }) => overlap(range, module.range));
      if (latest && isSame(latest)) return false;
      const earlier = placements.findIndex(isSame);
      if (earlier >= 0) placements.splice(earlier, 1);
      const file = isForSymbolsOnly ? this.files.keepAfresh(module.key) : this.files.keep(module.key);
      placements.unshift({ ...module, file });
      return latest !== undefined;
    });
  }

  /** Of the modules whose place no other has taken. */
  codeIn(space: number): LoadedCode[] {
    return (this.#placements.get(space) ?? [])
      .filter((placement, _, all) => all.find(({ range }) => overlap(range, placement.range)) === placement)
      .map(codeOf)
      .filter(({ start, end }) => start < end);
  }

  /** Inlined functions first. Code without a name gets its module and its offset. */
  positionsAt(space: number, address: LiveAddress): SourcePosition[] {
    const placement = this.#placementAt(space, address);
    if (!placement) return [];
    const offset = Number(address - placement.bias);
    const [first, ...outer] = positionsIn(placement.file, offset);
    const place = first?.function === undefined && { module: placement.name, offset };
    return [{ ...first, ...place, ...originOf(placement.file, offset) }, ...outer];
  }

  /** By the symbol table alone. */
  symbolAt(space: number, address: LiveAddress): CodeName {
    const placement = this.#placementAt(space, address);
    return placement ? symbolIn(placement.file, placement.name, address - placement.bias) : {};
  }

  /** Undefined where the module cannot be read. */
  isCompiledFrom(source: LocalSource, { space, address, module, image }: CodePlace): boolean | undefined {
    const found =
      module && image ? { file: this.files.named(module), bias: image.bias } : this.#placementAt(space, address);
    return found?.file && isCompiledFrom(found.file, Number(address - found.bias), source);
  }

  #placementAt(space: number, address: LiveAddress): Placement | undefined {
    return this.#placements.get(space)?.find(({ range }) => contains(range, address));
  }
}
