import { constants, isAscii } from "node:buffer";
import { once } from "../../model/memo.js";
import { HALF_WORD } from "../../model/record-layout.js";
import type { ByteReader } from "../byte-reader.js";
import { covers, type Span } from "../span.js";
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

export function isSelected({ kinds, spans }: SymbolFilter, { kind, start, defined }: ElfSymbol): boolean {
  return defined && kinds.includes(kind) && spans.some((span) => covers(span, start));
}

/** A table of Elf64_Sym. It makes an object only for a symbol that is asked for. */
export class SymbolEntries {
  readonly #table: DataView;
  readonly #names: StringTable;
  readonly #count: number;

  constructor(
    { bytes }: ByteReader,
    private readonly strings: ByteReader,
  ) {
    this.#table = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    this.#names = new StringTable(strings);
    this.#count = Math.floor(bytes.length / SYMBOL_SIZE);
  }

  all(): ElfSymbol[] {
    return Array.from({ length: this.#count }, (_, index) => this.at(index));
  }

  at(index: number): ElfSymbol {
    return new ElfSymbol(this.#table, index * SYMBOL_SIZE, this.#names);
  }

  startOf(index: number): number {
    return wordAt(this.#table, index * SYMBOL_SIZE + SYMBOL.value);
  }

  /** The indexes of defined symbols. */
  select({ kinds, spans }: SymbolFilter): number[] {
    const table = this.#table;
    const selected: number[] = [];
    const isWantedType = Array.from({ length: 1 << TYPE_BITS }, (_, type) => kinds.includes(KINDS[type] ?? "other"));
    // This runs once, before V8 has compiled it, when each call would cost as much as the rest of a turn.
    for (let index = 0, at = 0; index < this.#count; index++, at += SYMBOL_SIZE) {
      if (!isWantedType[table.getUint8(at + SYMBOL.info) % (1 << TYPE_BITS)]) continue;
      const start = wordAt(table, at + SYMBOL.value);
      let isWithin = false;
      for (let span = 0; span < spans.length && !isWithin; span++)
        isWithin = spans[span]!.start <= start && start < spans[span]!.end;
      if (isWithin && table.getUint16(at + SYMBOL.section, true) !== SHN_UNDEF) selected.push(index);
    }
    return selected;
  }

  /** Tells by its index whether a symbol has this text, which is not empty, in its name. */
  naming(fragment: string): (index: number) => boolean {
    const { bytes } = this.strings;
    // One name may be the end of another, so a name may start anywhere before the text.
    const isStart = new Uint8Array(bytes.length);
    for (let at = 0; (at = bytes.indexOf(fragment, at)) >= 0; at++)
      isStart.fill(1, bytes.lastIndexOf(0, at) + 1, at + 1);
    return (index) => isStart[this.#table.getUint32(index * SYMBOL_SIZE + SYMBOL.name, true)] === 1;
  }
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
export function staticSymbolsOf(file: ElfFile): SymbolEntries | undefined {
  const found = staticTables(file);
  return found && new SymbolEntries(file.contents(found.table), file.contents(found.strings));
}

export function readStaticSymbols(file: ElfFile, selection?: SymbolFilter): ElfSymbol[] {
  const entries = staticSymbolsOf(file);
  if (!entries) return [];
  return selection ? entries.select(selection).map((index) => entries.at(index)) : entries.all();
}

/** False where no symbol of `.symtab` has this text in its name. */
export function mayHaveStaticSymbol(file: ElfFile, fragment: string): boolean {
  const found = staticTables(file);
  return found !== undefined && file.contents(found.strings).bytes.includes(fragment);
}

/** The symbols that a file defines: the `dynamic` ones, and then the static ones. */
export function selectSymbols(file: ElfFile, dynamic: readonly ElfSymbol[], selection: SymbolFilter): ElfSymbol[] {
  return dynamic.filter((it) => isSelected(selection, it)).concat(readStaticSymbols(file, selection));
}
