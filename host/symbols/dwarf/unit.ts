import { isAbsolute, join } from "node:path";
import { once } from "../../model/memo.js";
import type { SourceLanguage } from "../../model/value.js";
import type { ByteReader } from "../byte-reader.js";
import { damaged } from "../errors.js";
import { NULL, type Pointer } from "../native.js";
import { ADDRESS_SIZE, AT, LANGUAGES, UT } from "./constants.js";
import { Abbreviation, Die } from "./die.js";
import { DIE, libdw, type DwarfScratch } from "./libdw.js";
import { LineTable } from "./line-table.js";
import { UnitOutline } from "./outline.js";
import type { DwarfSections, DwarfSession } from "./session.js";

const INVALID_TAG = 0;
const FIRST_GCC_WITH_MARKS = 8;
const VERSIONS = { oldest: 2, newest: 5 } as const;

/** A compilation unit, or a partial, type or split one. */
export class Unit {
  readonly root: Die;
  readonly version: number;
  readonly offsetSize: number;
  readonly abbreviationOffset: number;
  /** Offsets in the section: of the unit's header, and of `root`. */
  readonly offset: number;
  readonly rootOffset: number;
  readonly #type: number;
  readonly #dies = new Map<number, Die>();
  readonly #abbreviations = new Map<Pointer, Abbreviation>();
  #skeleton: Unit | undefined;
  #lines: LineTable | undefined;

  constructor(
    readonly session: DwarfSession,
    readonly handle: Pointer,
  ) {
    const api = libdw();
    const [root, version, abbreviations, offsetSize, type] = api.results;
    // prettier-ignore
    api.dwarf_cu_die(
      handle, root.cleared(), version.cleared(), abbreviations.cleared(), NULL, offsetSize.cleared(), NULL, NULL,
    );
    api.dwarf_cu_info(handle, NULL, type.cleared(), NULL, NULL, NULL, NULL, NULL);
    this.version = version.word();
    if (this.version < VERSIONS.oldest || this.version > VERSIONS.newest || root.word(DIE.address) === NULL) {
      throw damaged(session.path, `a unit has the unknown DWARF version ${this.version}`);
    }
    this.offsetSize = offsetSize.word();
    this.abbreviationOffset = abbreviations.word();
    this.#type = type.word();
    this.root = new Die(this, root.word(DIE.address));
    this.rootOffset = api.dwarf_dieoffset(root.pointer);
    this.offset = this.rootOffset - api.dwarf_cuoffset(root.pointer);
  }

  readonly sections = once((): DwarfSections => this.session.sectionsOf(libdw().dwarf_cu_getdwarf(this.handle)));

  get isSplit(): boolean {
    return this.#skeleton !== undefined;
  }

  /** What ties a skeleton to its split unit, or a type unit's signature. */
  get id(): bigint {
    const { results, dwarf_cu_info } = libdw();
    dwarf_cu_info(this.handle, NULL, NULL, NULL, NULL, results[0].cleared(), NULL, NULL);
    return results[0].big();
  }

  /** For a type unit: the type that its signature stands for. */
  get signedType(): Die | undefined {
    if (!this.#isTypeUnit) return undefined;
    const { results, dwarf_cu_info } = libdw();
    dwarf_cu_info(this.handle, NULL, NULL, NULL, results[0].cleared(), NULL, NULL, NULL);
    return results[0].word(DIE.address) === NULL ? undefined : this.die(results[0].word(DIE.address));
  }

  get #isTypeUnit(): boolean {
    return this.#type === UT.type || this.#type === UT.splitType;
  }

  /** For a skeleton: the file that holds the rest, as the compiler was told to name it. */
  get splitName(): string | undefined {
    return this.isSplit ? undefined : (this.root.string(AT.dwoName) ?? this.root.string(AT.gnuDwoName));
  }

  /** For a skeleton: where the compiler left that file. It stays relative if it is, since a plan may serve another directory. */
  get splitFile(): string | undefined {
    const name = this.splitName;
    return name === undefined || isAbsolute(name) ? name : join(this.root.string(AT.compDir) ?? "", name);
  }

  joinTo(skeleton: Unit): this {
    this.#skeleton = skeleton;
    return this;
  }

  /** The unit that has the addresses and the lines. */
  get linked(): Unit {
    return this.#skeleton ?? this;
  }

  /** Undefined for a partial unit that several languages may share. */
  readonly language = once((): SourceLanguage | undefined => {
    const code = this.root.number(AT.language);
    if (code === undefined) return undefined;
    return (
      (["c", "c++", "rust", "go", "fortran"] as const).find((it) => LANGUAGES[it].some((known) => known === code)) ??
      "other"
    );
  });

  readonly isByGcc = once((): boolean => this.root.string(AT.producer)?.startsWith("GNU ") ?? false);

