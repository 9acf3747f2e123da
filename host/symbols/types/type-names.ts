import { AT, ONE_BASED, TAG } from "../dwarf/constants.js";
import { type Die, LONGEST_CHAIN } from "../dwarf/die.js";
import { behindSignature, qualifiedName } from "../dwarf/outline.js";

export const QUALIFIERS: Partial<Record<number, string>> = {
  [TAG.constType]: "const",
  [TAG.volatileType]: "volatile",
  [TAG.restrictType]: "restrict",
  [TAG.atomicType]: "_Atomic",
  [TAG.immutableType]: "immutable",
};

const SIGILS: Partial<Record<number, string>> = {
  [TAG.pointerType]: "*",
  [TAG.referenceType]: "&",
  [TAG.rvalueReferenceType]: "&&",
  [TAG.ptrToMemberType]: "::*",
};

const KEYWORDS: Partial<Record<number, string>> = {
  [TAG.structureType]: "struct",
  [TAG.classType]: "class",
  [TAG.unionType]: "union",
  [TAG.enumerationType]: "enum",
};

/** gcc's spellings, as people write them. */
const USUAL_SPELLINGS: Partial<Record<string, string>> = {
  "short int": "short",
  "short unsigned int": "unsigned short",
  "long int": "long",
  "long unsigned int": "unsigned long",
  "long long int": "long long",
  "long long unsigned int": "unsigned long long",
  "__int128 unsigned": "unsigned __int128",
};

export function defaultLowerBound({ unit }: Die): number {
  return ONE_BASED.includes(unit.root.number(AT.language) ?? 0) ? 1 : 0;
}

export function fixedLowerBound(subrange: Die): bigint | undefined {
  const found = subrange.attribute(AT.lowerBound);
  if (!found) return BigInt(defaultLowerBound(subrange));
  return found.kind === "constant" ? BigInt.asIntN(64, found.value) : undefined;
}

/** Undefined where the length is not given, or is known only at a hit. */
export function fixedLength(subrange: Die): number | undefined {
  const [count, upper] = [subrange.attribute(AT.count), subrange.attribute(AT.upperBound)];
  const lower = fixedLowerBound(subrange);
  const length =
    count?.kind === "constant"
      ? count.value
      : upper?.kind === "constant" && lower !== undefined
        ? upper.value - lower + 1n
        : undefined;
  return length === undefined || BigInt.asIntN(64, length) < 0n ? undefined : Number(BigInt.asIntN(64, length));
}

function fortranBounds(subrange: Die): string {
  const [lower, length] = [fixedLowerBound(subrange), fixedLength(subrange)];
  if (lower === undefined || length === undefined) return ":";
  return lower === 1n ? `${length}` : `${lower}:${lower + BigInt(length) - 1n}`;
}

function join(base: string, declarator: string): string {
  return declarator === "" ? base : `${base} ${declarator}`;
}

function ownName(die: Die, isC: boolean): string {
  const keyword = KEYWORDS[die.tag];
  if (die.tag === TAG.baseType) return USUAL_SPELLINGS[die.name ?? ""] ?? die.name ?? "?";
  if (die.name === undefined) return keyword === undefined ? "?" : `${keyword} {...}`;
  if (!isC) return qualifiedName(die) ?? die.name;
  return keyword === undefined ? die.name : `${keyword} ${die.name}`;
}

/** Spells a type inside out, as C declares it. `budget` ends the circles of a damaged file. */
function spell(given: Die | undefined, declarator: string, isC: boolean, budget: { left: number }): string {
  if (!given) return join("void", declarator);
  if (budget.left-- <= 0) return "...";
  const die = behindSignature(given);
  const inner = (text: string): string => spell(die.type, text, isC, budget);
  const grouped = /^[*&:]/.test(declarator) ? `(${declarator})` : declarator;
  const [sigil, qualifier] = [SIGILS[die.tag], QUALIFIERS[die.tag]];
  if (sigil !== undefined) return die.name === undefined ? inner(sigil + declarator) : join(die.name, declarator);
  if (qualifier !== undefined) {
    if (die.type && SIGILS[die.type.tag] !== undefined) return inner(` ${join(qualifier, declarator)}`);
    const rest = inner(declarator);
    // The elements of a constant array are said to be constant too.
    return rest.startsWith(`${qualifier} `) ? rest : `${qualifier} ${rest}`;
  }
  if (die.tag === TAG.stringType)
    return join(`character(len=${die.has(AT.stringLength) ? "*" : (die.number(AT.byteSize) ?? "*")})`, declarator);
  if (die.tag === TAG.arrayType && die.unit.language() === "fortran")
    return join(`${inner("")} (${die.childrenTagged(TAG.subrangeType).map(fortranBounds).join()})`, declarator);
  if (die.tag === TAG.arrayType) {
    const lengths = die.childrenTagged(TAG.subrangeType).map((it) => fixedLength(it) ?? "");
    if (die.unit.language() === "rust") return join(`[${inner("")}; ${lengths.join()}]`, declarator);
    return inner(grouped + lengths.map((it) => `[${it}]`).join(""));
  }
  if (die.tag === TAG.subroutineType || die.tag === TAG.subprogram) {
    const parameters = die.childrenTagged(TAG.formalParameter).map((it) => spell(it.type, "", isC, budget));
    if (die.childrenTagged(TAG.unspecifiedParameters).length > 0) parameters.push("...");
    return inner(`${grouped}(${parameters.join(", ")})`);
  }
  return join(ownName(die, isC), declarator);
}

/** Go names every type in full. A type parameter, `.param0`, is known by the shape that this copy was compiled for. */
function goTypeName(die: Die): string {
  const name = die.name?.startsWith(".param") ? die.type?.name : die.name;
  return name?.replaceAll("go.shape.", "") ?? "?";
}

/** `isC` says that tagged types are spelled with their keyword, and that nothing encloses them. */
export function typeName(die: Die | undefined, isC: boolean): string {
  if (die?.unit.language() === "go") return goTypeName(die);
  return spell(die, "", isC, { left: 4 * LONGEST_CHAIN });
}
