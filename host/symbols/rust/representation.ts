// Rust promises no calling convention. rustc chooses one by how its back end represents a type: as one scalar, as a
// pair of them, or as memory. This follows the rules of its `rustc_abi` crate, as far as DWARF shows what they ask.

import { roundUp } from "../../model/address.js";
import type { StructType, Type, VariantsType } from "../../model/type.js";
import { alignmentOf } from "../types/origins.js";

export interface Scalar {
  readonly offset: number;
  readonly size: number;
  /** Only the lowest bit of a `bit`'s register is defined. */
  readonly kind: "integer" | "float" | "bit";
}

export interface Representation {
  /** Undefined for memory. */
  readonly scalars: readonly Scalar[] | undefined;
  /** It is memory after all under a `repr`, which DWARF does not give, or in an older release. */
  readonly mayBeMemory: boolean;
}

const MEMORY: Representation = { scalars: undefined, mayBeMemory: false };
/** From this release on, an enum is a pair even where its variants differ in sign, or in being pointers. */
const FIRST_WITH_MIXED_VARIANTS = 78;
const COROUTINE = /^[^<]*\{(async_(fn|block)|coroutine|generator|gen_block)_env#\d+\}(<|$)/;

/** Tuples, references and the standard library's wrappers have no `repr(C)`, and are not passed to C. */
export const isStandard = ({ name }: Type): boolean =>
  /^([(&*[]|(core|alloc|std)::|[^<]*\{closure_env#\d+\}(<|$))/.test(name);

const fieldsOf = (type: StructType): StructType["members"] =>
  type.members.filter((it) => it.type.size > 0).sort((a, b) => a.offset - b.offset);

const asBytes = (scalar: Scalar): Scalar => (scalar.kind === "bit" ? { ...scalar, kind: "integer" } : scalar);

function isBit(type: Type): boolean {
  if (type.kind === "integer") return type.role === "boolean";
  return type.kind === "enum" && type.size === 1 && type.enumerators.every(({ value }) => value === 0n || value === 1n);
}

/** Whether the scalars lie in `type` as they would in a tuple of them: it is neither packed nor further aligned. */
function fillNaturally(scalars: readonly Scalar[], type: Type): boolean {
  const alignment = alignmentOf(type);
  // Before release 1.77, a 128-bit integer was aligned to 8 bytes.
  const aligned = ({ size }: Scalar): number => (size === 16 && alignment === 8 ? 8 : size);
  let end = 0;
  for (const scalar of scalars) {
    if (scalar.offset !== roundUp(end, aligned(scalar))) return false;
    end = scalar.offset + scalar.size;
  }
  return alignment === Math.max(...scalars.map(aligned)) && type.size === roundUp(end, alignment);
}

export class Representations {
  /** `release` is 95 for rustc 1.95. */
  constructor(private readonly release: number) {}

  of(type: Type, offset = 0): Representation {
    const { scalars, mayBeMemory } = this.#inside(type);
    if (!scalars || !fillNaturally(scalars, type)) return MEMORY;
    return { scalars: scalars.map((it) => ({ ...it, offset: offset + it.offset })), mayBeMemory };
  }

  #inside(type: Type): Representation {
    const { kind, size } = type;
    if (kind === "variants") return COROUTINE.test(type.name) ? MEMORY : this.#ofEnum(type);
    if (kind === "struct") return this.#ofFields(type, type);
    if (kind === "union") return this.#ofUnion(type);
    if (kind === "array") return MEMORY;
    const scalar = { offset: 0, size, kind: kind === "float" ? kind : isBit(type) ? "bit" : "integer" } as const;
    return { scalars: [scalar], mayBeMemory: false };
  }

  /** `whole` is the struct itself, or the enum of which it is a variant. */
  #ofFields(holder: StructType, whole: Type): Representation {
    const fields = fieldsOf(holder).map((it) => this.of(it.type, it.offset));
    const scalars = fields.flatMap((it) => it.scalars ?? []);
    if (scalars.length === 0 || scalars.length > 2 || fields.some((it) => !it.scalars)) return MEMORY;
    // `repr(C)` keeps a wrapper from being the scalar that it holds. It leaves pairs alone.
    const isWrapper = scalars.length === 1 && holder === whole && !isStandard(whole);
    return { scalars, mayBeMemory: isWrapper || fields.some((it) => it.mayBeMemory) };
  }

  #ofUnion(type: StructType): Representation {
    const fields = fieldsOf(type).map((it) => this.of(it.type));
    const shapes = new Set(fields.map((it) => JSON.stringify(it.scalars?.map(asBytes))));
    if (shapes.size !== 1) return MEMORY;
    const mayBeMemory = !isStandard(type) || fields.some((it) => it.mayBeMemory);
    return { scalars: fields[0]!.scalars?.map(asBytes), mayBeMemory };
  }

  #ofEnum(type: VariantsType): Representation {
    const { tag, variants } = type;
    const filled = variants.filter((it) => fieldsOf(it.type).length > 0);
    if (!tag || variants.some((it) => it.tag === undefined)) {
      // Any tag lies in the data of one variant, as a value that the data cannot have.
      const only = filled.length === 1 ? this.#ofFields(filled[0]!.type, type) : MEMORY;
      return { ...only, scalars: only.scalars?.map((it) => (it.offset === tag?.offset ? asBytes(it) : it)) };
    }
    const isTwoValued = tag.size === 1 && variants.every((it) => it.tag! <= 1n);
    const tagScalar: Scalar = { ...tag, kind: isTwoValued ? "bit" : "integer" };
    const payloads = filled.map((it) => this.#ofFields(it.type, type));
    const scalars = payloads.flatMap((it) => (it.scalars?.length === 1 ? it.scalars : []));
    const [first] = scalars;
    if (scalars.length < payloads.length || new Set(scalars.map((it) => JSON.stringify(asBytes(it)))).size > 1)
      return MEMORY;
    const fieldTypes = new Set(filled.map((it) => fieldsOf(it.type)[0]!.type.name));
    const mayBeMemory =
      payloads.some((it) => it.mayBeMemory) || (this.release < FIRST_WITH_MIXED_VARIANTS && fieldTypes.size > 1);
    return { scalars: first ? [tagScalar, asBytes(first)] : [tagScalar], mayBeMemory };
  }
}
