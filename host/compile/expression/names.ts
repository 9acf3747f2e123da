// What a name or a literal means in a scope.

import { constant } from "../../model/term.js";
import type { Type } from "../../model/type.js";
import type { Scope, Value, Variable } from "../../model/value.js";
import type { IntegerSyntax, TypeSyntax } from "../language/syntax.js";
import { dereferenced, findMember } from "./access.js";
import { misuse } from "./errors.js";
import { membersOf, type NamedMember } from "./layout.js";
import { computed } from "./places.js";
import { f64Constant, fromF64 } from "./scalars.js";
import { staticMembersOf } from "./static-members.js";
import * as types from "./types.js";
import { ONE, ZERO } from "./terms.js";

/** A scope that knows only some of a program's names can say why others are unknown. */
export type PartialScope = Scope & { readonly unknownNameAdvice?: string };

/** The variables that are not shadowed, parameters first. */
export function visibleVariables({ parameters, locals }: Pick<Scope, "parameters" | "locals">): Variable[] {
  const innermost = new Map([...locals, ...parameters].reverse().map((variable) => [variable.name, variable]));
  return [...parameters, ...locals].filter(
    (variable) => variable.name !== "" && innermost.get(variable.name) === variable,
  );
}

function localNamed(scope: Scope, name: string): Value | undefined {
  const isNamed = (variable: Variable): boolean => variable.name === name;
  return scope.locals.find(isNamed) ?? scope.parameters.find(isNamed);
}

function membersOfThis(scope: Scope): NamedMember[] {
  const self = scope.language === "c++" ? localNamed(scope, "this") : undefined;
  if (self?.type.kind !== "pointer") return [];
  const { type, place } = dereferenced(self);
  return type.kind === "struct" || type.kind === "union"
    ? [...membersOf(type, place), ...staticMembersOf(type, scope)]
    : [];
}

/** `Red` or `Color::Red`, where a value of that enum is expected. */
function enumeratorOf(type: Type | undefined, name: string): Value | undefined {
  if (type?.kind !== "enum") return undefined;
  const found = type.enumerators.find((enumerator) =>
    [enumerator.name, `${type.name}::${enumerator.name}`].some((full) => `::${full}`.endsWith(`::${name}`)),
  );
  return found && computed(type, constant(found.value));
}

function findValue(scope: Scope, name: string, expected?: Type): Value | undefined {
  if (name.startsWith("::")) return scope.global(name) ?? scope.global(name.slice("::".length));
  return (
    localNamed(scope, name) ??
    findMember(membersOfThis(scope), name) ??
    NAMED_CONSTANTS.get(scope.language === "go" && name === NIL ? "NULL" : name) ??
    enumeratorOf(expected, name) ??
    (name === "errno" ? scope.errno() : scope.global(name))
  );
}

/** `expected` is the type of what the name is compared with, whose enumerators need no qualifying. */
export function valueNamed(scope: PartialScope, name: string, expected?: Type): Value {
  // Fortran's names have no case, and are described in small letters.
  const value =
    findValue(scope, name, expected) ??
    (scope.language === "fortran" ? findValue(scope, name.toLowerCase(), expected) : undefined);
  if (value) return value;
  const enumerators = expected?.kind === "enum" ? expected.enumerators : [];
  const known = [...visibleVariables(scope), ...membersOfThis(scope), ...enumerators].map((named) => named.name);
  throw misuse.unknownVariable(name, known, scope.debugInfoAdvice?.()).advising(scope.unknownNameAdvice);
}

/** Go's `main.counter`, unless a variable hides the package. */
export function packageMember(scope: Scope, qualifier: string, name: string): Value | undefined {
  return scope.language === "go" && !localNamed(scope, qualifier) ? scope.global(`${qualifier}.${name}`) : undefined;
}

function findType(scope: Scope, name: string): Type | undefined {
  return types.keywordType(name) ?? scope.type(name) ?? types.wellKnownType(name);
}

/** A variable hides a type of the same name. A function, such as a class's constructor, does not. */
export function isTypeName(scope: Scope, name: string): boolean {
  // In `(order.count) * 2`, only a package could begin the name of a type.
  const [, qualifier] = /^([^.]+)\.[^.]+$/.exec(name) ?? [];
  if (qualifier !== undefined && (scope.language !== "go" || localNamed(scope, qualifier))) return false;
  const value = findValue(scope, name);
  return (!value || value.type.kind === "function") && findType(scope, name) !== undefined;
}

const behindPointers = (target: Type, pointers: number): Type =>
  Array.from({ length: pointers }).reduce<Type>(types.pointerTo, target);

export function typeNamed(scope: PartialScope, { name, pointers, array }: TypeSyntax): Type {
  const base = findType(scope, name);
  if (!base) throw misuse.unknownType(name, scope.debugInfoAdvice?.()).advising(scope.unknownNameAdvice);
  const element = behindPointers(base, pointers);
  if (!array) return element;
  if (element.kind === "void" || types.isIncomplete(element)) throw misuse.incomplete(element);
  return behindPointers(array.lengths.reduceRight<Type>(types.arrayOf, element), array.pointers);
}

const NARROWEST_FIRST = [
  types.INT,
  types.UNSIGNED_INT,
  types.LONG,
  types.UNSIGNED_LONG,
  types.INT128,
  types.UNSIGNED_INT128,
];

/** A constant only in Go: elsewhere it may name a variable. */
export const NIL = "nil";

const NAMED_CONSTANTS: ReadonlyMap<string, Value> = new Map([
  ["true", computed(types.BOOL, ONE)],
  ["false", computed(types.BOOL, ZERO)],
  ["NULL", computed(types.VOID_POINTER, ZERO)],
  ["nullptr", computed(types.VOID_POINTER, ZERO)],
]);

/** Has the narrowest type that fits. As in C, a decimal skips `unsigned int`, so that its negation is negative. */
export function integerLiteral({ value, decimal, unsigned, long }: IntegerSyntax): Value {
  const type = NARROWEST_FIRST.find(
    (candidate) =>
      (unsigned ? !candidate.signed : !(decimal && candidate === types.UNSIGNED_INT)) &&
      (!long || candidate.size >= types.LONG.size) &&
      value < 1n << BigInt(candidate.size * types.BYTE_BITS - (candidate.signed ? 1 : 0)),
  );
  if (!type) throw misuse.hugeLiteral();
  const low = constant(value);
  return types.isWide(type) ? computed(type, low, constant(value >> BigInt(types.WORD_BITS))) : computed(type, low);
}

export function floatLiteral(value: number, single: boolean): Value {
  return fromF64(single ? types.FLOAT : types.DOUBLE, f64Constant(value));
}

export function characterLiteral(bytes: Uint8Array): Value {
  if (bytes.length === 1) return { type: types.CHAR, place: { kind: "bytes", bytes } };
  return computed(types.CODE_POINT, constant(Buffer.from(bytes).toString().codePointAt(0) ?? 0));
}

export function stringLiteral(text: Uint8Array): Value {
  const bytes = Uint8Array.of(...text, 0);
  return {
    type: types.arrayOf(types.CHAR, bytes.length),
    place: { kind: "bytes", bytes },
    length: constant(bytes.length),
  };
}
