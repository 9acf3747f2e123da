// Reads DWARF's type entries into types.

import { cached, once } from "../../model/memo.js";
import type {
  EnumType,
  FloatType,
  IntegerType,
  Member,
  StructType,
  Type,
  TypeLink,
  VariantsType,
} from "../../model/type.js";
import { followPrinter, type Printed, type PrinterLink, type Printers } from "../../model/view.js";
import { ADDRESS_SIZE, AT, ATE, OP, TAG } from "../dwarf/constants.js";
import type { Die } from "../dwarf/die.js";
import { decodeExpression, type Operation } from "../dwarf/operations.js";
import { behindSignature, enclosingPath, qualifiedName } from "../dwarf/outline.js";
import type { Unit } from "../dwarf/unit.js";
import { plainPath } from "../names/source-name.js";
import { arrayType, stringType } from "./arrays.js";
import { origins } from "./origins.js";
import { undefinedString } from "./strings.js";
import { QUALIFIERS, typeName } from "./type-names.js";
import { EntrySource } from "./type-source.js";

export const VOID: Type = { kind: "void", name: "void", size: 0 };
export const INT: IntegerType = { kind: "integer", name: "int", size: 4, signed: true, role: "number" };

const WIDEST_INTEGER = 16;

export function opaque(name: string, size = 0): Type {
  return { kind: "opaque", name, size };
}

function floatType(name: string, size: number): Type {
  const formats: Partial<Record<number, FloatType["format"]>> = {
    4: "f32",
    8: "f64",
    // Only the name tells the two 16-byte formats apart.
    16: name.includes("128") ? "f128" : "x87",
  };
  const format = formats[size];
  return format ? { kind: "float", name, size, format } : opaque(name, size);
}

function complexType(name: string, size: number): Type {
  const partName = size === 8 ? "float" : size === 16 ? "double" : name.includes("128") ? "_Float128" : "long double";
  const part = floatType(partName, size / 2);
  const members = ["real", "imag"].map((member, index) => ({ name: member, type: part, offset: index * part.size }));
  return { kind: "struct", name, size, members };
}

export function baseType(die: Die, name: string): Type {
  const size = die.number(AT.byteSize) ?? 0;
  // Rust's `()` and `!`.
  if (size === 0) return { kind: "struct", name, size, members: [] };
  const integer = (signed: boolean, role: IntegerType["role"]): Type =>
    size <= WIDEST_INTEGER ? { kind: "integer", name, size, signed, role } : opaque(name, size);
  const role = name === "char" || name === "char8_t" ? "char" : "number";
  switch (die.number(AT.encoding)) {
    case ATE.boolean:
      return integer(false, "boolean");
    case ATE.signed:
    case ATE.signedChar:
      return integer(true, role);
    case ATE.unsigned:
    case ATE.unsignedChar:
      return integer(false, role);
    case ATE.utf:
      return integer(false, size === 4 ? "unicode" : role);
    case ATE.float:
      return floatType(name, size);
    case ATE.complexFloat:
      return complexType(name, size);
    default:
      return opaque(name, size);
  }
}

/** The bits of a constant attribute. What they mean depends on a type. */
function constantBits(die: Die, code: number): bigint | undefined {
  const found = die.attribute(code);
  if (found?.kind === "block") return found.bytes.reduceRight((value, byte) => (value << 8n) | BigInt(byte), 0n);
  return found?.kind === "constant" ? found.value : undefined;
}

function enumType(die: Die, name: string, underlying: Type): EnumType {
  const size = Math.min(die.number(AT.byteSize) ?? underlying.size, WIDEST_INTEGER);
  const written = die
    .childrenTagged(TAG.enumerator)
    .map((it) => ({ name: it.name ?? "", value: constantBits(it, AT.constValue) ?? 0n }));
  const signed = underlying.kind === "integer" ? underlying.signed : written.some((it) => it.value < 0n);
  const fit = (value: bigint): bigint => (signed ? BigInt.asIntN(8 * size, value) : BigInt.asUintN(8 * size, value));
  return { kind: "enum", name, size, signed, enumerators: written.map((it) => ({ ...it, value: fit(it.value) })) };
}

