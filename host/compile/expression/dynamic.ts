// Reaches into the value that an interface, a trait object or a base class stands for: `x.member`, `x.(Type)` and `x.Method()`.

import { binary, select, substituted } from "../../model/arithmetic.js";
import { DESCRIPTOR, KIND_MASK, POINTER_KIND } from "../../model/go-descriptor.js";
import { cached, onceEach } from "../../model/memo.js";
import { constant, load, missing, type Term } from "../../model/term.js";
import type { Type } from "../../model/type.js";
import { absent, inMemory, inWord, type Scope, type Value } from "../../model/value.js";
import { type DynamicType, type DynamicTypes, type DynamicView, SELF, type View } from "../../model/view.js";
import type { Walk } from "../../model/walk.js";
import { memberOf, through } from "./access.js";
import { misuse, Misuse, reasons } from "./errors.js";
import { baseOf, isString, sequenceOf } from "./layout.js";
import { computed, pointerAt } from "./places.js";
import { chosen, isAlike, provided } from "./shown-members.js";
import type { GlobalScope } from "./static-members.js";
import { both, isZero, offsetBy, ONE, provided as termProvided, ZERO } from "./terms.js";
import { arrayOf, CHAR, VOID, WORD_BYTES } from "./types.js";
import { classViewAt, contentsOf, methodAt, OPERAND, readsVariables } from "./views.js";

type KnownTypes = Pick<Scope, "dynamicTypes">;

interface Holder {
  readonly type: Type;
  readonly view: DynamicView;
  /** The word that tells the type, and the value's address. They fail where it holds nothing. */
  readonly words: readonly [selector: Term, data: Term];
}

function ownHolder(value: Value): Holder | undefined {
  const { view = classViewAt(value), isNull } = contentsOf(value) ?? {};
  if (view?.kind !== "dynamic" || view.method !== undefined) return undefined;
  const { walk, arguments: given } = view;
  // A snapshot has a C++ object's words only as the item of its walk.
  const word = (gives: number): Term =>
    view.style === "variant"
      ? termProvided(isNull ? isZero(isNull) : ONE, given[gives]!, reasons.empty)
      : { op: "search", walk, arguments: given, sought: [], matches: ONE, gives, isTest: false };
  return { type: value.type, view, words: [word(0), word(1)] };
}

const holderIn = (value: Value): Holder | undefined => through(value, ownHolder);

/** A printer's terms are never relocated, so they cannot hold the address that tells a type. */
const isOfPrinter = ({ words }: Holder): boolean => words.some(readsVariables);

export function addTypes(
  known: Map<string, readonly DynamicType[]>,
  { name }: Walk,
  more: readonly DynamicType[],
): void {
  const earlier = known.get(name) ?? [];
  const names = new Set(earlier.map((it) => it.name));
  known.set(name, [...earlier, ...more.filter((it) => !names.has(it.name))]);
}

const ASKED = { depth: 1, isAsked: true };

/** They can take seconds to find, and a glob has many sites. */
const allOf = onceEach((types: DynamicView["types"]) => types.load!(ASKED));

function typesOf({ view }: Holder, scope: KnownTypes, isNamed?: (name: string) => boolean): readonly DynamicType[] {
  const { types } = view;
  const loaded = types.load && (isNamed ? types.load({ ...ASKED, isNamed }) : allOf(types));
  const all = loaded?.cases ?? scope.dynamicTypes?.().get(view.walk.name) ?? [];
  return all.filter(({ name }) => isNamed?.(name) ?? true);
}

/** One type's part of an expression, and where the holder has that type. */
interface Branch {
  readonly of: DynamicType;
  readonly holds: Term;
  readonly value: Value;
}

