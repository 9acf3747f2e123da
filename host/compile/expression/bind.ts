// Gives an expression its meaning at one site: a type, and a place made of terms.

import { select } from "../../model/arithmetic.js";
import { constant, operands, subterms, type Term } from "../../model/term.js";
import type { Type } from "../../model/type.js";
import { absent, type Scope, type Value } from "../../model/value.js";
import { attempt, SourceError } from "../language/errors.js";
import type { Expression, Syntax, SyntaxOf } from "../language/syntax.js";
import * as access from "./access.js";
import { builtin, entryValueIn } from "./builtins.js";
import { compared, equalsName } from "./compare.js";
import { anyMemberOf, asserted, dynamicMethod } from "./dynamic.js";
import { misuse, Misuse } from "./errors.js";
import { applied, FUNCTIONS, TEXT_METHODS } from "./functions.js";
import { itemsOf, referent } from "./layout.js";
import { treeWithMacros } from "./macros.js";
import {
  characterLiteral,
  floatLiteral,
  integerLiteral,
  packageMember,
  stringLiteral,
  typeNamed,
  valueNamed,
} from "./names.js";
import { arithmetic, cast, chosen, converted, prefixed } from "./operators.js";
import { computed, termsOfPlace } from "./places.js";
import { integerOf } from "./scalars.js";
import { holdsItem, lookedUp, searchable } from "./search.js";
import { BOOL, INT, LONG } from "./types.js";
import { both, expandedSize, isZero, negated, offsetBy, ONE } from "./terms.js";

/** The most operations in one expression, with shared parts written out. */
export const MAX_TERM_SIZE = 4096;

export const LENGTH_METHODS = ["size", "length", "len"];
const LOOKUP_METHODS = ["at", "get"];
export const MEMBERSHIP_METHODS = ["contains", "contains_key"];
export const EMPTINESS_METHODS = ["empty", "is_empty"];

export type StateTerm = Extract<Term, { op: "state" }>;

/** Gives the term that stands for one mention of a state variable. C reaches the mention where `guard` holds. */
export type MentionState = (state: StateTerm, guard: Term) => Term;

const isEntry = (callee: Syntax): boolean => callee.kind === "dollar" && callee.name === "entry";

/** The scope of a recorded snapshot has the names that `as` gave, and they hide the program's. */
export type LabelledScope = Scope & { readonly labelled?: ReadonlyMap<string, Value> };

const isLiteral = ({ kind }: Syntax): boolean => kind === "string" || kind === "character" || kind === "integer";

/** The built-in function that a call names, and its operands. */
function functionOf({ callee, operands: given }: SyntaxOf<"call">): [string, readonly Syntax[]] | undefined {
  if (callee.kind === "name") {
    const name = callee.name.replace(/^(std)?::/, "");
    return FUNCTIONS.has(name) ? [name, given] : undefined;
  }
  if (callee.kind !== "member") return undefined;
  if (TEXT_METHODS.includes(callee.name)) return [callee.name, [callee.operand, ...given]];
  const name = callee.operand.kind === "name" ? `${callee.operand.name}.${callee.name}` : "";
  return FUNCTIONS.has(name) ? [name, given] : undefined;
}

/** Runs `work`, and points at `at` in the source if it finds a mistake. */
export function pointingAt<T>(source: string, at: number, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw error instanceof Misuse
      ? new SourceError("expression", error.message, source, at, error.hints, error.subject)
      : error;
  }
}

class Binder {
  #guard = ONE;

  constructor(
    private readonly source: string,
    private readonly scope: LabelledScope,
    private readonly mention: MentionState,
  ) {}

