import { constants, isAscii } from "node:buffer";
import { groupBy, once } from "../../model/memo.js";
import { HALF_WORD } from "../../model/record-layout.js";
import { firstIndexWhere } from "../../model/search.js";
import type { ByteReader } from "../byte-reader.js";
import { byStart, covers, type Span } from "../span.js";
import type { ElfFile } from "./elf-file.js";
import { type Section, SHT } from "./libelf.js";

export const SYMBOL_SIZE = 24;
const SYMBOL = { name: 0, info: 4, section: 6, value: 8, size: 16 } as const;
const SHN_UNDEF = 0;
const STB_LOCAL = 0;
const STB_WEAK = 2;
const TYPE_BITS = 4;

/** `indirect` is an IFUNC: its address is that of a resolver, which returns the real one. */
export type SymbolKind = "label" | "object" | "function" | "threadLocal" | "indirect" | "other";

// prettier-ignore
const KINDS: Partial<Record<number, SymbolKind>> = {
  0: "label", 1: "object", 2: "function", 6: "threadLocal", 10: "indirect",
};

function wordAt(table: DataView, at: number): number {
  const high = table.getUint32(at + HALF_WORD, true);
  return high === 0 ? table.getUint32(at, true) : Number(table.getBigUint64(at, true));
}

/** Nearly every string table is ASCII, and is then decoded whole, which is much quicker than name by name. */
class StringTable {
  constructor(private readonly reader: ByteReader) {}

  readonly #text = once(() => {
    const { bytes } = this.reader;
    return bytes.length <= constants.MAX_STRING_LENGTH && isAscii(bytes) ? bytes.toString("latin1") : "";
  });

  at(offset: number): string {
    const text = this.#text();
    const end = text.indexOf("\0", offset);
    return end < 0 ? this.reader.at(offset).string() : text.slice(offset, end);
  }
}

export class ElfSymbol implements Span {
  readonly start: number;
  readonly end: number;
  readonly kind: SymbolKind;
  readonly defined: boolean;
  readonly local: boolean;
  readonly weak: boolean;
  version: string | undefined;
  /** Not the default version: only programs that were linked against it use it. */
  superseded = false;
  readonly #strings: StringTable;
  #name: string | number;

  /** Reads the Elf64_Sym at `at`. */
  constructor(table: DataView, at: number, strings: StringTable) {
    this.#strings = strings;
    this.#name = table.getUint32(at + SYMBOL.name, true);
    const info = table.getUint8(at + SYMBOL.info);
    this.kind = KINDS[info % (1 << TYPE_BITS)] ?? "other";
    this.local = info >> TYPE_BITS === STB_LOCAL;
    this.weak = info >> TYPE_BITS === STB_WEAK;
    this.defined = table.getUint16(at + SYMBOL.section, true) !== SHN_UNDEF;
    this.start = wordAt(table, at + SYMBOL.value);
    this.end = this.start + wordAt(table, at + SYMBOL.size);
  }

