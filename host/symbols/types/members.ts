import type { Member, StructType, Type, VariantsType } from "../../model/type.js";
import { AT, OP, TAG } from "../dwarf/constants.js";
import type { Die } from "../dwarf/die.js";
import { decodeExpression, type Operation } from "../dwarf/operations.js";
import { constantBits } from "./base-types.js";

export type TypeOf = (die: Die | undefined) => Type;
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
  if (size === undefined) return [{ name, type, ...placement }];
  const bit = firstBit(die, type, placement.offset, size);
  return [{ name, type, offset: Math.floor(bit / 8), bits: { shift: bit % 8, size } }];
}

/** Static members take no room in an object, and are left out. */
export function readMembers(die: Die, typeOf: TypeOf): Member[] {
  return die
    .children()
    .filter((it) => it.tag === TAG.inheritance || (it.tag === TAG.member && !it.isDeclaration))
    .flatMap((it) => readMember(it, typeOf));
}

/** Reads the DW_TAG_variant_part of a Rust enum. */
export function readVariants(part: Die, name: string, size: number, typeOf: TypeOf): VariantsType {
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