  value(node: Syntax, expected?: Type): Value {
    return pointingAt(this.source, node.at, () => {
      const value = referent(this.#meaning(node, expected));
      this.#checkSize([...termsOfPlace(value.place), ...(value.length ? [value.length] : [])]);
      return value;
    });
  }

  truth(node: Syntax): Term {
    return pointingAt(this.source, node.at, () => access.isTrue(this.value(node)));
  }

  /** The argument of `$entry()`, in the terms of the site where the call began. */
  atEntry({ operands: [argument, ...more] }: SyntaxOf<"call">): Value {
    const { entry } = this.scope;
    if (!entry) throw misuse.onlyAt("entry", "at a `%return`");
    if (!argument || more.length > 0) throw misuse.entryArgument();
    const refuse = (): never => {
      throw misuse.notOfEntry();
    };
    const value = new Binder(this.source, entry, refuse).value(argument);
    return [...subterms(termsOfPlace(value.place))].some(({ op }) => op === "threadId") ? refuse() : value;
  }

  #checkSize(terms: readonly Term[]): void {
    if (terms.some((term) => expandedSize(term) > MAX_TERM_SIZE)) throw misuse.tooComplex(MAX_TERM_SIZE);
  }

  #meaning(node: Syntax, expected: Type | undefined): Value {
    switch (node.kind) {
      case "integer":
        return integerLiteral(node);
      case "float":
        return floatLiteral(node.value, node.single);
      case "character":
        return characterLiteral(node.bytes);
      case "string":
        return stringLiteral(node.bytes);
      case "name":
        return this.scope.labelled?.get(node.name) ?? valueNamed(this.scope, node.name, expected);
      case "dollar":
        return builtin(node.name, this.scope) ?? computed(LONG, this.#state(node));
      case "unary":
        return this.#unary(node);
      case "binary":
        return this.#binary(node);
      case "conditional": {
        const condition = this.truth(node.condition);
        const then = this.#where(condition, () => this.value(node.then));
        const otherwise = this.#where(isZero(condition), () => this.value(node.otherwise));
        return chosen(condition, then, otherwise);
      }
      case "member":
        return this.#packageMember(node) ?? this.#member(this.value(node.operand), node.name);
      case "index":
        return this.#indexed(access.indexable(this.scope.language, this.value(node.operand)), node.index);
      case "call":
        return this.#call(node);
      case "cast": {
        const type = pointingAt(this.source, node.type.at, () => typeNamed(this.scope, node.type));
        return cast(this.value(node.operand), type);
      }
      case "sizeof":
        return access.sizeOf(this.#where(constant(0), () => this.value(node.operand)));
      case "sizeofType":
        return access.sizeOf({ type: typeNamed(this.scope, node.type), place: absent(node.type.name) });
      case "assign":
        return this.#assign(node);
      case "step": {
        const step = node.operator === "++" ? 1 : -1;
        const after = this.#state(this.#assignable(node.target), { kind: "add", operand: constant(step) });
        return computed(LONG, node.postfix ? offsetBy(after, -step) : after);
      }
    }
  }

  /** Binds a part that C evaluates only where `condition` holds. */
  #where<T>(condition: Term, bind: () => T): T {
    const outer = this.#guard;
    this.#guard = both(outer, condition);
    const result = bind();
    this.#guard = outer;
    return result;
  }