  readonly isOptimizedByGcc = once((): boolean => {
    const level =
      this.root
        .string(AT.producer)
        ?.match(/ -O\w*/g)
        ?.at(-1) ?? " -O0";
    return this.isByGcc() && level !== " -O0";
  });

  /** By gcc. */
  readonly isLinkTimeOptimized = once((): boolean => this.root.string(AT.producer)?.startsWith("GNU GIMPLE") ?? false);

  /**
   * Optimising, gcc 8 and later flag a row as a statement only where a statement or an inlined call begins, once for
   * each duplicate of it. Other compilers flag most changes of line.
   */
  readonly marksStatements = once((): boolean => {
    const producer = this.root.string(AT.producer) ?? "";
    const version = Number(/^GNU \S+ (\d+)/.exec(producer)?.[1]);
    const isTurnedOff =
      producer.includes("-gno-statement-frontiers") ||
      producer
        .match(/ -g(gdb)?[1-3]\b/g)
        ?.at(-1)
        ?.endsWith("1");
    return version >= FIRST_GCC_WITH_MARKS && this.isOptimizedByGcc() && !isTurnedOff;
  });

  readonly baseAddress = once(() => this.linked.root.address(AT.lowPc) ?? 0);
  readonly outline = once((): UnitOutline => new UnitOutline(this));

  readonly #linesOffset = once(() => this.root.number(AT.stmtList));

  lines(): LineTable | undefined {
    if (this.#skeleton) return this.#skeleton.lines();
    const offset = this.#linesOffset();
    if (offset !== undefined) this.#lines ??= new LineTable(this.sections(), offset, this.root.string(AT.compDir));
    return this.#lines;
  }

  forgetEntries(): void {
    this.#dies.clear();
    this.#lines = undefined;
  }

  /** A reader of this unit's entries, at `root`. Its positions are offsets in the section. */
  entries(): ByteReader {
    const apart = this.version < 5 && this.#isTypeUnit;
    const section = this.sections().reader(apart ? ".debug_types" : ".debug_info", this.offset);
    return section.record().body.at(this.rootOffset);
  }

  die(pointer: Pointer): Die {
    const key = (pointer - this.root.pointer) | 0;
    let die = key === 0 ? this.root : this.#dies.get(key);
    if (!die) this.#dies.set(key, (die = new Die(this, pointer)));
    return die;
  }

  /** `die` must be an entry of this unit. */
  abbreviationOf(die: DwarfScratch): Abbreviation {
    // libdw looks it up for this question, and leaves it in the entry.
    const tag = libdw().dwarf_tag(die.pointer);
    const pointer = tag === INVALID_TAG ? NULL : die.word(DIE.abbreviation);
    let known = this.#abbreviations.get(pointer);
    if (!known) this.#abbreviations.set(pointer, (known = new Abbreviation(pointer, tag)));
    return known;
  }

  /** `offset` is in the section, and must be that of an entry of this unit. */
  dieAt(offset: number): Die {
    return this.die(this.#pointerAt(offset));
  }

  /** An entry that the unit does not cache: for an entry that no other refers to, or to read its name. */
  uncachedDieAt(offset: number): Die {
    return new Die(this, this.#pointerAt(offset));
  }

  /** An entry's name, without caching the entry: most entries of an index are never looked at again. */
  nameAt(offset: number): string | undefined {
    return this.uncachedDieAt(offset).name;
  }

  #pointerAt(offset: number): Pointer {
    return this.root.pointer + offset - this.rootOffset;
  }

  offsetOf(die: Die): number {
    return die.pointer - this.root.pointer + this.rootOffset;
  }

  /** The entry at an offset that has not been checked, and may be in any unit of the section. */
  findDie(offset: number): Die | undefined {
    const bytes = this.entries().bytes;
    if (offset >= this.rootOffset && offset < bytes.length) return this.dieAt(offset);
    // gcc leaves such an offset to a relocation, which a `.dwo` does not keep.
    if (this.isSplit) return undefined;
    if (offset >= this.sections().reader(".debug_info").bytes.length) return undefined;
    const { results, dwarf_offdie } = libdw();
    const found = dwarf_offdie(this.sections().handle, offset, results[0].pointer) !== NULL;
    return found ? this.session.dieIn(results[0], this) : undefined;
  }

  readonly #addressBase = once(
    () => this.linked.root.number(AT.addrBase) ?? this.linked.root.number(AT.gnuAddrBase) ?? 0,
  );

  /** An entry of the unit's table in `.debug_addr`. */
  indexedAddress(index: number): number {
    const position = this.#addressBase() + index * ADDRESS_SIZE;
    return this.linked.sections().reader(".debug_addr", position).u64();
  }
}
