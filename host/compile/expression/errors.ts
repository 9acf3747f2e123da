import { typingDistance } from "../../model/spelling.js";
import type { Type } from "../../model/type.js";
import { count, listed } from "../../model/words.js";

const MOST_NAMES_LISTED = 40;

/** A mistake in an expression, raised by code that does not know where in the source it is. */
export class Misuse extends Error {
  constructor(
    message: string,
    readonly hints: readonly string[] = [],
    /** The name that is unknown or ambiguous, where that is the mistake. */
    readonly subject?: string,
  ) {
    super(message);
  }

  advising(hint: string | undefined): Misuse {
    return hint === undefined ? this : new Misuse(this.message, [...this.hints, hint], this.subject);
  }
}

const nameList = (names: readonly string[]): string => listed([...new Set(names)], MOST_NAMES_LISTED);

export function didYouMean(name: string, known: readonly string[]): string[] {
  const tolerance = Math.ceil(name.length / 3);
  const distances = known.map((other) => typingDistance(name, other));
  const least = Math.min(...distances);
  if (least > tolerance || least >= name.length) return [];
  return [`did you mean ${nameList(known.filter((_, i) => distances[i] === least).map((near) => `\`${near}\``))}?`];
}

export const misuse = {
  unknownVariable: (name: string, inScope: readonly string[], advice: readonly string[] | undefined): Misuse =>
    new Misuse(
      `no variable \`${name}\` here`,
      advice
        ? ["this code has no debug information", ...advice]
        : [
            ...didYouMean(name, inScope),
            inScope.length > 0 ? `in scope: ${nameList(inScope)}` : "no local is in scope",
          ],
      name,
    ),
  unknownType: (name: string, advice: readonly string[] = []): Misuse =>
    new Misuse(`no type \`${name}\` here`, advice, name),
  unknownMember: (type: Type, name: string, members: readonly string[]): Misuse =>
    new Misuse(
      `\`${type.name}\` has no member \`${name}\``,
      [...didYouMean(name, members), ...(members.length > 0 ? [`its members: ${nameList(members)}`] : [])],
      name,
    ),
  ambiguousMember: (name: string, choices: readonly string[]): Misuse =>
    new Misuse(`\`${name}\` is ambiguous`, [`write one of: ${nameList(choices)}`], name),
  notDynamic: (type: Type): Misuse =>
    new Misuse(`\`${type.name}\` is not an interface, a trait object or a class with virtual functions`),
  unknownDynamicType: (holder: Type, name: string, known: readonly string[]): Misuse =>
    new Misuse(
      `\`${name}\` is not among the types that \`${holder.name}\` is known to hold`,
      didYouMean(name, known),
      name,
    ),
  severalTypes: (name: string): Misuse =>
    new Misuse(`several types are called \`${name}\``, ["name a member without the type"], name),
  incomplete: (type: Type): Misuse => new Misuse(`the layout of \`${type.name}\` is not known here`),
  notPointer: (type: Type): Misuse =>
    new Misuse(`\`${type.name}\` is not a pointer`, type.kind === "integer" ? ["cast it first, as in *(int *)x"] : []),
  voidPointer: (): Misuse => new Misuse("a `void *` points to no type", ["cast it first, as in *(char *)p"]),
  notIndexable: (type: Type): Misuse => new Misuse(`\`${type.name}\` is not an array, a pointer or a container`),
  subscripts: (rank: number): Misuse =>
    new Misuse(`this array takes ${count(rank, "subscript")}`, ["write them as Fortran does, as in grid(i, j)"]),
  notInteger: (type: Type): Misuse => new Misuse(`expected an integer, and this is \`${type.name}\``),
  notScalar: (type: Type): Misuse => new Misuse(`expected a number or a pointer, and this is \`${type.name}\``),
  notText: (type: Type): Misuse =>
    new Misuse(`\`${type.name}\` cannot be compared with text`, ["an address can be cast, as in (char *)$rdi"]),
  notInMemory: (): Misuse => new Misuse("this value is not in memory, so it has no address"),
  badOperand: (operator: string, type: Type): Misuse => new Misuse(`\`${operator}\` does not take \`${type.name}\``),
  badOperands: (operator: string, left: Type, right: Type): Misuse =>
    new Misuse(`\`${operator}\` does not take \`${left.name}\` and \`${right.name}\``),
  badCast: (from: Type, to: Type): Misuse => new Misuse(`\`${from.name}\` cannot be cast to \`${to.name}\``),
  virtualDowncast: (from: Type, to: Type): Misuse =>
    new Misuse(`\`${from.name}\` points to a virtual base, so it cannot be cast to \`${to.name}\``),
  wideArithmetic: (operator: string, type: Type): Misuse =>
    new Misuse(`tracepin has no \`${operator}\` for \`${type.name}\``, ["cast it to a narrower type first"]),
  literalInChoice: (): Misuse =>
    new Misuse("`?:` takes a string literal only where both of its sides are one", ["collect each side by itself"]),
  inexact: (from: Type, to: Type): Misuse =>
    new Misuse(`tracepin cannot convert \`${from.name}\` to \`${to.name}\` exactly`, ["cast it to a narrower type"]),
  hugeLiteral: (): Misuse => new Misuse("this number does not fit in 128 bits"),
  badCount: (): Misuse => new Misuse("the count after `@` must be at least 1"),
  call: (): Misuse =>
    new Misuse("tracepin never calls a function of the program", [
      'strings compare with ==, as in name == "bob", and a container has .size()',
    ]),
  unknownFunction: (name: string, known: readonly string[]): Misuse =>
    new Misuse("tracepin never calls a function of the program", [
      ...didYouMean(name, known),
      `it works these out by itself: ${nameList(known)}`,
    ]),
  operandCount: (name: string, parameters: readonly string[]): Misuse =>
    new Misuse(`\`${name}\` takes ${count(parameters.length, "argument")}`, [
      `write ${name}(${parameters.join(", ")})`,
    ]),
  badConversion: (letter: string, type: Type): Misuse =>
    new Misuse(`%${letter} cannot show \`${type.name}\``, ["%s shows a value of any type"]),
  assignment: (): Misuse =>
    new Misuse("tracepin never changes the program: only a state variable such as $count can be assigned", [
      "to compare, write ==",
    ]),
  stateOperator: (operator: string): Misuse =>
    new Misuse(`a state variable does not take \`${operator}\``, ["it takes =, +=, -=, ++ and --"]),
  stateIsPast: (): Misuse => new Misuse("a state variable cannot be changed in a recorded trace"),
  stateUsedTwice: (name: string): Misuse =>
    new Misuse(`this use of \`$${name}\` would change it more than once`, [
      `give it a test of its own, as in ++$${name} > 0 && …`,
    ]),
  onlyInCollect: (name: string): Misuse => new Misuse(`\`$${name}\` stands by itself, after \`collect\``),
  onlyAt: (name: string, where: string): Misuse => new Misuse(`\`$${name}\` is known only ${where}`),
  entryArgument: (): Misuse => new Misuse("`$entry` takes one expression, as in $entry(req->path)"),
  notOfEntry: (): Misuse => new Misuse("`$entry` takes the program's own values, and no state variable or `$tid`"),
  tooComplex: (limit: number): Misuse =>
    new Misuse(`this expression takes more than ${limit} operations`, ["split it into smaller ones"]),
};

