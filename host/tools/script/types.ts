// D's types are the program's types. These are the ones that D names itself, and those that a script declares.

import * as C from "../../compile/expression/types.js";
import { roundUp } from "../../model/address.js";
import { type IntegerType, linkedType, type Member, type Type } from "../../model/type.js";
import { errors } from "./errors.js";
import type { Declarator, IntegerLiteral, DNode, Position, TypeName } from "./syntax.js";
import { SYSTEM_TYPES } from "./system-types.js";

const { INT, LONG, UNSIGNED_INT, UNSIGNED_LONG, BYTE_BITS } = C;

/** Another than the program's, whose pointers are text wherever text will do. */
export const CHAR: IntegerType = { ...C.CHAR };

const textType = (name: string): Type => ({ kind: "opaque", name, size: 0 });
export const STRING = textType("string");
/** A `stack` and a `symbol` are held as the text that they print. */
export const STACK = textType("stack");
export const SYMBOL = textType("symbol");
/** A value of the program, while the script is read without a site. It passes for anything. */
export const UNKNOWN: Type = { ...LONG, name: "source value" };

// prettier-ignore
const STANDARD_TYPES = new Map<string, Type>(([
  [CHAR, "int8_t __s8"],
  [C.UNSIGNED_CHAR, "uint8_t __u8 uchar_t u_char bool _Bool"],
  [C.SHORT, "int16_t __s16"],
  [C.UNSIGNED_SHORT, "uint16_t __u16 __be16 ushort_t u_short in_port_t sa_family_t"],
  [INT, "int32_t __s32 pid_t id_t processorid_t boolean_t"],
  [UNSIGNED_INT, "uint32_t __u32 __be32 uint_t uint u_int uid_t gid_t mode_t socklen_t in_addr_t ipaddr_t"],
  [LONG, "int64_t __s64 intptr_t intmax_t ssize_t ptrdiff_t off_t off64_t offset_t time_t hrtime_t longlong_t"],
  [UNSIGNED_LONG, "uint64_t __u64 __be64 uintptr_t uintmax_t size_t ulong_t u_long u_longlong_t user_addr_t"],
  [C.pointerTo(CHAR), "caddr_t"],
] as const).flatMap(([type, names]) => names.split(" ").map((name) => [name, type] as const)));

export const STANDARD_TYPE_NAMES = [...STANDARD_TYPES.keys()];

export const isText = (type: Type): boolean => type === STRING || type === STACK || type === SYMBOL;

/** A type that the script names and does not declare, or that the program only declares. */
export const isOpaque = (type: Type): boolean => type.kind === "opaque" && !isText(type);

export const isCompound = ({ kind }: Type): boolean =>
  kind === "struct" || kind === "union" || kind === "array" || kind === "variants";

export const isCharArray = (type: Type): boolean => type.kind === "array" && C.isChar(type.element);

/** A `char *` of the script's. It is text only where nothing else will do. */
export const isCharPointer = (type: Type): boolean => type.kind === "pointer" && linkedType(type.target) === CHAR;

/** A `char *` of the program. */
export function isTextPointer(type: Type): boolean {
  const target = type.kind === "pointer" ? linkedType(type.target) : undefined;
  return target !== undefined && target !== CHAR && C.isChar(target);
}

export function literalType({ value, isDecimal, isUnsigned, isLong }: IntegerLiteral): IntegerType | undefined {
  const candidates = isDecimal && !isUnsigned ? [INT, LONG, UNSIGNED_LONG] : [INT, UNSIGNED_INT, LONG, UNSIGNED_LONG];
  return candidates.find(
    ({ signed, size }) =>
      !(isUnsigned && signed) &&
      !(isLong && size < LONG.size) &&
      value < 1n << BigInt(size * BYTE_BITS - Number(signed)),
  );
}

/** Of an enum, or of one of its values. */
export function typeToHoldAll(values: readonly bigint[]): IntegerType {
  const holds = ({ signed, size }: IntegerType, value: bigint): boolean =>
    (signed ? BigInt.asIntN(size * BYTE_BITS, value) : BigInt.asUintN(size * BYTE_BITS, value)) === value;
  return [INT, UNSIGNED_INT, LONG].find((type) => values.every((it) => holds(type, it))) ?? UNSIGNED_LONG;
}

export function sizeOf(type: Type, at: Position): number {
  if (C.isIncomplete(type) || type.kind === "void") throw errors.unknownType(at, type.name);
  return type.size;
}

/** It may be in an unnamed struct or union. Its offset is from the start of `type`. */
export function memberNamed(type: Type, name: string): Member | undefined {
  for (const member of type.kind === "struct" || type.kind === "union" ? type.members : []) {
    const inner = member.name === "" ? memberNamed(member.type, name) : undefined;
    if (inner) return { ...inner, offset: member.offset + inner.offset };
    if (member.name === name) return member;
  }
  return undefined;
}

