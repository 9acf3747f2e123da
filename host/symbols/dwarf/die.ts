import { cached, RecentCache } from "../../model/memo.js";
import { WORD } from "../../model/record-layout.js";
import { ByteReader } from "../byte-reader.js";
import { copyOf, NULL, type Pointer } from "../native.js";
import type { Span } from "../span.js";
import { AT, FORM, TAG } from "./constants.js";
import { ATTRIBUTE, BLOCK, DIE, libdw } from "./libdw.js";
import { readSplitRanges } from "./split-ranges.js";
import type { Unit } from "./unit.js";

/** A DIE's abbreviation. It answers most queries without libdw, since most are for an absent attribute. */
export class Abbreviation {
  #attributes: readonly number[] | undefined;

  /** `pointer` is libdw's, and NULL for a damaged entry. */
  constructor(
    readonly pointer: Pointer,
    readonly tag: number,
  ) {}

  has(attribute: number): boolean {
    return (this.#attributes ??= this.#readAttributes()).includes(attribute);
  }

  /** Whether its entries take attributes from others. */
  get inherits(): boolean {
    return this.has(AT.abstractOrigin) || this.has(AT.specification);
  }

  #readAttributes(): number[] {
    const { results, dwarf_getabbrevattr } = libdw();
    // A caller may be using the other scratch slots.
    const code = results[4];
    const codes: number[] = [];
    while (this.pointer !== NULL && dwarf_getabbrevattr(this.pointer, codes.length, code.cleared(), NULL, NULL) === 0)
      codes.push(code.word());
    return codes;
  }
}

type Attribute =
  | { readonly kind: "constant"; readonly value: bigint }
  | { readonly kind: "block"; readonly bytes: Buffer; readonly unit: Unit }
  | { readonly kind: "string"; readonly text: string }
  | { readonly kind: "reference"; readonly die: Die }
  /** An offset into another section, or an index into the unit's table of such offsets. */
  | { readonly kind: "offset" | "index"; readonly value: number };

const BLOCK_FORMS = new Set<number>([FORM.exprloc, FORM.block, FORM.block1, FORM.block2, FORM.block4, FORM.data16]);
const UNSIGNED_FORMS = new Set<number>([FORM.data1, FORM.data2, FORM.data4, FORM.data8, FORM.udata]);
const INDEX_FORMS = new Set<number>([FORM.loclistx, FORM.rnglistx]);
// prettier-ignore
const ADDRESS_INDEX_FORMS = new Set<number>([
  FORM.addrx, FORM.addrx1, FORM.addrx2, FORM.addrx3, FORM.addrx4, FORM.gnuAddrIndex,
]);
const SIGNED_FORMS = new Set<number>([FORM.sdata, FORM.implicitConst]);

/** Longer chains of references than this are circles in a damaged file. */
export const LONGEST_CHAIN = 64;

/** `children` skips call sites and inlined subroutines, which are many. `scanUnit` finds the inlined ones. */
const CALL_TAGS: readonly number[] = [TAG.callSite, TAG.gnuCallSite, TAG.inlinedSubroutine];

const recentChildren = new RecentCache<Die, readonly Die[]>(200);

/**
 * A debugging information entry. There is one object for each, except within the copies of a function: those hold
 * most of a program's entries, and are not cached. Attributes are inherited through DW_AT_abstract_origin and
 * DW_AT_specification, unless `own` is asked for.
 */
export class Die {
  #abbreviation: Abbreviation | undefined;
  #isUncached = false;
  #name: string | null | undefined;
  #children: readonly Die[] | undefined;
  #ranges: Span[] | undefined;
  #knownOrigin: Die | null | undefined;
  #type: Die | null | undefined;

  constructor(
    readonly unit: Unit,
    readonly pointer: Pointer,
  ) {}

  get tag(): number {
    return this.#form.tag;
  }