/** Why a value is missing. */
export const reasons = {
  notAtGoCall: "in Go, $argN is known only at the start of a function that follows Go's register ABI",
  pastGoRegisters: "Go's register ABI passes only $arg0 to $arg8",
  notAtCall: "$argN is known only at the first instruction of a called function",
  syntheticPointer: "optimized out (what it points to can be collected)",
  tooLargeToKeep: "too large to keep from the entry, except by `$entry()` standing alone",
  outOfRange: "index out of range",
  noSuchKey: "no such key",
  keyDoesNotFit: "the key does not fit the container's key type, so cast it",
  empty: "it is empty",
  circularView: "its printers lead in a circle",
  negativeLength: "its length is negative",
  notInMemory: "not in memory here",
  onlyWhole: (expression: string): string => `it is from the call's entry: to compute with it, write ${expression}`,
  notShown: "it has no such member at this hit",
  otherVariant: "the enum holds another variant",
  otherType: "it holds another type",
  noResult: (method: string): string => `only the program can work out \`${method}()\` for its type`,
  notInOnePiece: "its text is not kept in one piece",
  comparedByValue: "only the program can compare two values of this type",
  beyondDouble: "outside the range of a double",
  unknownLayout: (type: Type): string => `the layout of \`${type.name}\` is not known`,
};