type TypeOf = (die: Die | undefined) => Type;
type Placement = Pick<Member, "offset" | "virtualBaseSlot">;

/** Compilers write a virtual base's address as `object + *(*object - slot)`. */
const VIRTUAL_BASE = [OP.dup, OP.deref, OP.constu, OP.minus, OP.deref, OP.plus];

function placementByExpression(operations: readonly Operation[]): Placement | undefined {
  const [first] = operations;
  if (operations.length === 1 && first?.code === OP.plusUconst) return { offset: Number(first.value) };
  if (operations.map((it) => it.code).join() !== VIRTUAL_BASE.join()) return undefined;
  return { offset: 0, virtualBaseSlot: -Number(operations[VIRTUAL_BASE.indexOf(OP.constu)]?.value) };
}

function placementOf(die: Die): Placement | undefined {
  const found = die.attribute(AT.dataMemberLocation);
  if (found?.kind === "block") return placementByExpression(decodeExpression(found.bytes, found.unit).operations);
  return { offset: found?.kind === "constant" ? Number(found.value) : 0 };
}

function firstBit(die: Die, type: Type, offset: number, size: number): number {
  const fromTop = constantBits(die, AT.bitOffset);
  if (fromTop === undefined) return die.number(AT.dataBitOffset) ?? 8 * offset;
  // The older attribute counts from the top bit of the storage unit, and is negative in some packed structs.
  return 8 * (offset + (die.number(AT.byteSize) ?? type.size)) - Number(BigInt.asIntN(64, fromTop)) - size;
}

function readMember(die: Die, typeOf: TypeOf): Member[] {
  const placement = placementOf(die);
  if (!placement) return [];
  const type = typeOf(die.type);
  if (die.tag === TAG.inheritance) return [{ name: type.name, type, ...placement, base: true }];
  const [name, size] = [die.name ?? "", die.number(AT.bitSize)];
  // The bytes of a socket address are declared as characters, but no zero ends them.
  if (name === "sa_data" && type.kind === "array") return [{ name, type: { ...type, counted: true }, ...placement }];
  if (size === undefined) return [{ name, type, ...placement }];
  const bit = firstBit(die, type, placement.offset, size);
  return [{ name, type, offset: Math.floor(bit / 8), bits: { shift: bit % 8, size } }];
}

/** Static members take no room in an object, and are left out. */
function readMembers(die: Die, typeOf: TypeOf): Member[] {
  return die
    .children()
    .filter((it) => it.tag === TAG.inheritance || (it.tag === TAG.member && !it.isDeclaration))
    .flatMap((it) => readMember(it, typeOf));
}

/** Before DWARF 5, and by clang before version 18, a static member is declared as a member. */
function readStatics(die: Die): StructType["statics"] {
  const isStatic = (it: Die): boolean => it.tag === TAG.variable || (it.tag === TAG.member && it.isDeclaration);
  const names = die.children().flatMap((it) => (isStatic(it) ? (it.name ?? []) : []));
  if (names.length === 0 || die.name === undefined) return undefined;
  return { owner: plainPath([...enclosingPath(die), die.name]).join("::"), names };
}

/** Reads the DW_TAG_variant_part of a Rust enum. */
function readVariants(part: Die, name: string, size: number, typeOf: TypeOf): VariantsType {
  const discriminant = part.reference(AT.discr);
  const [tagMember] = discriminant ? readMember(discriminant, typeOf) : [];
  const tag = tagMember && { offset: tagMember.offset, size: tagMember.type.size };
  const variants = part.childrenTagged(TAG.variant).flatMap((variant) => {
    const [member] = readMembers(variant, typeOf);
    if (member?.type.kind !== "struct") return [];
    const value = constantBits(variant, AT.discrValue);
    const type: StructType = member.type;
    return [
      { name: member.name, type, ...(tag && value !== undefined && { tag: BigInt.asUintN(8 * tag.size, value) }) },
    ];
  });
  return { kind: "variants", name, size, variants, ...(tag && { tag }) };
}

