import { groupBy, once } from "../../model/memo.js";
import type { ByteReader } from "../byte-reader.js";
import { type ElfFile, PT } from "./elf-file.js";
import { SHT } from "./libelf.js";
import { type ElfSymbol, SYMBOL_SIZE, SymbolEntries } from "./symbols.js";

// prettier-ignore
const DT = {
  null: 0, needed: 1, pltrelsz: 2, hash: 4, strtab: 5, symtab: 6, rela: 7, relasz: 8, strsz: 10, soname: 14,
  rpath: 15, debug: 21, jmprel: 23, runpath: 29, gnuHash: 0x6ffffef5, versym: 0x6ffffff0, verdef: 0x6ffffffc,
  verneed: 0x6ffffffe,
} as const;

export const R_X86_64 = { copy: 5, globDat: 6, jumpSlot: 7, irelative: 37 } as const;
const SLOT_RELOCATIONS = new Set<number>(Object.values(R_X86_64));
/** The relocations of a pointer in data: to a symbol, and to a place in the file itself. */
const POINTER_RELOCATION = { symbol: 1, relative: 8 } as const;
const VERSION_HIDDEN = 0x8000;

/** A word that the loader fills with an address, or a variable that it copies from a library. */
export interface Relocation {
  readonly address: number;
  readonly type: number;
  readonly symbol: ElfSymbol | undefined;
  readonly addend: number;
}

/** What the loader reads of a file. It needs no section headers. */
export class DynamicSection {
  readonly #file: ElfFile;
  readonly #bias: number;
  readonly #tags = new Map<number, number>();
  readonly #needed: number[] = [];

  /** `bias` is for a file copied from memory, where the loader has added it to some of the addresses. */
  constructor(file: ElfFile, bias: number) {
    this.#file = file;
    this.#bias = bias;
    const segment = file.segment(PT.dynamic);
    const entries = segment && file.contents(segment);
    while (entries && !entries.atEnd) {
      const tag = entries.u64();
      if (tag === DT.null) break;
      this.#tags.set(tag, entries.u64());
      if (tag === DT.needed) this.#needed.push(this.#tags.get(tag)!);
    }
  }

  get soname(): string | undefined {
    const offset = this.#tags.get(DT.soname);
    return offset === undefined ? undefined : this.#strings()?.at(offset).string();
  }

  /** Linkers give a program, and no library, an entry through which debuggers find the loader's list. */
  get isOfProgram(): boolean {
    return this.#tags.has(DT.debug);
  }

  get needed(): string[] {
    return this.#needed.flatMap((offset) => this.#strings()?.at(offset).string() ?? []);
  }