  get name(): string {
    if (typeof this.#name === "number") this.#name = this.#strings.at(this.#name);
    return this.#name;
  }
}

/** Which symbols to read. A large program has tens of thousands, so no object is made for the others. */
export interface SymbolFilter {
  readonly kinds: readonly SymbolKind[];
  /** A symbol must start in one of these spans. */
  readonly spans: readonly Span[];
}

export const DATA: SymbolFilter = { kinds: ["object", "threadLocal"], spans: [{ start: 0, end: Infinity }] };

export function codeIn(file: ElfFile): SymbolFilter {
  return { kinds: ["function", "indirect", "label"], spans: file.codeSpans() };
}

function isSelected({ kinds, spans }: SymbolFilter, { kind, start }: ElfSymbol): boolean {
  return kinds.includes(kind) && spans.some((span) => covers(span, start));
}

export function readSymbols({ bytes }: ByteReader, strings: ByteReader, selection?: SymbolFilter): ElfSymbol[] {
  const table = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const names = new StringTable(strings);
  const symbols: ElfSymbol[] = [];
  const { kinds = [], spans = [] } = selection ?? {};
  const isWantedType = Array.from({ length: 1 << TYPE_BITS }, (_, type) => kinds.includes(KINDS[type] ?? "other"));
  // This runs once, before V8 has compiled it, when each call would cost as much as the rest of a turn.
  for (let at = 0; at + SYMBOL_SIZE <= bytes.length; at += SYMBOL_SIZE) {
    let isWanted = !selection;
    if (isWantedType[bytes[at + SYMBOL.info]! % (1 << TYPE_BITS)]) {
      const start = wordAt(table, at + SYMBOL.value);
      for (let index = 0; index < spans.length && !isWanted; index++)
        isWanted = spans[index]!.start <= start && start < spans[index]!.end;
    }
    if (isWanted) symbols.push(new ElfSymbol(table, at, names));
  }
  return symbols;
}

function staticTables(file: ElfFile): { table: Section; strings: Section } | undefined {
  const table = file.sections().find((it) => it.type === SHT.symtab);
  const strings = table && file.sections()[table.link - 1];
  return strings && { table, strings };
}

export function hasStaticSymbols(file: ElfFile): boolean {
  return staticTables(file) !== undefined;
}

/** The symbols of `.symtab`, which stripping removes. */
export function readStaticSymbols(file: ElfFile, selection?: SymbolFilter): ElfSymbol[] {
  const found = staticTables(file);
  return found ? readSymbols(file.contents(found.table), file.contents(found.strings), selection) : [];
}

/** False where no symbol of `.symtab` has this text in its name. */
export function mayHaveStaticSymbol(file: ElfFile, fragment: string): boolean {
  const found = staticTables(file);
  return found !== undefined && file.contents(found.strings).bytes.includes(fragment);
}

/** The symbols that a file defines: the `dynamic` ones, and then the static ones. */
export function selectSymbols(file: ElfFile, dynamic: readonly ElfSymbol[], selection: SymbolFilter): ElfSymbol[] {
  const all = dynamic.filter((it) => isSelected(selection, it)).concat(readStaticSymbols(file, selection));
  return all.filter((it) => it.defined);
}

/** Of the names for one address, the public one comes first: `access` before `__access`. */
function byFitness(a: ElfSymbol, b: ElfSymbol): number {
  const underscores = (symbol: ElfSymbol): number => symbol.name.search(/[^_]|$/);
  return Number(a.local) - Number(b.local) || underscores(a) - underscores(b) || a.name.length - b.name.length;
}

/** The defined symbols of one module, static and dynamic. */
export class SymbolTable {
  /** Sorted by address. */
  readonly code: readonly ElfSymbol[];
  readonly #data: () => Map<string, ElfSymbol[]>;

  constructor(code: readonly ElfSymbol[], data: () => readonly ElfSymbol[]) {
    // A static `name@VERSION` repeats a dynamic symbol.
    this.code = code.filter((it) => !it.name.includes("@")).sort(byStart);
    this.#data = once(() => groupBy(data(), (it) => it.name));
  }

  data(name: string): readonly ElfSymbol[] {
    return this.#data().get(name) ?? [];
  }

  /** The best name first. */
  startingAt(address: number): ElfSymbol[] {
    const from = firstIndexWhere(this.code, (it) => it.start >= address);
    let to = from;
    while (this.code[to]?.start === address) to++;
    const found = this.code.slice(from, to);
    return found.length > 1 ? found.sort(byFitness) : found;
  }

  readonly #sized = once(() => this.code.filter((it) => it.end > it.start));

  containing(address: number): ElfSymbol | undefined {
    const sized = this.#sized();
    const last = sized[firstIndexWhere(sized, (it) => it.start > address) - 1];
    return (last && this.startingAt(last.start).find((it) => address < it.end)) ?? this.startingAt(address)[0];
  }
}