export const RECORD_TAGS = [TAG.structureType, TAG.classType, TAG.unionType];

/** They are base types in C++, and typedefs in C. */
const WIDE_CHARS: readonly (string | undefined)[] = ["wchar_t", "char16_t", "char32_t"];

function markedIfWide(type: Type, die: Die): Type {
  const isWide = type.kind === "integer" && (type.size === 2 || type.size === 4) && WIDE_CHARS.includes(die.name);
  return isWide ? Object.assign(type, { isWideChar: true as const }) : type;
}

/** Whether the entry gave a new type with a name of its own, for which there may be a printer. */
function isOwnType(die: Die, type: Type): boolean {
  if (die.name === undefined || type.kind === "opaque" || type.kind === "void") return false;
  if (die.tag === TAG.baseType) return die.unit.language() === "go";
  return die.tag === TAG.typedef || !origins.has(type);
}

/** Reads the types of one module. One entry gives the same object until `detach`. */
export class TypeReader {
  readonly #types = new Map<Die, Type>();
  readonly #definitions = new Map<string, Die | undefined>();
  readonly #links: { load?: unknown }[] = [];
  /** They are applied when a type is first shown. */
  printers: Printers | undefined;

  constructor(private readonly units: () => readonly Unit[]) {}

  readonly typeOf = (die: Die | undefined): Type => {
    if (!die) return VOID;
    const known = this.#types.get(die);
    if (known) return known;
    const name = typeName(die, this.#isC(die.unit));
    // A placeholder, in case a damaged file's type contains itself or cannot be read.
    this.#types.set(die, opaque(name));
    const type = markedIfWide(this.#read(die, name), die);
    if (isOwnType(die, type)) this.#linkPrinter(type, die);
    this.#types.set(die, type);
    if (type !== VOID && !origins.has(type)) origins.set(type, die);
    return type;
  };

  /** Makes plain data of the types that have been read. A link that has not been followed is empty from now on. */
  detach(): void {
    for (const link of this.#links.splice(0)) link.load = undefined;
    for (const type of this.#types.values()) origins.delete(type);
    this.#types.clear();
  }

  untilDetached<Link extends { load?: unknown }>(link: Link): Link {
    this.#links.push(link);
    return link;
  }

  #link(target: () => Die | undefined): TypeLink {
    return this.untilDetached<TypeLink>({ type: undefined, load: () => this.typeOf(target()) });
  }

  /** A typedef without a printer of its own has that of the type which it names. */
  #linkPrinter(type: Type, die: Die): void {
    const { printer: inherited } = type;
    const load = (): Printed | undefined =>
      this.printers?.(type, new EntrySource(type, die, this)) ?? followPrinter(inherited);
    Object.assign(type, { printer: this.untilDetached<PrinterLink>({ printed: undefined, load }) });
  }

  /** A definition, in the unit of `near` if that has one. */
  typeNamed(name: string, near: Die): Type | undefined {
    const qualified = name.replace(/^(struct|class|union|enum) /, "");
    const own = near.unit.language() === "go" ? qualified : qualified.replace(/^([^<]*::)/, "");
    for (const unit of [near.unit, ...this.units()]) {
      const named = [...RECORD_TAGS, TAG.typedef, TAG.enumerationType, TAG.baseType].flatMap((tag) =>
        unit.outline().named(tag, own),
      );
      const found = named.find((it) => !it.isDeclaration && qualifiedName(it) === qualified);
      if (found) return this.typeOf(found);
    }
    return undefined;
  }

  readonly #onlyC = once(() => this.units().every((it) => it.language() !== "c++" && it.language() !== "rust"));

  #isC(unit: Unit): boolean {
    return unit.language() === undefined ? this.#onlyC() : unit.language() === "c";
  }

  #read(die: Die, name: string): Type {
    if (behindSignature(die) !== die) return this.typeOf(behindSignature(die));
    if (die.tag === TAG.typedef || QUALIFIERS[die.tag] !== undefined) return this.#renamed(this.typeOf(die.type), name);
    const target = (): TypeLink => this.#link(() => die.type);
    const pointerTo = (kind: "pointer" | "reference"): Type => ({ kind, name, size: ADDRESS_SIZE, target: target() });
    switch (die.tag) {
      case TAG.baseType:
        return baseType(die, name);
      case TAG.pointerType:
        return pointerTo("pointer");
      case TAG.referenceType:
      case TAG.rvalueReferenceType:
        return pointerTo("reference");
      case TAG.unspecifiedType:
        return name.includes("nullptr") ? pointerTo("pointer") : opaque(name);
      case TAG.ptrToMemberType:
        return this.#memberPointer(die, name);
      case TAG.arrayType:
        return arrayType(die, name, this.typeOf(die.type)) ?? opaque(name);
      case TAG.stringType:
        return stringType(die, name);
      case TAG.subroutineType:
      case TAG.subprogram:
        // A Go func is a pointer to a closure.
        if (die.tag === TAG.subroutineType && die.unit.language() === "go")
          return { kind: "pointer", name, size: ADDRESS_SIZE, target: { type: VOID }, code: "closure" };
        return { kind: "function", name, size: 0 };
      case TAG.enumerationType:
      case TAG.structureType:
      case TAG.classType:
      case TAG.unionType:
        return die.isDeclaration ? this.#completed(die, name) : this.#defined(die, name);
      default:
        return opaque(name, die.number(AT.byteSize));
    }
  }

