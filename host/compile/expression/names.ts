// What a name means in a scope.

import { constant } from "../../model/term.js";
import type { Type } from "../../model/type.js";
import type { Scope, Value, Variable } from "../../model/value.js";
import type { TypeName } from "../language/syntax.js";
import { dereferenced, findMember } from "./access.js";
import { misuse } from "./errors.js";
import { membersOf, type NamedMember } from "./layout.js";
import { NAMED_CONSTANTS, NIL } from "./literals.js";
import { computed } from "./places.js";
import { arrayOf, isIncomplete, keywordType, pointerTo, wellKnownType } from "./types.js";

/** A scope that knows only some of a program's names can say why others are unknown. */
export type PartialScope = Scope & { readonly unknownNameAdvice?: string };

/** Those that are not shadowed, parameters first. */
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
  return type.kind === "struct" || type.kind === "union" ? membersOf(type, place) : [];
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
  if (name.startsWith("::")) return scope.global(name.slice("::".length));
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
  const value = findValue(scope, name, expected);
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
  return keywordType(name) ?? scope.type(name) ?? wellKnownType(name);
}

/** A variable hides a type of the same name. A function, such as a class's constructor, does not. */
export function isTypeName(scope: Scope, name: string): boolean {
  const value = findValue(scope, name);
  return (!value || value.type.kind === "function") && findType(scope, name) !== undefined;
}

const behindPointers = (target: Type, pointers: number): Type =>
  Array.from({ length: pointers }).reduce<Type>(pointerTo, target);

export function typeNamed(scope: PartialScope, { name, pointers, array }: TypeName): Type {
  const base = findType(scope, name);
  if (!base) throw misuse.unknownType(name, scope.debugInfoAdvice?.()).advising(scope.unknownNameAdvice);
  const element = behindPointers(base, pointers);
  if (!array) return element;
  if (element.kind === "void" || isIncomplete(element)) throw misuse.incomplete(element);
  return behindPointers(array.lengths.reduceRight<Type>(arrayOf, element), array.pointers);
}