  get #truthType(): Type {
    return ["c++", "rust", "go", "fortran"].includes(this.scope.language) ? BOOL : INT;
  }

  #boolean(term: Term): Value {
    return computed(this.#truthType, term);
  }

  #packageMember({ operand, name }: SyntaxOf<"member">): Value | undefined {
    return operand.kind === "name" ? packageMember(this.scope, operand.name, name) : undefined;
  }

  #member(object: Value, name: string): Value {
    const isAssertion = name.startsWith("(");
    return isAssertion ? asserted(object, name.slice(1, -1).trim(), this.scope) : anyMemberOf(object, name, this.scope);
  }

  #indexed(value: Value, index: Syntax): Value {
    const isPlainPointer = value.type.kind === "pointer" && !itemsOf(value);
    const container = isPlainPointer ? undefined : access.through(value, itemsOf);
    if (!container) return access.indexed(value, this.value(index));
    return lookedUp(container, this.value(index, container.view.item.key?.type));
  }

  /** Undefined unless it is one that a printer gives, or a look-up in a container. */
  #method(object: Value, name: string, [given, ...more]: readonly Syntax[]): Value | undefined {
    if (!given) return access.methodOf(object, name) ?? dynamicMethod(object, name, this.scope);
    if (more.length > 0) return undefined;
    if (LOOKUP_METHODS.includes(name)) return this.#indexed(access.containerIn(object), given);
    const items = MEMBERSHIP_METHODS.includes(name) ? searchable(access.containerIn(object)) : undefined;
    if (!items) return undefined;
    const { key, value } = items.view.item;
    return this.#boolean(holdsItem(items, this.value(given, (key ?? value).type)));
  }

  #unary({ operator, operand }: SyntaxOf<"unary">): Value {
    if (operator === "!") return this.#boolean(isZero(this.truth(operand)));
    const value = this.value(operand);
    if (operator === "*") return access.dereferenced(value);
    return operator === "&" ? access.addressOf(value) : prefixed(operator, value);
  }

  #binary(node: SyntaxOf<"binary">): Value {
    const { operator, left, right } = node;
    // In `$entry(s) == "text"` the string is compared at the entry, since it may have changed by the return.
    if (left.kind === "call" && isEntry(left.callee) && right.kind === "string")
      return this.value({ ...left, operands: left.operands.map((it) => ({ ...node, left: it })) });
    if (right.kind === "call" && isEntry(right.callee) && left.kind === "string")
      return this.value({ ...right, operands: right.operands.map((it) => ({ ...node, right: it })) });
    if (operator === "&&" || operator === "||") {
      const first = this.truth(left);
      const second = this.#where(operator === "&&" ? first : isZero(first), () => this.truth(right));
      return this.#boolean(operator === "&&" ? both(first, second) : select(first, ONE, second));
    }
    const a = this.value(left);
    const isEquality = operator === "==" || operator === "!=";
    const holds = isEquality && right.kind === "name" && equalsName(this.scope.language, a, right.name);
    if (holds) return this.#boolean(operator === "==" ? holds : isZero(holds));
    const b = this.value(right, a.type);
    switch (operator) {
      case "@":
        return access.repeated(a, b);
      case "==":
      case "!=":
      case "<":
      case ">":
      case "<=":
      case ">=":
        return this.#boolean(compared(operator, a, b));
      default:
        return arithmetic(operator, a, b);
    }
  }

  #call(node: SyntaxOf<"call">): Value {
    const { callee, operands: given } = node;
    // As in Go, and signed as there.
    if (callee.kind === "name" && callee.name === "len" && given.length === 1)
      return converted(access.lengthOf(this.value(given[0]!)), LONG);
    if (isEntry(callee)) return entryValueIn(this.scope, this.atEntry(node));
    const named = functionOf(node);
    const [object, ...rest] = named?.[1] ?? (callee.kind === "member" ? [callee.operand, ...given] : []);
    const name = named?.[0] ?? (callee.kind === "member" ? callee.name : "");
    const isMethod = named ? name === "contains" && object?.kind !== "call" : this.scope.language !== "fortran";
    const method = object && isMethod ? this.#method(this.value(object), name, rest) : undefined;
    if (method) return method;
    if (named && !this.#isFortranArray(callee)) return this.#function(node, ...named);
    if (this.scope.language === "fortran" && given.length > 0) {
      const array = access.throughPointers(this.value(callee));
      return access.subscripted(
        array,
        given.map((it) => this.value(it)),
      );
    }
    if (callee.kind === "name") throw misuse.unknownFunction(callee.name, ["len", ...FUNCTIONS.keys()]);
    if (callee.kind !== "member" || given.length > 0) throw misuse.call();
    if (LENGTH_METHODS.includes(callee.name)) return access.lengthOf(this.value(callee.operand));
    if (!EMPTINESS_METHODS.includes(callee.name)) throw misuse.call();
    return this.#boolean(isZero(integerOf(access.lengthOf(this.value(callee.operand)))));
  }

  #isFortranArray(callee: Syntax): boolean {
    const value = this.scope.language === "fortran" ? attempt(() => this.value(callee)) : undefined;
    return value !== undefined && !(value instanceof SourceError) && value.type.kind !== "function";
  }

  #function(node: SyntaxOf<"call">, name: string, given: readonly Syntax[]): Value {
    // As with ==, a text of the entry is examined at the entry, since it may have changed by the return.
    const [only, other] = given.filter((operand) => !isLiteral(operand));
    if (only?.kind === "call" && isEntry(only.callee) && !other) {
      const callee = { kind: "name", at: node.at, name } as const;
      const around = (inner: Syntax): Syntax => ({ ...node, callee, operands: given.with(given.indexOf(only), inner) });
      return this.value({ ...only, operands: only.operands.map(around) });
    }
    const takesCharacter = TEXT_METHODS.includes(name);
    const values = given.map((it) =>
      takesCharacter && it.kind === "character" ? stringLiteral(it.bytes) : this.value(it),
    );
    return applied(name, values, this.#truthType);
  }

  #assignable(target: Syntax): SyntaxOf<"dollar"> {
    if (target.kind !== "dollar" || builtin(target.name, this.scope)) throw misuse.assignment();
    return target;
  }

  #assign({ operator, target, operand }: SyntaxOf<"assign">): Value {
    const variable = this.#assignable(target);
    if (!["=", "+=", "-="].includes(operator)) throw misuse.stateOperator(operator);
    const word = integerOf(converted(access.decayed(this.value(operand)), LONG));
    const update = {
      kind: operator === "=" ? "set" : "add",
      operand: operator === "-=" ? negated(word) : word,
    } as const;
    return computed(LONG, this.#state(variable, update));
  }

  #state({ name, at }: SyntaxOf<"dollar">, update?: StateTerm["update"]): Term {
    this.#checkSize([this.#guard]);
    return this.mention({ op: "state", name, occurrence: at, ...(update && { update }) }, this.#guard);
  }
}