  #renamed(type: Type, name: string): Type {
    const [renamed, origin] = [{ ...type, name }, origins.get(type)];
    if (origin) origins.set(renamed, origin);
    return renamed;
  }

  /** An offset, or for a method an address and an adjustment of `this`. */
  #memberPointer(die: Die, name: string): Type {
    const word: Type = { kind: "integer", name, size: ADDRESS_SIZE, signed: true, role: "number" };
    if (die.type?.tag !== TAG.subroutineType) return word;
    const members = ["function", "adjustment"].map((it, at) => ({ name: it, type: word, offset: at * word.size }));
    return { kind: "struct", name, size: 2 * ADDRESS_SIZE, members };
  }

  #defined(die: Die, name: string): Type {
    if (die.tag === TAG.enumerationType) return enumType(die, name, this.typeOf(die.type));
    const size = die.number(AT.byteSize);
    if (size === undefined) return opaque(name);
    const [part] = die.childrenTagged(TAG.variantPart);
    if (part) return readVariants(part, name, size, this.typeOf);
    const members = readMembers(die, this.typeOf);
    const [kind, statics] = [die.tag === TAG.unionType ? "union" : "struct", readStatics(die)] as const;
    return { kind, name, size, members, ...(statics && { statics }) };
  }

  #completed(declaration: Die, name: string): Type {
    const definition = cached(this.#definitions, name, () => this.#findDefinition(declaration));
    if (definition) return this.typeOf(definition);
    if (declaration.tag === TAG.enumerationType && declaration.type) return this.#defined(declaration, name);
    return undefinedString(name) ?? opaque(name);
  }

  /** In C, unrelated types may share a tag. Where their sizes show that, none of them is taken. */
  #findDefinition(declaration: Die): Die | undefined {
    const [name, qualified] = [declaration.name ?? "", qualifiedName(declaration)];
    const tags = declaration.tag === TAG.enumerationType ? [declaration.tag] : RECORD_TAGS;
    const found: Die[] = [];
    for (const unit of this.units()) {
      const named = tags.flatMap((tag) => unit.outline().named(tag, name));
      found.push(...named.filter((it) => !it.isDeclaration && qualifiedName(it) === qualified));
      if (found.length > 0 && !this.#isC(declaration.unit)) break;
    }
    return new Set(found.map((it) => it.number(AT.byteSize))).size === 1 ? found[0] : undefined;
  }
}
