import { BYTE_BITS } from "../../compile/expression/types.js";
import { roundUp } from "../../model/address.js";
import { errors } from "./errors.js";
import type { Declarator, IntegerLiteral, DNode, Position, TypeName } from "./syntax.js";

export interface DInteger {
  readonly kind: "integer";
  readonly name: string;
  readonly size: number;
  readonly isSigned: boolean;
}

export interface DStruct {
  readonly kind: "struct";
  readonly name: string;
  size: number;
  alignment: number;
  readonly members: Map<string, { readonly type: DType; readonly offset: number }>;
}

export type DType =
  | DInteger
  | DStruct
  | { readonly kind: "pointer"; readonly name: string; readonly target: DType }
  | { readonly kind: "array"; readonly name: string; readonly target: DType; readonly length: number }
  /** A `stack` and a `symbol` are held as the text that they print. */
  | { readonly kind: "void" | "string" | "stack" | "symbol"; readonly name: string }
  /** A type of the program. It is known only at each site, so its values are told apart as they come. */
  | { readonly kind: "source"; readonly name: string };

const SIZES = { char: 1, short: 2, int: 4, long: 8 };

function integerType(word: keyof typeof SIZES, isSigned: boolean): DInteger {
  return { kind: "integer", name: isSigned ? word : `unsigned ${word}`, size: SIZES[word], isSigned };
}

export const CHAR = integerType("char", true);
export const INT = integerType("int", true);
export const UNSIGNED = integerType("int", false);
export const LONG = integerType("long", true);
export const UNSIGNED_LONG = integerType("long", false);
export const VOID: DType = { kind: "void", name: "void" };
export const STRING: DType = { kind: "string", name: "string" };
export const STACK: DType = { kind: "stack", name: "stack" };
export const SYMBOL: DType = { kind: "symbol", name: "symbol" };
export const SOURCE: DType = { kind: "source", name: "source value" };

export function pointerTo(target: DType): DType {
  return { kind: "pointer", name: `${target.name}${target.kind === "pointer" ? "" : " "}*`, target };
}

// prettier-ignore
const STANDARD_TYPES = new Map<string, DType>(([
  [CHAR, "int8_t"],
  [integerType("char", false), "uint8_t uchar_t u_char bool"],
  [integerType("short", true), "int16_t"],
  [integerType("short", false), "uint16_t ushort_t u_short"],
  [INT, "int32_t pid_t id_t processorid_t boolean_t"],
  [UNSIGNED, "uint32_t uint_t uint u_int uid_t gid_t mode_t socklen_t"],
  [LONG, "int64_t intptr_t intmax_t ssize_t ptrdiff_t off_t off64_t offset_t time_t hrtime_t longlong_t"],
  [UNSIGNED_LONG, "uint64_t uintptr_t uintmax_t size_t ulong_t u_long u_longlong_t user_addr_t"],
  [pointerTo(CHAR), "caddr_t"],
] as const).flatMap(([type, names]) => names.split(" ").map((name) => [name, type] as const)));

export const STANDARD_TYPE_NAMES = [...STANDARD_TYPES.keys()];

function builtinType(name: string): DType | undefined {
  if (name === "void") return VOID;
  if (name === "string") return STRING;
  if (!/^((un)?signed\b ?|(char|short|int|long)\b ?)+$/.test(name)) return undefined;
  const word = (["char", "short", "long"] as const).find((it) => name.includes(it)) ?? "int";
  return integerType(word, !name.includes("unsigned"));
}

export const isText = ({ kind }: DType): boolean => kind === "string" || kind === "stack" || kind === "symbol";

/** The integer that a value is in arithmetic. */
export function wordType(type: DType): DInteger {
  if (type.kind === "integer") return type;
  return type.kind === "source" ? LONG : UNSIGNED_LONG;
}

export function promoted(type: DInteger): DInteger {
  return type.size < INT.size ? INT : type;
}

