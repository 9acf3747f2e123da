import { hex } from "../../model/address.js";
import type { SourcePosition } from "../../model/location.js";
import { cached, groupBy } from "../../model/memo.js";
import { type FunctionCopy, positionOf, type SourceLine } from "../dwarf/functions.js";
import { LAST_VIEW } from "../dwarf/line-table.js";
import type { ElfSymbol } from "../elf/symbols.js";
import { ifReadable, notCode } from "../errors.js";
import { goPositionsIn } from "../go/lines.js";
import { demangle, isColdPiece, parentOfPiece, parseName } from "../names/source-name.js";
import type { ObjectFile } from "../object-file.js";
import type { Image } from "../process/image.js";
import { type Site, siteAt } from "../site.js";
import { spanAt } from "../span.js";

export function sourceNameOf(symbol: string): string {
  return parseName(demangle(symbol)).qualified;
}

export function symbolNameAt(module: ObjectFile, address: number): string | undefined {
  const symbol = module.symbols().containing(address);
  return module.goFunctions().at(address)?.name ?? (symbol && sourceNameOf(symbol.name));
}

/** As GDB shows it after a pointer. Code without a symbol goes by its module, which the process calls `moduleName`. */
export function pointerSymbolIn(
  module: ObjectFile,
  moduleName: string,
  address: number,
  mayBeWithin: boolean,
): string | undefined {
  if (module.file.isStub(address)) {
    // A program that is not position-independent takes the address of its stub for that of a library's function.
    const imported = module
      .dynamic()
      .symbols()
      .find((it) => !it.defined && it.start === address);
    return imported && `${sourceNameOf(imported.name)}@plt`;
  }
  const start = module.goFunctions().at(address)?.start ?? module.symbols().containing(address)?.start;
  if (start === undefined) {
    const isWanted = mayBeWithin || spanAt(module.unwound(), address)?.start === address;
    return isWanted ? `${moduleName}+${hex(address)}` : undefined;
  }
  if (address === start) return symbolNameAt(module, address);
  return mayBeWithin ? `${symbolNameAt(module, address)}+${address - start}` : undefined;
}

/** Innermost function first, each outer one at the line of its call. */
export function positionsIn(module: ObjectFile, address: number): SourcePosition[] {
  const debugInfo = module.debugInfo();
  let at: SourceLine | undefined = debugInfo?.rowAt(address);
  const positions: SourcePosition[] = [];
  for (let copy = debugInfo?.functionAt(address)?.innermostAt(address); copy; copy = copy.caller) {
    if (copy.isRejoinedPart) continue;
    positions.push(positionOf(copy.source.name || symbolNameAt(module, address), at));
    at = copy.caller && copy.calledAt;
  }
  if (positions.length === 0 && !at) positions.push(...goPositionsIn(module, address));
  if (positions.length > 0) return positions;
  const name = symbolNameAt(module, address);
  return name === undefined && !at ? [] : [positionOf(name, at)];
}

/** For a module without debug information. Go's own tables name its code. */
export function originOf(module: ObjectFile, address: number): Pick<SourcePosition, "origin"> {
  const { buildId } = module;
  const isNamed = buildId === undefined || module.isGoAt(address) || ifReadable(module.debugInfo);
  return isNamed ? {} : { origin: { buildId, address } };
}

/** The first instruction of the out-of-line function around an address. */
export function entryAround(module: ObjectFile, address: number, owner: FunctionCopy | undefined): number | undefined {
  if (owner) return owner.entry?.address;
  const go = module.goFunctions().at(address);
  if (go) return go.start;
  const symbol = module.symbols().containing(address);
  if (!symbol) return spanAt(module.unwound(), address)?.start;
  if (!isColdPiece(symbol.name)) return symbol.start;
  const parent = parentOfPiece(symbol.name);
  const starts = new Set(module.symbols().code.flatMap((it) => (it.name === parent ? [it.start] : [])));
  return starts.size === 1 ? [...starts][0] : undefined;
}

const piecesByParent = new WeakMap<ObjectFile, Map<string, ElfSymbol[]>>();

/** Where the pieces start that were moved out of the function at `entry`. */
export function piecesOf(module: ObjectFile, entry: number): number[] {
  const described = module.debugInfo()?.functionAt(entry);
  if (described) return described.ranges.map((it) => it.start);
  const symbols = module.symbols();
  const byParent = cached(piecesByParent, module, () =>
    groupBy(
      symbols.code.filter((it) => isColdPiece(it.name)),
      (it) => parentOfPiece(it.name),
    ),
  );
  // Static functions may share a name, and then nothing tells whose a piece is. LLVM calls its numbered cold pieces.
  const pieces = symbols.startingAt(entry).flatMap((it) => byParent.get(it.name) ?? []);
  const isUnique = new Set(pieces.map((it) => it.name)).size === pieces.length;
  return isUnique ? pieces.flatMap((it) => (/\.cold\.\d+$/.test(it.name) ? [] : it.start)) : [];
}

/** At a function's first instruction that function is meant, whatever is inlined there. */
export function addressSite(image: Image, module: ObjectFile, address: number): Site {
  const owner = module.debugInfo()?.functionAt(address);
  const entry = entryAround(module, address, owner);
  const isEntry = address === entry;
  const point = { address, view: isEntry ? 0 : LAST_VIEW };
  const copy = isEntry ? owner : owner?.innermostAt(address);
  const position = positionsIn(module, address).at(isEntry ? -1 : 0) ?? {};
  return siteAt({ image, module, point, copy, entry }, "address", position);
}

function bareSite(image: Image, module: ObjectFile, address: number): Site {
  return siteAt({ image, module, point: { address, view: 0 }, copy: undefined, entry: undefined }, "address", {});
}

/** An address that is not mapped as code is taken as a file address of the first of `modules`. */
export function resolveAddress(image: Image, modules: readonly ObjectFile[], address: bigint, isBare = false): Site {
  const siteOf = isBare ? bareSite : addressSite;
  const mapped = image.locate(address);
  if (mapped && modules.includes(mapped.module) && mapped.module.file.isCode(mapped.address)) {
    image.isProcessSpecific ||= !mapped.module.file.isFixed;
    return siteOf(image, mapped.module, mapped.address);
  }
  const [first] = modules;
  if (first?.file.isCode(Number(address))) return siteOf(image, first, Number(address));
  const names = modules.map((it) => it.name);
  throw notCode(address, names);
}