/** `pick` is given each type's value at the site. The trace keeps the types for which it gives anything. */
function branchesOf(
  holder: Holder,
  types: readonly DynamicType[],
  scope: KnownTypes,
  pick: (held: Value, of: DynamicType) => Value | undefined,
): Branch[] {
  const atSite = (term: Term): Term =>
    substituted(term, (it) => (it.op === "variable" ? holder.words[it.index] : undefined));
  const branches = types.flatMap((of) => {
    const { type, place } = of.value;
    const own =
      place.kind === "memory"
        ? inMemory(atSite(place.address))
        : place.kind === "word"
          ? inWord(atSite(place.term))
          : place;
    const value = pick({ type, place: own }, of);
    return value ? [{ of, holds: binary("equal", holder.words[0], of.key), value }] : [];
  });
  const known = holder.view.types.load && branches.length > 0 ? scope.dynamicTypes?.() : undefined;
  if (known)
    addTypes(
      known,
      holder.view.walk,
      branches.map(({ of }) => of),
    );
  return branches;
}

/** The branches have one type. */
function whichever([last, ...others]: readonly Branch[], why: string): Value {
  return others.reduce((rest, { holds, value }) => chosen(holds, value, rest), provided(last!.holds, last!.value, why));
}

function memberIfAny(value: Value, name: string): Value | undefined {
  try {
    return memberOf(value, name);
  } catch (error) {
    if (error instanceof Misuse) return undefined;
    throw error;
  }
}

/** Undefined unless some type that the value may hold has the member. */
function dynamicMember(value: Value, name: string, scope: KnownTypes): Value | undefined {
  const holder = holderIn(value);
  if (!holder || isOfPrinter(holder)) return undefined;
  const branches = branchesOf(holder, typesOf(holder, scope), scope, (held) => memberIfAny(held, name));
  const [first] = branches;
  if (branches.every((it) => isAlike(it.value.type, first!.value.type)))
    return first && whichever(branches, reasons.otherType);
  throw misuse.ambiguousMember(
    name,
    branches.map(({ of }) => `.(${of.name}).${name}`),
  );
}

/** The declared type's members come before those of the type that the value turns out to have. */
export function anyMemberOf(value: Value, name: string, scope?: GlobalScope & KnownTypes): Value {
  try {
    return memberOf(value, name, scope);
  } catch (error) {
    const member = error instanceof Misuse ? dynamicMember(value, name, scope ?? {}) : undefined;
    if (!member) throw error;
    return member;
  }
}

/** Go's other names for three types. */
const ALIASES: Readonly<Record<string, string>> = { any: "interface{}", byte: "uint8", rune: "int32" };
const QUALIFIER_ENDS = ["/", ".", "::"];

const compact = (name: string): string => name.replace(/\s+/g, "");

/** With or without the start of its package or namespace. */
function isCalled(name: string, written: string): boolean {
  const [prefix] = /^[*&[\]]*/.exec(written)!;
  const rest = written.slice(prefix.length);
  if (!name.startsWith(prefix) || !name.endsWith(rest)) return false;
  const qualifier = name.slice(prefix.length, name.length - rest.length);
  return qualifier === "" || (QUALIFIER_ENDS.some((end) => qualifier.endsWith(end)) && !/[*&[<\]]/.test(qualifier));
}

/** `value.(written)`. In C++, an object of a class that derives from the named one counts too. */
export function asserted(value: Value, written: string, scope: Scope): Value {
  const holder = holderIn(value);
  if (!holder || isOfPrinter(holder)) throw misuse.notDynamic(value.type);
  const spelt = compact(
    scope.language === "go" ? written.replace(/\b(any|byte|rune)\b/g, (it) => ALIASES[it]!) : written,
  );
  const called = typesOf(holder, scope, (name) => isCalled(compact(name), spelt));
  const exact = called.filter(({ name }) => compact(name) === spelt);
  const named = exact.length > 0 ? exact : called;
  const names = [...new Set(named.map(({ name }) => name))];
  if (names.length > 1) throw misuse.ambiguousMember(written, names);
  if (!named[0])
    throw misuse.unknownDynamicType(
      holder.type,
      written,
      typesOf(holder, scope).map(({ name }) => name),
    );
  const { type } = named[0].value;
  if (!named.every((it) => isAlike(it.value.type, type))) throw misuse.severalTypes(written);
  const derived = holder.view.style === "member" ? typesOf(holder, scope).filter(({ name }) => name !== names[0]) : [];
  const branches = branchesOf(holder, [...named, ...derived], scope, (held, of) => {
    if (of.name !== names[0]) return baseOf(held, type);
    return of.isTarget ? pointerAt(held.type, held.place) : held;
  });
  return whichever(branches, reasons.otherType);
}