  get #form(): Abbreviation {
    if (this.#abbreviation) return this.#abbreviation;
    this.load();
    return (this.#abbreviation = this.unit.abbreviationOf(libdw().die));
  }

  get name(): string | undefined {
    if (this.#name === undefined) this.#name = libdw().dwarf_diename(this.load());
    return this.#name ?? undefined;
  }

  get linkageName(): string | undefined {
    return this.string(AT.linkageName) ?? this.string(AT.mipsLinkageName);
  }

  get type(): Die | undefined {
    if (this.#type === undefined) {
      // Many copies have one origin, which remembers the answer.
      const source = follow(this, (it) => (it.#holds(AT.type) ? undefined : it.#origin));
      this.#type = (source !== this && source.#holds(AT.type) ? source.type : this.reference(AT.type)) ?? null;
    }
    return this.#type ?? undefined;
  }

  get isDeclaration(): boolean {
    return this.flag(AT.declaration, "own");
  }

  /** The entry of which this is a concrete copy, or itself. */
  get abstract(): Die {
    return follow(this, (it) => it.#origin);
  }

  /** Where the source first declares it, which is inside its class or namespace. */
  get declaration(): Die {
    return follow(this.abstract, (it) => it.reference(AT.specification, "own")?.abstract);
  }

  /** Copies the entry to libdw's scratch memory, and gives the pointer to that. */
  load(): Pointer {
    this.unit.session.assertOpen();
    const { die } = libdw();
    die.setWord(DIE.address, this.pointer);
    die.setWord(DIE.unit, this.unit.handle);
    die.setWord(DIE.abbreviation, this.#abbreviation?.pointer ?? NULL);
    return die.pointer;
  }

  has(code: number, own?: "own"): boolean {
    if (!this.#holds(code) && (own || !this.#form.inherits)) return false;
    const { attribute, dwarf_attr, dwarf_attr_integrate } = libdw();
    return (own ? dwarf_attr : dwarf_attr_integrate)(this.load(), code, attribute.pointer) !== NULL;
  }

  attribute(code: number, own?: "own"): Attribute | undefined {
    return this.has(code, own) ? this.#decodeFound() : undefined;
  }

  /** The unit that holds an attribute, which may be inherited from another. */
  unitOf(code: number): Unit | undefined {
    return this.has(code) ? this.unit.session.unit(libdw().attribute.word(ATTRIBUTE.unit)) : undefined;
  }

  number(code: number, own?: "own"): number | undefined {
    const found = this.attribute(code, own);
    return found && "value" in found ? Number(found.value) : undefined;
  }

  string(code: number): string | undefined {
    return (this.has(code) ? libdw().dwarf_formstring(libdw().attribute.pointer) : null) ?? undefined;
  }

  flag(code: number, own?: "own"): boolean {
    const { attribute, results, dwarf_formflag } = libdw();
    return (
      this.has(code, own) && dwarf_formflag(attribute.pointer, results[0].cleared()) === 0 && results[0].word() > 0
    );
  }

  address(code: number, own?: "own"): number | undefined {
    if (!this.has(code, own)) return undefined;
    const { attribute, results, dwarf_formaddr, dwarf_formudata } = libdw();
    // libdw would look for a split unit's table of addresses in the unit's own file.
    const isIndex = this.unit.isSplit && ADDRESS_INDEX_FORMS.has(attribute.half(ATTRIBUTE.formHalf));
    if ((isIndex ? dwarf_formudata : dwarf_formaddr)(attribute.pointer, results[0].pointer) !== 0) return undefined;
    return isIndex ? this.unit.indexedAddress(results[0].word()) : results[0].word();
  }

  reference(code: number, own?: "own"): Die | undefined {
    return this.has(code, own) ? this.#foundReference() : undefined;
  }

  /** Leaves out call sites and inlined subroutines. */
  children(): readonly Die[] {
    if (this.#isUncached || !this.#holds(AT.abstractOrigin))
      return (this.#children ??= this.#readChildren(this.#isUncached));
    return cached(recentChildren, this, () => this.#readChildren(true));
  }

  childrenTagged(tag: number): Die[] {
    return this.children().filter((it) => it.tag === tag);
  }

  /** In the order given, empty ones too, but not those of code that the linker discarded. */
  ranges(): readonly Span[] {
    if (this.#ranges) return this.#ranges;
    if (this.unit.isSplit)
      return (this.#ranges = readSplitRanges(this).filter((it) => this.unit.session.isCode(it.start)));
    const { results, dwarf_ranges } = libdw();
    const [base, start, end] = results;
    const die = this.load();
    const ranges: Span[] = [];
    for (let next = 0; (next = dwarf_ranges(die, next, base.pointer, start.pointer, end.pointer)) > 0;) {
      if (this.unit.session.isCode(start.word())) ranges.push({ start: start.word(), end: end.word() });
    }
    return (this.#ranges = ranges.slice());
  }

  #holds(code: number): boolean {
    this.unit.session.assertOpen();
    return this.#form.has(code);
  }

  #readChildren(areUncached: boolean): Die[] {
    const { results, dwarf_child, dwarf_siblingof } = libdw();
    const child = results[0];
    const children: Die[] = [];
    let status = dwarf_child(this.load(), child.pointer);
    for (let last = this.pointer; status === 0 && child.word(DIE.address) > last;) {
      last = child.word(DIE.address);
      const abbreviation = this.unit.abbreviationOf(child);
      if (!CALL_TAGS.includes(abbreviation.tag)) {
        const die = areUncached ? new Die(this.unit, last) : this.unit.die(last);
        die.#abbreviation = abbreviation;
        die.#isUncached = areUncached;
        children.push(die);
      }
      status = dwarf_siblingof(child.pointer, child.pointer);
    }
    // `slice` drops the array's spare capacity.
    return children.slice();
  }

  get #origin(): Die | undefined {
    if (this.#knownOrigin === undefined) this.#knownOrigin = this.reference(AT.abstractOrigin, "own") ?? null;
    return this.#knownOrigin ?? undefined;
  }

  #foundReference(): Die | undefined {
    const { attribute, results, dwarf_formref_die } = libdw();
    const { session } = this.unit;
    if (dwarf_formref_die(attribute.pointer, results[0].pointer) !== NULL) return session.dieIn(results[0], this.unit);
    // A package keeps each type once, with the first unit that had it.
    if (attribute.half(ATTRIBUTE.formHalf) !== FORM.refSig8) return undefined;
    return session.packagedType(copyOf(attribute.word(ATTRIBUTE.value), WORD).readBigUInt64LE());
  }

  #decodeFound(): Attribute | undefined {
    const api = libdw();
    const { pointer } = api.attribute;
    const result = api.results[0];
    const form = api.attribute.half(ATTRIBUTE.formHalf);
    if (SIGNED_FORMS.has(form)) {
      if (api.dwarf_formsdata(pointer, result.pointer) !== 0) return undefined;
      return { kind: "constant", value: BigInt.asIntN(64, result.big()) };
    }
    if (form === FORM.secOffset && this.unit.isSplit) {
      // libdw would check the offset against a section that may be in the skeleton's file.
      const size = this.unit.offsetSize;
      const bytes = new ByteReader(copyOf(api.attribute.word(ATTRIBUTE.value), size), this.unit.session.path);
      return { kind: "offset", value: bytes.unsigned(size) };
    }
    if (UNSIGNED_FORMS.has(form) || form === FORM.secOffset || INDEX_FORMS.has(form)) {
      if (api.dwarf_formudata(pointer, result.pointer) !== 0) return undefined;
      if (UNSIGNED_FORMS.has(form)) return { kind: "constant", value: result.big() };
      return { kind: INDEX_FORMS.has(form) ? "index" : "offset", value: result.word() };
    }
    if (BLOCK_FORMS.has(form)) {
      if (api.dwarf_formblock(pointer, result.pointer) !== 0) return undefined;
      const bytes = copyOf(result.word(BLOCK.data), result.word(BLOCK.length));
      return { kind: "block", bytes, unit: this.unit.session.unit(api.attribute.word(ATTRIBUTE.unit)) };
    }
    const text = api.dwarf_formstring(pointer);
    if (text !== null) return { kind: "string", text };
    const die = this.#foundReference();
    return die && { kind: "reference", die };
  }
}

export function follow(start: Die, next: (die: Die) => Die | undefined): Die {
  let die = start;
  for (let steps = 0; steps < LONGEST_CHAIN; steps++) {
    const further = next(die);
    if (!further) break;
    die = further;
  }
  return die;
}