function treeIn(scope: Scope, expression: Expression): Syntax {
  return treeWithMacros(expression, scope, (tree) =>
    new Binder(expression.source, scope, (state) => state).value(tree),
  );
}

/** Throws a `SourceError` for a mistake. */
export function bindValue(expression: Expression, scope: Scope, mention: MentionState): Value {
  return new Binder(expression.source, scope, mention).value(treeIn(scope, expression));
}

/** Where the whole expression is `$entry()`: its argument, in the terms of the site where the call began. */
export function bindEntry(expression: Expression, scope: Scope): Value | undefined {
  const tree = treeIn(scope, expression);
  if (tree.kind !== "call" || !isEntry(tree.callee)) return undefined;
  const binder = new Binder(expression.source, scope, (state) => state);
  return pointingAt(expression.source, tree.at, () => binder.atEntry(tree));
}

/** A condition, taken apart at its outermost `&&`, `||` and `!`. A test is 1 or 0, or makes no sense in the scope. */
export type Logic =
  | { readonly kind: "&&" | "||" | "!"; readonly parts: readonly Logic[] }
  | { readonly kind: "test"; readonly node: Syntax; readonly test: Term | SourceError };

export function bindLogic(expression: Expression, scope: Scope, mention: MentionState): Logic {
  const logicOf = (node: Syntax): Logic => {
    if (node.kind === "unary" && node.operator === "!") return { kind: "!", parts: [logicOf(node.operand)] };
    if (node.kind === "binary" && (node.operator === "&&" || node.operator === "||")) {
      return { kind: node.operator, parts: [node.left, node.right].map(logicOf) };
    }
    return { kind: "test", node, test: attempt(() => new Binder(expression.source, scope, mention).truth(node)) };
  };
  return logicOf(treeWithMacros(expression, scope));
}

/** The most times that one evaluation of `term` reaches `part`. */
function timesEvaluated(part: Term, term: Term): number {
  const times = (inner: Term): number => timesEvaluated(part, inner);
  if (term === part) return 1;
  if (term.op === "select") return times(term.condition) + Math.max(times(term.then), times(term.otherwise));
  return operands(term).reduce((sum, operand) => sum + times(operand), 0);
}

/** A tracepoint's `if`. Nothing records the state variables in it, so each mention must be evaluated just once. */
export function bindCondition(expression: Expression, scope: Scope): Term {
  const binder = new Binder(expression.source, scope, (state) => state);
  const condition = binder.truth(treeIn(scope, expression));
  for (const term of subterms([condition])) {
    if (term.op !== "state" || !term.update) continue;
    pointingAt(expression.source, term.occurrence, () => {
      if (timesEvaluated(term, condition) > 1) throw misuse.stateUsedTwice(term.name);
    });
  }
  return condition;
}