/** C's usual arithmetic conversions. */
export function commonType(left: DInteger, right: DInteger): DInteger {
  const [a, b] = [promoted(left), promoted(right)];
  if (a.size !== b.size) return a.size > b.size ? a : b;
  return a.isSigned ? b : a;
}

export function holdsAllOf(type: DInteger, other: DInteger): boolean {
  if (type.isSigned === other.isSigned) return type.size >= other.size;
  return type.isSigned && type.size > other.size;
}

/** Cuts a number to what the type holds. */
export function wrapperOf({ size, isSigned }: DInteger): (value: bigint) => bigint {
  // The engine is much faster where it sees the width.
  if (size === LONG.size) return isSigned ? (it) => BigInt.asIntN(64, it) : (it) => BigInt.asUintN(64, it);
  const bits = size * BYTE_BITS;
  return isSigned ? (it) => BigInt.asIntN(bits, it) : (it) => BigInt.asUintN(bits, it);
}

export function literalType({ value, isDecimal, isUnsigned, isLong }: IntegerLiteral): DInteger | undefined {
  const candidates = isDecimal && !isUnsigned ? [INT, LONG, UNSIGNED_LONG] : [INT, UNSIGNED, LONG, UNSIGNED_LONG];
  return candidates.find(
    (type) => !(isUnsigned && type.isSigned) && !(isLong && type.size < LONG.size) && wrapperOf(type)(value) === value,
  );
}

export function sizeOf(type: DType, at: Position): number {
  if (type.kind === "integer" || (type.kind === "struct" && type.size > 0)) return type.size;
  if (type.kind === "array") return type.length * sizeOf(type.target, at);
  if (type.kind === "pointer") return LONG.size;
  throw errors.unknownType(at, type.name);
}

function alignmentOf(type: DType, at: Position): number {
  if (type.kind === "array") return alignmentOf(type.target, at);
  return type.kind === "struct" ? type.alignment : sizeOf(type, at);
}

/** The types that a script has declared. Any other name is taken for a type of the program. */
export class Types {
  readonly enumerators = new Map<string, bigint>();
  readonly #named = new Map(STANDARD_TYPES);
  readonly #defined = new WeakSet<object>();

  constructor(private readonly evaluate: (node: DNode) => bigint) {}

  resolve(written: TypeName): DType {
    this.#define(written);
    let type = builtinType(written.name) ?? this.#named.get(written.name) ?? { kind: "source", name: written.name };
    for (let level = 0; level < written.pointers; level++) type = pointerTo(type);
    return type;
  }

  of({ type, length }: Declarator): DType {
    const target = this.resolve(type);
    return length
      ? { kind: "array", name: `${target.name} []`, target, length: Number(this.evaluate(length)) }
      : target;
  }

  alias(declarator: Declarator): void {
    this.#named.set(declarator.name, this.of(declarator));
  }

  #define({ name, members, enumerators }: TypeName): void {
    const body = members ?? enumerators;
    if (!body || this.#defined.has(body)) return;
    this.#defined.add(body);
    if (members) return this.#defineStruct(name, members);
    this.#named.set(name, INT);
    let next = 0n;
    for (const { name, value } of enumerators ?? []) {
      if (value) next = this.evaluate(value);
      this.enumerators.set(name, next++);
    }
  }

  #defineStruct(name: string, members: readonly Declarator[]): void {
    const struct: DStruct = { kind: "struct", name, size: 0, alignment: 1, members: new Map() };
    this.#named.set(name, struct);
    let end = 0;
    for (const member of members) {
      const type = this.of(member);
      // A string can be a member of a variable, and has no layout in the program.
      const stored = type.kind === "string" ? pointerTo(CHAR) : type;
      const alignment = alignmentOf(stored, member.at);
      const offset = name.startsWith("union") ? 0 : roundUp(end, alignment);
      end = Math.max(end, offset + sizeOf(stored, member.at));
      struct.alignment = Math.max(struct.alignment, alignment);
      struct.members.set(member.name, { type, offset });
    }
    struct.size = roundUp(end, struct.alignment);
  }
}