const resultsByType = onceEach<DynamicType, Map<string, Value | undefined>>(() => new Map());
const NO_RESULT = { value: { type: VOID, place: absent(reasons.otherType) } };

/** The types that have a method, each with the result as its value. */
export function resultsOf(types: readonly DynamicType[], method: string): DynamicTypes {
  const cases = types.flatMap((of) => {
    const value = cached(resultsByType(of), method, () => methodAt(of.value, method));
    return value ? [{ key: of.key, name: of.name, value }] : [];
  });
  return { cases, fallback: NO_RESULT };
}

/** The words of a method's result: the holder's two, whether the result is a string in memory, and if so its address and length. */
const [SELECTOR, DATA, IS_STRING, FIRST, LENGTH] = [0, 1, 2, 3, 4].map((index) =>
  load(offsetBy(SELF, index * WORD_BYTES)),
) as [Term, Term, Term, Term, Term];
const RESULT_BYTES = 5 * WORD_BYTES;

function resultType({ type, view }: Holder, method: string): Type {
  const name = `${type.name}.${method}()`;
  const otherwise = { type: VOID, place: absent(reasons.noResult(method)) };
  const shown: View = {
    kind: "choice",
    condition: IS_STRING,
    then: { kind: "elements", element: CHAR, first: FIRST, length: LENGTH, isText: true },
    otherwise: {
      ...view,
      walk: { ...view.walk, name },
      arguments: [SELECTOR, DATA],
      style: "member",
      method,
      otherwise,
    },
  };
  const operand: Value = {
    type: { ...arrayOf(CHAR, undefined), counted: true },
    place: inMemory(FIRST),
    length: LENGTH,
  };
  const printed = { view: shown, methods: new Map([[OPERAND, operand]]) };
  return { kind: "struct", name, size: RESULT_BYTES, members: [], printer: { printed } };
}

/**
 * What a printer gives as that method of the type which an interface holds. The result is for showing. It can be computed with
 * only where it is a string in the program's memory.
 */
export function dynamicMethod(value: Value, method: string, scope: KnownTypes): Value | undefined {
  const holder = holderIn(value);
  if (holder?.view.style !== "variant") return undefined;
  const branches = isOfPrinter(holder)
    ? undefined
    : branchesOf(holder, typesOf(holder, scope), scope, (held) => methodAt(held, method));
  if (branches?.length === 0) return undefined;
  const strings = (branches ?? []).flatMap(({ holds, value: result }) => {
    const { place, length } = (isString(result) && sequenceOf(result)) || {};
    return place?.kind === "memory" && length ? [{ holds, words: [ONE, place.address, length] }] : [];
  });
  const elsewhere = [ZERO, missing(reasons.notInOnePiece), missing(reasons.notInOnePiece)];
  const words = elsewhere.map((last, index) =>
    strings.reduce((rest, it) => select(it.holds, it.words[index]!, rest), last),
  );
  return computed(resultType(holder, method), ...holder.words, ...words);
}

/** 0 or 1, for two Go interfaces. It fails where they hold two copies of a value, which may or may not be equal. */
export function equalInterfaces(left: Value, right: Value): Term | undefined {
  const [a, b] = [left, right].map((value) => {
    const { view, isNull, word } = contentsOf(value) ?? {};
    const isInterface = view?.kind === "dynamic" && word === "nil";
    return isInterface ? view.arguments.map((it) => select(isNull!, ZERO, it)) : undefined;
  });
  if (!a || !b) return undefined;
  const kind = binary("and", load(offsetBy(a[0]!, DESCRIPTOR.kind), 1), constant(KIND_MASK));
  const areApart = termProvided(binary("equal", kind, constant(POINTER_KIND)), ZERO, reasons.comparedByValue);
  return both(binary("equal", a[0]!, b[0]!), select(binary("equal", a[1]!, b[1]!), ONE, areApart));
}
