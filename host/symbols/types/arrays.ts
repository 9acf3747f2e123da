// Reads array and string types. Their bounds may be constants, fields of a descriptor, or variables of a function.

import { binary, isNegative, select } from "../../model/arithmetic.js";
import { constant, missing, ONE, subterms, type Term, ZERO } from "../../model/term.js";
import type { ArrayType, Dimension, Type } from "../../model/type.js";
import { absent } from "../../model/value.js";
import { AT, COLUMN_MAJOR, TAG } from "../dwarf/constants.js";
import type { Die } from "../dwarf/die.js";
import { decodeExpression } from "../dwarf/operations.js";
import { WHY } from "../errors.js";
import { compute, type DwarfContext } from "../scope/stack-machine.js";
import { CHAR } from "./strings.js";
import { defaultLowerBound, fixedLength, fixedLowerBound } from "./type-names.js";

/** Gives the value of an attribute that is not a constant. */
export type Evaluate = (owner: Die, attribute: number) => Term;

export function propertyOf(owner: Die, code: number, evaluate: Evaluate): Term | undefined {
  const found = owner.attribute(code);
  return found && (found.kind === "constant" ? constant(found.value) : evaluate(owner, code));
}

function dimensionOf(subrange: Die, elementSize: Term, evaluate: Evaluate): Dimension {
  const property = (code: number): Term | undefined => propertyOf(subrange, code, evaluate);
  const lower = property(AT.lowerBound) ?? constant(defaultLowerBound(subrange));
  const upper = property(AT.upperBound);
  const count = upper ? binary("subtract", binary("add", upper, ONE), lower) : property(AT.count);
  // Any upper bound under the lower one makes an empty array.
  const length = count ? select(isNegative(count), ZERO, count) : missing(WHY.noUpperBound);
  return { lower, length, stride: property(AT.byteStride) ?? elementSize };
}

function whilePresent(die: Die, length: Term, evaluate: Evaluate): Term {
  const [allocated, associated] = [AT.allocated, AT.associated].map((it) => propertyOf(die, it, evaluate));
  return select(
    allocated ?? ONE,
    select(associated ?? ONE, length, missing(WHY.notAssociated)),
    missing(WHY.unallocated),
  );
}

function isColumnMajor(die: Die): boolean {
  const ordering = die.number(AT.ordering);
  return ordering === undefined ? die.unit.language() === "fortran" : ordering === COLUMN_MAJOR;
}

/** From the one whose elements lie furthest apart. */
function subrangesOf(die: Die): Die[] {
  const written = die.childrenTagged(TAG.subrangeType);
  return isColumnMajor(die) ? written.toReversed() : written;
}

const sizeOf = ({ length, stride }: Dimension): Term => binary("multiply", length, stride);

/** Outermost first. `inner` are those of an element whose size is not fixed. */
export function dimensionsOf(
  die: Die,
  elementSize: number,
  inner: readonly Dimension[],
  evaluate: Evaluate,
): Dimension[] {
  if (die.tag === TAG.stringType) {
    const length = propertyOf(die, AT.stringLength, evaluate) ?? propertyOf(die, AT.byteSize, evaluate);
    return [{ lower: ONE, length: whilePresent(die, length ?? missing(WHY.unknownLength), evaluate), stride: ONE }];
  }
  const dimensions: Dimension[] = [];
  let size = propertyOf(die, AT.byteStride, evaluate) ?? (inner[0] ? sizeOf(inner[0]) : constant(elementSize));
  for (const subrange of subrangesOf(die).toReversed()) {
    const dimension = dimensionOf(subrange, size, evaluate);
    dimensions.unshift({ ...dimension, length: whilePresent(die, dimension.length, evaluate) });
    size = sizeOf(dimension);
  }
  return [...dimensions, ...inner];
}

const unknown = (): Term => missing(WHY.unknownLength);