  /** Where the file says that its libraries are. */
  get searchPath(): string[] {
    const offset = this.#tags.get(DT.runpath) ?? this.#tags.get(DT.rpath);
    return offset === undefined ? [] : (this.#strings()?.at(offset).string().split(":") ?? []);
  }

  readonly symbols = once((): ElfSymbol[] => {
    const table = this.#table(DT.symtab, this.#symbolCount() * SYMBOL_SIZE);
    const strings = this.#strings();
    if (!table || !strings) return [];
    const symbols = new SymbolEntries(table, strings).all();
    const indexes = this.#table(DT.versym, symbols.length * 2);
    if (!indexes) return symbols;
    const versions = new Map([...this.#definedVersions(strings), ...this.#neededVersions(strings)]);
    for (const symbol of symbols) {
      const index = indexes.u16();
      symbol.version = versions.get(index & ~VERSION_HIDDEN);
      symbol.superseded = (index & VERSION_HIDDEN) !== 0;
    }
    return symbols;
  });

  readonly #byName = once(() => groupBy(this.symbols(), (it) => it.name));

  mayHaveSymbol(fragment: string): boolean {
    return this.#strings()?.bytes.includes(fragment) ?? false;
  }

  /** Definitions of every version, and imports. */
  named(name: string): readonly ElfSymbol[] {
    return this.mayHaveSymbol(`${name}\0`) ? (this.#byName().get(name) ?? []) : [];
  }

  exported(name: string): ElfSymbol | undefined {
    return this.named(name).find((it) => it.defined && !it.superseded);
  }

  readonly slots = once((): Relocation[] => {
    // A static program has no dynamic section, and applies its IFUNC relocations itself.
    const own = this.#tags.size === 0 ? this.#file.section(".rela.plt") : undefined;
    const tables = [
      this.#table(DT.rela, this.#tags.get(DT.relasz) ?? 0),
      this.#table(DT.jmprel, this.#tags.get(DT.pltrelsz) ?? 0),
      own && this.#file.contents(own),
    ];
    const slots: Relocation[] = [];
    for (const table of tables) {
      while (table && !table.atEnd) {
        const [address, type, symbol, addend] = [table.u64(), table.u32(), table.u32(), table.u64()];
        if (SLOT_RELOCATIONS.has(type)) slots.push({ address, type, symbol: this.symbols()[symbol], addend });
      }
    }
    return slots;
  });

  /**
   * The file addresses that relocations put at any of `places`. lld leaves zeros in the file there. A packed relocation
   * (RELR) is not among them, since its value is in the place itself.
   */
  pointersAt(places: ReadonlySet<number>): Map<number, number> {
    const pointers = new Map<number, number>();
    const table = this.#table(DT.rela, this.#tags.get(DT.relasz) ?? 0);
    while (table && !table.atEnd) {
      const address = table.u64();
      const type = table.u32();
      const index = table.u32();
      const addend = table.u64();
      if (!places.has(address)) continue;
      if (type === POINTER_RELOCATION.relative) pointers.set(address, addend);
      const symbol = type === POINTER_RELOCATION.symbol ? this.symbols()[index] : undefined;
      if (symbol?.defined) pointers.set(address, symbol.start + addend);
    }
    return pointers;
  }

  /** The file address for a pointer that the loader may have relocated. */
  unbiased(address: number): number {
    return address >= this.#bias ? address - this.#bias : address;
  }

  readonly #strings = once(() => this.#table(DT.strtab, this.#tags.get(DT.strsz) ?? 0));

  #table(tag: number, size?: number): ByteReader | undefined {
    const address = this.#tags.get(tag);
    if (address === undefined || size === 0) return undefined;
    return this.#file.readAt(this.unbiased(address), size);
  }

  #symbolCount(): number {
    const section = this.#file.sections().find((it) => it.type === SHT.dynsym);
    if (section) return Math.floor(section.size / SYMBOL_SIZE);
    const hash = this.#table(DT.hash, 8);
    if (hash) return hash.at(4).u32();
    const gnuHash = this.#table(DT.gnuHash);
    return gnuHash ? countHashed(gnuHash) : 0;
  }

  /** Walks Elf64_Verdef records. */
  *#definedVersions(strings: ByteReader): Generator<[number, string]> {
    const table = this.#table(DT.verdef);
    for (let start = 0, next = 1; table && next !== 0; start += next) {
      const record = table.at(start);
      const [, , index] = [record.u16(), record.u16(), record.u16(), record.u16(), record.u32()];
      yield [index, strings.at(table.at(start + record.u32()).u32()).string()];
      next = record.u32();
    }
  }

  /** Walks Elf64_Verneed records, and the Elf64_Vernaux records of each. */
  *#neededVersions(strings: ByteReader): Generator<[number, string]> {
    const table = this.#table(DT.verneed);
    for (let start = 0, next = 1; table && next !== 0; start += next) {
      const record = table.at(start);
      const [, , , first] = [record.u16(), record.u16(), record.u32(), record.u32()];
      next = record.u32();
      for (let position = start + first, step = 1; step !== 0; position += step) {
        const version = table.at(position);
        const [, , index, name] = [version.u32(), version.u16(), version.u16(), version.u32()];
        yield [index, strings.at(name).string()];
        step = version.u32();
      }
    }
  }
}

/** A GNU hash table states no count: the symbols end with the chain of its last bucket. */
function countHashed(table: ByteReader): number {
  const [bucketCount, firstHashed, bloomWords] = [table.u32(), table.u32(), table.u32(), table.u32()];
  table.skip(bloomWords * 8);
  let last = 0;
  for (let bucket = 0; bucket < bucketCount; bucket++) last = Math.max(last, table.u32());
  if (last < firstHashed) return firstHashed;
  table.skip((last - firstHashed) * 4);
  while ((table.u32() & 1) === 0) last++;
  return last + 1;
}