function alignmentOf(type: Type): number {
  if (type.kind === "array") return alignmentOf(type.element);
  if (type.kind !== "struct" && type.kind !== "union") return type.size;
  return Math.max(
    1,
    ...type.members.filter(({ name, bits }) => name !== "" || !bits).map((it) => alignmentOf(it.type)),
  );
}

/** Well above any variable that fits a script's memory. */
const LARGEST_TYPE = 1 << 30;

/** The types that a script has declared. Any other name is taken for a type of the program. */
export class Types {
  readonly enumerators = new Map<string, bigint>();
  readonly #named = new Map<string, Type>([
    ...STANDARD_TYPES,
    ["char", CHAR],
    ["signed char", CHAR],
    ["string", STRING],
  ]);
  readonly #defined = new WeakSet<object>();
  /** The names that the script has given to types. */
  readonly #declared = new Set<string>();
  readonly #storedString: Type;

  constructor(
    private readonly evaluate: (node: DNode) => bigint,
    stringSize: number,
  ) {
    this.#storedString = { ...C.arrayOf(CHAR, stringSize), name: STRING.name };
  }

  /** As it lies in memory, where a string is an array of characters. */
  stored(type: Type): Type {
    return isText(type) ? this.#storedString : type;
  }

  /** The other way round. */
  held(type: Type): Type {
    return type === this.#storedString ? STRING : type;
  }

  resolve(written: TypeName): Type {
    const { name, pointers } = written;
    this.#define(written);
    const base = (): Type => this.stored(this.#find(name));
    if (pointers === 0) return this.#find(name);
    // A struct may point to one that is declared later, or to itself.
    const target = (): Type => (pointers > 1 ? this.resolve({ ...written, pointers: pointers - 1 }) : base());
    return { ...C.pointerTo(target()), target: { load: target } };
  }

  of({ at, type, lengths = [] }: Declarator): Type {
    return lengths.reduceRight((written, node): Type => {
      const [element, length] = [this.#asPart(written), Number(this.evaluate(node))];
      if (length < 0 || length * sizeOf(element, at) > LARGEST_TYPE) throw errors.badLength(node.at);
      return C.arrayOf(element, length);
    }, this.resolve(type));
  }

  alias(declarator: Declarator): void {
    const { at, name } = declarator;
    const type = this.of(declarator);
    // C allows a typedef to be repeated.
    if (this.#named.get(name)?.name !== type.name) this.#name(name, type, at);
  }

  /** A member or an element needs its size before any program is known, so an undeclared struct is the system's. */
  #asPart(type: Type): Type {
    return (isOpaque(type) && SYSTEM_TYPES.get(type.name)) || this.stored(type);
  }

  #name(name: string, type: Type, at: Position): void {
    if (this.#declared.has(name)) throw errors.redeclared(at, name);
    this.#declared.add(name);
    this.#named.set(name, type);
  }

  #find(name: string): Type {
    const type = this.#named.get(name) ?? C.keywordType(name) ?? { kind: "opaque", name, size: 0 };
    // A typedef may come before its struct.
    return (isOpaque(type) && this.#named.get(type.name)) || type;
  }

  #define({ at, name, members, enumerators }: TypeName): void {
    const body = members ?? enumerators;
    if (!body || this.#defined.has(body)) return;
    this.#defined.add(body);
    if (members) return this.#name(name, this.#structOf(name, members), at);
    let next = 0n;
    const values = enumerators!.map(({ at, name, value }) => {
      if (this.enumerators.has(name)) throw errors.redeclared(at, name);
      if (value) next = this.evaluate(value);
      this.enumerators.set(name, next);
      return next++;
    });
    this.#name(name, typeToHoldAll(values), at);
  }

  /** As the ABI lays it out. Places are counted in bits, since a bit-field may share a byte. */
  #structOf(name: string, declarators: readonly Declarator[]): Type {
    const kind = name.startsWith("union") ? "union" : "struct";
    let end = 0;
    const members = declarators.flatMap((declarator): Member[] => {
      const type = this.#asPart(this.of(declarator));
      const size = sizeOf(type, declarator.at) * BYTE_BITS;
      const width = declarator.width && Number(this.evaluate(declarator.width));
      if (width !== undefined && (type.kind !== "integer" || width < 0 || width > size))
        throw errors.badWidth(declarator.at);
      const free = kind === "union" ? 0 : end;
      const isPacked = width !== undefined && width > 0 && (free % size) + width <= size;
      const start = isPacked ? free : roundUp(free, alignmentOf(type) * BYTE_BITS);
      end = Math.max(end, start + (width ?? size));
      const bits = width === undefined ? undefined : { shift: start % BYTE_BITS, size: width };
      return width === 0
        ? []
        : [{ name: declarator.name, type, offset: Math.floor(start / BYTE_BITS), ...(bits && { bits }) }];
    });
    const struct = { kind, name, size: 0, members } as const;
    return { ...struct, size: roundUp(Math.ceil(end / BYTE_BITS), alignmentOf(struct)) };
  }
}