// prettier-ignore
const NO_SITE: DwarfContext = {
  pc: unknown(), bias: unknown(), isEntry: false, objectAddress: ZERO,
  frameAddress: unknown, frameBase: unknown, threadLocal: unknown, valueOf: unknown, placeOf: () => absent(WHY.unknownLength),
};

const SITELESS_OPERATIONS: readonly Term["op"][] = ["constant", "load", "unary", "binary", "select"];

/** What the descriptor alone tells. */
const fromDescriptor: Evaluate = (owner, code) => {
  const found = owner.attribute(code);
  if (found?.kind !== "block" || code === AT.stringLength) return unknown();
  const { term } = compute(decodeExpression(found.bytes, found.unit), NO_SITE);
  return [...subterms([term])].every((it) => SITELESS_OPERATIONS.includes(it.op)) ? term : unknown();
};

const termsOf = (dimensions: readonly Dimension[]): Term[] =>
  dimensions.flatMap(({ lower, length, stride }) => [lower, length, stride]);

/** Whether some bound is known only within a function. */
export function needsSite({ dimensions = [] }: ArrayType): boolean {
  return [...subterms(termsOf(dimensions))].some((it) => it.op === "missing" && it.why === WHY.unknownLength);
}

/** DWARF gives a descriptor no size, so it is taken to end with the last field that is read. */
function descriptorSize(terms: readonly Term[]): number {
  const ends = Array.from(subterms(terms), (it) =>
    it.op === "load" && it.address.op === "constant" ? Number(it.address.value) + it.size : 0,
  );
  return Math.max(...ends);
}

const hasFixedSize = (type: Type): boolean => type.kind !== "array" || type.length !== undefined;

function nested(name: string, lengths: readonly (number | undefined)[], innermost: Type): ArrayType {
  const [length, ...rest] = lengths;
  const rowName = `${innermost.name} ${rest.map((it) => `[${it ?? ""}]`).join("")}`;
  const element = rest.length > 0 ? nested(rowName, rest, innermost) : innermost;
  return { kind: "array", name, size: (length ?? 0) * element.size, element, length };
}

export function stringType(die: Die, name: string): ArrayType {
  const length = die.has(AT.stringLength) ? undefined : die.number(AT.byteSize);
  return { ...nested(name, [length], CHAR), counted: true, dimensions: dimensionsOf(die, 1, [], fromDescriptor) };
}

/** Undefined where the elements cannot be found: their layout or the rank is unknown, or they are packed into bits. */
export function arrayType(die: Die, name: string, element: Type): ArrayType | undefined {
  const subranges = subrangesOf(die);
  const has = (code: number): boolean => die.has(code) || subranges.some((it) => it.has(code));
  if (subranges.length === 0 || element.kind === "opaque" || has(AT.bitStride)) return undefined;
  const lengths = subranges.map(fixedLength);
  const isContiguous = !has(AT.byteStride) && !has(AT.dataLocation) && hasFixedSize(element);
  if (
    isContiguous &&
    subranges.every((it) => fixedLowerBound(it) === 0n) &&
    !isColumnMajor(die) &&
    !lengths.includes(undefined, 1)
  )
    return nested(name, lengths, element);

  const inner = element.kind === "array" && !hasFixedSize(element) ? (element.dimensions ?? [openEnded(element)]) : [];
  const dimensions = dimensionsOf(die, element.size, inner, fromDescriptor);
  const isFixed = isContiguous && !lengths.includes(undefined);
  const data = propertyOf(die, AT.dataLocation, fromDescriptor);
  return {
    ...nested(name, isFixed ? lengths : lengths.map(() => undefined), element),
    dimensions,
    ...(data && { data, size: descriptorSize([data, ...termsOf(dimensions)]) }),
    ...(isColumnMajor(die) && { rank: subranges.length }),
  };
}

/** The dimension of one of C's variable-length arrays. */
const openEnded = ({ element }: ArrayType): Dimension => ({
  lower: ZERO,
  length: unknown(),
  stride: constant(element.size),
});
